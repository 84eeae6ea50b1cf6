"""The .deb, the tarball and what they hold."""

import os
import shutil
import zipfile
from pathlib import Path

from support import BUILD, COMMAND, SOURCE, ScratchTest, environment, install, jdk_home, run

VERSION = run(COMMAND, "--version").stdout.split()[1]


class PackagesTest(ScratchTest):
    def test_tarball_and_debian_package(self) -> None:
        run(SOURCE / "packaging/make-packages", BUILD, self.scratch)
        with self.subTest("tarball"):
            self.check_tarball(self.scratch / f"cheri-jni-{VERSION}-linux-x86_64.tar.gz")
        with self.subTest(".deb"):
            self.check_debian_package(self.scratch / f"cheri-jni_{VERSION}_amd64.deb")

    def check_tarball(self, tarball: Path) -> None:
        run("tar", "-x", "-f", tarball, "-C", self.scratch)
        prefix = (self.scratch / f"cheri-jni-{VERSION}").rename(self.scratch / "moved, and with spaces")
        self.assert_main_job_runs(prefix, jdk=25)
        (self.scratch / "link").symlink_to(prefix / "bin/cheri-jni")
        self.assertNotIn("MISSING", self.run_as_ordinary_user(self.scratch / "link", "doctor"))

    def check_debian_package(self, package: Path) -> None:
        files = [line.split()[5] for line in run("dpkg-deb", "-c", package).stdout.splitlines()]
        self.assertEqual(
            ["./usr/bin/", "./usr/bin/cheri-jni"], [name for name in files if name.startswith("./usr/bin")]
        )
        self.assertNotRegex(run("dpkg-deb", "-f", package, "Depends", "Recommends").stdout, "llvm|clang|lld")

        # Only root can really install it, and a machine's own installation must be left alone.
        prefix = Path("/opt/cheri-jni")
        if os.geteuid() != 0 or prefix.exists() or shutil.which("cheri-jni", path="/usr/bin"):
            run("dpkg-deb", "-x", package, self.scratch / "root")
            self.assert_main_job_runs(self.scratch / "root/opt/cheri-jni")
            return
        java = os.path.realpath("/usr/bin/java")
        apt = ["apt-get", "-y", "-qq", "-o", "DPkg::Lock::Timeout=600", "--no-install-recommends"]
        try:
            run(*apt, "install", package)
            self.assertEqual(java, os.path.realpath("/usr/bin/java"))
            self.assertEqual("", run("dpkg", "--verify", "cheri-jni").stdout)
            self.assertIn(VERSION, self.run_as_ordinary_user("cheri-jni", "scan", "--version"))
            self.assert_main_job_runs(prefix)
        finally:
            run(*apt, "purge", "cheri-jni")
        self.assertFalse(prefix.exists())


class InstallationTest(ScratchTest):
    def test_another_java_is_never_replaced(self) -> None:
        java = self.folder("prefix/bin") / "java"
        java.write_text("the system's")
        refusal = run("cmake", "--install", BUILD, "--prefix", self.scratch / "prefix", status=1).stderr
        self.assertRegex(refusal, r"installing\s+would\s+replace\s+it")
        self.assertEqual([java], [path for path in self.scratch.rglob("*") if path.is_file()])
        self.assertEqual("the system's", java.read_text())

        java.unlink()
        install(install(self.scratch / "prefix"))

    def test_only_the_compiler_needs_llvm(self) -> None:
        prefix = install(self.scratch / "prefix")
        programs = [path for path in prefix.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
        needing = [path.name for path in programs if "libLLVM" in run("readelf", "-d", path).stdout]
        self.assertEqual(["cheri-jni-cc"], needing)

        private = ["unshare", "--map-root-user", "--mount"]
        if run(*private, "true", status=None).returncode != 0:
            self.skipTest("hiding LLVM needs a mount namespace")
        llvm = run("llvm-config-19", "--prefix").stdout.strip()
        without_llvm = [*private, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', llvm, prefix / "bin/cheri-jni"]
        self.assertIn("apt install clang-19 lld-19", run(*without_llvm, "cc", "x.c", status=1).stderr)
        report = run(*without_llvm, "doctor", env=environment()).stdout
        self.assertRegex(report, "ok +capability .*\nok +process .*\nok +translated .*\nMISSING +cheri-jni cc")

    def test_every_command_has_help_and_a_version(self) -> None:
        commands = [line.split()[0] for line in run(COMMAND, "--help").stdout.splitlines() if line.startswith("  ")]
        self.assertLessEqual({"cc", "run", "scan", "doctor"}, set(commands))
        for command in commands:
            with self.subTest(command):
                self.assertIn(f"Usage: cheri-jni {command}", run(COMMAND, command, "--help").stdout)
                self.assertRegex(run(COMMAND, command, "--version").stdout, f"cheri-jni.* {VERSION}")

    def test_jars_are_modules_with_sources_and_javadoc(self) -> None:
        repository = install(self.scratch / "prefix") / "share/cheri-jni/maven/org/cherijni"
        for artifact, example in [("cheri-jni", "Sandboxes"), ("cheri-jni-annotations", "Sandbox")]:
            stem = repository / artifact / VERSION / f"{artifact}-{VERSION}"
            for classifier, entry in [
                ("", "module-info.class"),
                ("-sources", f"org/cherijni/{example}.java"),
                ("-sources", "org/cherijni/Sandbox.java"),
                ("-javadoc", f"org.cherijni/org/cherijni/{example}.html"),
            ]:
                with self.subTest(artifact + classifier), zipfile.ZipFile(f"{stem}{classifier}.jar") as jar:
                    self.assertIn(entry, jar.namelist())

    def test_a_module_may_use_the_annotation_alone(self) -> None:
        annotations = BUILD / "share/java/cheri-jni-annotations.jar"
        (self.scratch / "module-info.java").write_text("module app { requires org.cherijni; }")
        (self.scratch / "Sum.java").write_text("""package org.cherijni.examples;
            class Sum {
              @org.cherijni.Sandbox(SandboxClass = "sum") native int sumArray(int[] values, int length);
              public static void main(String[] arguments) {
                try {
                  new Sum().sumArray(new int[1], 2);
                } catch (RuntimeException e) {
                  System.out.println(e.getClass().getName() + " " + new Sum().sumArray(new int[] {4, 5}, 2));
                }
              }
            }""")
        run(
            jdk_home(17) / "bin/javac", "-p", annotations, "-d", "app", "module-info.java", "Sum.java", cwd=self.scratch
        )
        flags = [f"-Xsandbox-jni:path={BUILD}/examples/capability", "-p", f"app:{annotations}"]
        outcome = run("java", *flags, "-m", "app/org.cherijni.examples.Sum", cwd=self.scratch, env=environment())
        self.assertEqual("org.cherijni.SandboxException 9\n", outcome.stdout)
