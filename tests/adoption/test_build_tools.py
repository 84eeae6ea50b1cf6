"""A project turns sandboxes on with the Maven artifact alone, with no installation."""

import re
import shutil
from pathlib import Path

from support import BUILD, COMMAND, SOURCE, ScratchTest, environment, jdk_home, repository_without_us, run, started
from test_confinement import AGENT, API, QUICK, compile_library

VERSION = run(COMMAND, "--version").stdout.split()[1]
REPOSITORY = BUILD / "share/cheri-jni/maven"
ARTIFACT = f"org/cherijni/cheri-jni-agent/{VERSION}/cheri-jni-agent-{VERSION}-linux-x86_64.so"
ENGINES = ("capability", "process", "translated")

POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>user</artifactId><version>1</version>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.library.path=.</argLine>
  </properties>
  <repositories><repository><id>cheri-jni</id><url>%(repository)s</url></repository></repositories>
  <dependencies>
    %(dependency)s
    <dependency><groupId>org.cherijni</groupId><artifactId>cheri-jni-annotations</artifactId><version>%(version)s</version></dependency>
    <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.14.2</version></dependency>
  </dependencies>
  <build><plugins>
    <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
    <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.2</version>
      <configuration><forkCount>3</forkCount><reuseForks>false</reuseForks>%(argument)s</configuration>
    </plugin>
  </plugins></build>
</project>"""
TEST = """import static org.junit.jupiter.api.Assertions.*;
class %(engine)sTest {
  %(annotation)s static native int crash(boolean really);
  @org.junit.jupiter.api.Test void survives() throws Exception {
    %(loading)s
    RuntimeException fault = assertThrows(RuntimeException.class, () -> crash(true));
    assertEquals("org.cherijni.SandboxException", fault.getClass().getName());
    assertEquals(7, crash(false));
    assertEquals("%(engine)s".equals("process") ? 1 : 0, ProcessHandle.current().children().count());
    assertEquals(true, Class.forName("org.cherijni.Sandboxes").getMethod("isEnabled").invoke(null));
  }
}"""
CRASH = "int Java_%sTest_crash(void* env, void* type, char really) { return really ? *(volatile int*)0 : 7; }"
POLICY = """version = 1
[sandbox.process]
libraries = ["process"]
[sandbox.translated]
libraries = ["translated"]
isolation = "translated"
"""

TWO_LIBRARIES = """public class Two {
  public static void main(String[] names) throws Exception {
    for (String name : names) System.load(new java.io.File(name).getAbsolutePath());
    System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps")));
  }
}"""
ZIP = """class Zip {
  public static void main(String[] arguments) throws Exception {
    var deflater = new java.util.zip.Deflater();
    deflater.setInput(new byte[1000]);
    deflater.finish();
    deflater.deflate(new byte[100]);
    System.out.println(deflater.getBytesRead() + " " + (org.cherijni.Sandboxes.statistics("jdk-zip").calls() > 0));
  }
}"""
WAIT = """class Wait {
  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    System.in.read();
  }
}"""


def from_manual(tag: str) -> str:
    return re.findall(f"<{tag}>.*?</{tag}>", (SOURCE / "docs/adopting.md").read_text(), re.S)[0]


class MavenTest(ScratchTest):
    def test_surefire_runs_each_engine_in_a_fork_of_its_own(self) -> None:
        remote = shutil.copytree(REPOSITORY, self.scratch / "remote")
        local = repository_without_us(self.folder("local repository"))
        project = self.folder("a project")
        parts = {"repository": remote.as_uri(), "version": VERSION, "dependency": from_manual("dependency")}
        parts["argument"] = from_manual("argLine").replace("OPTIONS", "policy=policy.toml,path=.")
        (project / "pom.xml").write_text(POM % parts)
        (project / "policy.toml").write_text(POLICY)
        sources = self.folder("a project/src/test/java")
        for engine in ENGINES:
            words = {"engine": engine, "annotation": "", "loading": ""}
            if engine == "capability":
                words["annotation"] = '@org.cherijni.Sandbox(SandboxClass = "mine")'
                (project / "mine.c").write_text(CRASH % engine)
                run(COMMAND, "cc", "mine.c", "-o", "mine.sandbox", cwd=project)
            else:
                words["loading"] = f'System.loadLibrary("{engine}");'
                compile_library(project, f"lib{engine}.so", CRASH % engine)
            (sources / f"{engine}Test.java").write_text(TEST % words)

        variables = environment(prefix=self.scratch / "nothing")
        report = run("mvn", "-B", f"-Dmaven.repo.local={local}", "test", cwd=project, env=variables).stdout
        self.assertIn("Tests run: 3, Failures: 0, Errors: 0, Skipped: 0", report)
        self.assertEqual(0, (local / ARTIFACT).stat().st_mode & 0o111)


class OneFileTest(ScratchTest):
    def copy(self) -> Path:
        return Path(shutil.copyfile(REPOSITORY / ARTIFACT, self.scratch / "agent.so"))

    def test_it_writes_nowhere_and_needs_no_execute_bit(self) -> None:
        self.copy().chmod(0o444)
        shutil.copy(BUILD / "examples/examples.jar", self.scratch)
        shutil.copy(BUILD / "examples/plain/libsum.so", self.scratch)
        files = set(self.scratch.iterdir())
        for isolation in ENGINES[1:]:
            agent = f"-agentpath:{self.scratch}/agent.so=path={self.scratch},isolation={isolation}"
            program = ["-cp", self.scratch / "examples.jar", "org.cherijni.examples.Sum"]
            output = self.run_as_ordinary_user(jdk_home(17) / "bin/java", *QUICK, agent, *program)
            self.assertIn("4 elements add up to 10", output)
        homes = set(self.scratch.iterdir()) - files
        self.assertEqual([], [file for home in homes for file in home.iterdir()])

    def test_it_sandboxes_the_jdks_own_libraries(self) -> None:
        (self.scratch / "Zip.java").write_text(ZIP)
        run(jdk_home(17) / "bin/javac", "-cp", API, "Zip.java", cwd=self.scratch)
        for isolation in ENGINES[1:]:
            agent = f"-agentpath:{self.copy()}=jdk=zip,isolation={isolation}"
            outcome = run(jdk_home(17) / "bin/java", *QUICK, agent, "Zip", cwd=self.scratch)
            self.assertEqual(("1000 true\n", ""), (outcome.stdout, outcome.stderr))

    def test_its_files_cannot_be_changed(self) -> None:
        (self.scratch / "Wait.java").write_text(WAIT)
        run(jdk_home(17) / "bin/javac", "Wait.java", cwd=self.scratch)
        with started(jdk_home(17) / "bin/java", *QUICK, f"-agentpath:{self.copy()}", "Wait", cwd=self.scratch) as jvm:
            self.assertEqual("ready\n", jvm.stdout.readline())
            links = {str(link.readlink()): link for link in Path(f"/proc/{jvm.pid}/fd").iterdir()}
            for name in ("boot.jar", "cheri-jni-host", "cheri-jni-guest", "libcheri-jni.so"):
                with self.assertRaises(PermissionError), links[f"/memfd:{name} (deleted)"].open("r+b", 0) as file:
                    file.write(b"changed")

    def test_its_options_add_to_those_of_an_installed_agent(self) -> None:
        (self.scratch / "Two.java").write_text(TWO_LIBRARIES)
        run(jdk_home(17) / "bin/javac", "Two.java", cwd=self.scratch)
        names = ["libfirst.so", "libsecond.so", "libthird.so"]
        for name in names:
            compile_library(self.scratch, name, f"void Java_{name[:-3]}_unused(void) {{}}")
        agents = [AGENT, f"-agentpath:{self.copy()}"]
        for first, second in (agents, reversed(agents)):
            flags = [f"{first}=libs=first", f"{second}=libs=second"]
            maps = run(jdk_home(17) / "bin/java", *QUICK, *flags, "Two", *names, cwd=self.scratch).stdout
            self.assertEqual(["libthird.so"], [name for name in names if name in maps])
