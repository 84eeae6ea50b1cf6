"""An installation needs glibc 2.28 and no other library of the machine's, and leaves none of its own to the JVM."""

import re
import shutil
import subprocess
from pathlib import Path

from support import BUILD, SOURCE, ScratchTest, environment, install, jdk_home, run
from test_confinement import QUICK

GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"}
ON_OLD_GLIBC = SOURCE / "scripts/on-old-glibc"


def elf_files(prefix: Path) -> list[Path]:
    files = [path for path in prefix.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    return [path for path in files if path.name != "cheri-jni-cc"]


class OldGlibcTest(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = install(self.scratch / "prefix")

    def find_glibc(self) -> str:
        found = run(SOURCE / "scripts/find-glibc", status=None)
        if found.returncode != 0:
            self.skipTest("there is no glibc 2.28: set GLIBC_SYSROOT")
        return found.stdout.strip()

    def on_old_glibc(self, *command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        if run(ON_OLD_GLIBC, "/bin/sh", "-c", ":", status=None).returncode != 0:
            self.skipTest("another root needs a mount namespace")
        # Debian's own JDKs need Debian's glibc. Cancelling a thread needs a libgcc_s, which this JDK brings along.
        unwinder = jdk_home(21).parent / "libgcc_s.so.1"
        if not unwinder.exists():
            self.skipTest("this needs conda-forge's JDK 21, which is built for old systems")
        variables = environment(21, self.prefix) | {"EXTRA_LIBRARIES": str(unwinder) if "Cases" in command else ""}
        return run(ON_OLD_GLIBC, *command, cwd=self.scratch, env=variables, status=status)

    def test_only_glibc_is_needed(self) -> None:
        files = elf_files(self.prefix)
        self.assertGreater(len(files), 10)
        for file in files:
            needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", file).stdout))
            self.assertEqual([], [name for name in needed - GLIBC if not (file.parent / name).exists()], file)

    def test_no_symbol_is_newer(self) -> None:
        self.find_glibc()
        for file in elf_files(self.prefix):
            versions = re.findall(r"Name: GLIBC_(\S+) +Flags", run("readelf", "-V", file).stdout)
            self.assertEqual([], [each for each in versions if int(each.split(".")[1]) > 28], file)

    def test_the_jvm_sees_only_our_entry_points(self) -> None:
        library = self.prefix / "lib/cheri-jni"
        for file in [
            library / "libcheri-jni.so",
            library / "libcheri-jni-guard.so",
            *self.prefix.rglob("*-agent-*.so"),
        ]:
            names = run("nm", "-D", "--defined-only", "-j", file).stdout.split()
            self.assertIn("Agent_OnLoad", names)
            self.assertEqual([], [name for name in names if not re.match("Agent_On|Java_|cheri_jni_", name)], file)

    def test_the_commands_run(self) -> None:
        self.find_glibc()
        command = self.prefix / "bin/cheri-jni"
        report = self.on_old_glibc(command, "doctor").stdout
        for engine in ("capability", "process", "translated"):
            self.assertRegex(report, f"ok +{engine} ")
        scan = self.on_old_glibc(command, "scan", "-Xsandbox-jni:libs=*", self.prefix / "share/cheri-jni/demo")
        self.assertRegex(scan.stdout, "sandboxed .*libplainzlib.so")
        self.assertIn("Only compiling needs them", self.on_old_glibc(command, "cc", "main.c", status=1).stderr)

        (self.scratch / "main.c").write_text('#include <stdio.h>\nint main(void) { puts("from elsewhere"); }')
        run(BUILD / "bin/cheri-jni", "cc", "main.c", "-o", "main.sandbox", cwd=self.scratch)
        self.assertEqual("from elsewhere\n", self.on_old_glibc(command, "run", "main.sandbox").stdout)

    def test_libraries_behave_as_on_plain_jni(self) -> None:
        shutil.copytree(SOURCE / "tests/adoption/old_glibc", self.scratch, dirs_exist_ok=True)
        self.folder("data")
        include = jdk_home(17) / "include"
        gcc = Path(run("clang-19", "-print-libgcc-file-name").stdout).parent
        options = [f"--sysroot={self.find_glibc()}", f"--gcc-install-dir={gcc}", "-fuse-ld=lld", "-static-libgcc"]
        options += [
            f"-I{include}",
            f"-I{include}/linux",
            "-shared",
            "-fPIC",
            "-pthread",
            "-ldl",
            "-lrt",
        ]
        run("clang-19", *options, "cases.c", "-o", "libcases.so", cwd=self.scratch)
        run(jdk_home(17) / "bin/javac", "Cases.java", cwd=self.scratch)
        java = [self.prefix / "bin/java", *QUICK, "-Djava.library.path=."]

        plain = self.on_old_glibc(*java, "Cases").stdout
        self.assertRegex(plain, r"\A(2\.28 \w+: yes\n){6}\Z")
        (one_file,) = self.prefix.rglob("*-agent-*.so")
        for isolation, flag in [("process", "-Xsandbox-jni:"), ("translated", f"-agentpath:{one_file}=")]:
            with self.subTest(isolation):
                options = f"libs=cases,write=data,timeout=60s,isolation={isolation}"
                outcome = self.on_old_glibc(*java, flag + options, "Cases", "crash")
                self.assertNotRegex(outcome.stderr, "may not (make|read)")
                self.assertRegex(
                    outcome.stdout, re.escape(plain) + r".*SIGSEGV.* in Java_Cases_crash\n2\.28 sleeps: yes\n"
                )
