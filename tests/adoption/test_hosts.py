"""Sandboxes on hosts that lack or forbid something, each imitated for the one JVM that a test starts."""

import contextlib
import ctypes
import errno
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator, Sequence
from pathlib import Path

import filters
from support import BUILD, COMMAND, SOURCE, TIME_LIMIT, ScratchTest, archive, environment, jdk_home, run, started

ENGINES = ("capability", "process", "translated")
BINARY_ENGINES = ENGINES[1:]
MIB = 1 << 20
POLICY = """version = 1
[defaults]
read = ["secret/token"]
write = ["volume/data"]
connect = ["127.0.0.1:*"]
listen = ["127.0.0.1:0"]
{limit}
[sandbox.translated]
isolation = "translated"
"""
built = Path()


def setUpModule() -> None:
    global built
    built = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    sources = SOURCE / "tests/adoption/hosts"
    headers = [f"-I{jdk_home(17)}/include", f"-I{jdk_home(17)}/include/linux"]
    compile_c = ["clang-19", "-shared", "-fPIC", "-O1", *headers]
    run(*compile_c, "-DUNCHANGED", sources / "hosted.c", "-o", built / "library")
    run(*compile_c, sources / "without_fsgsbase.c", "-o", built / "without_fsgsbase.so")
    run(COMMAND, "cc", sources / "hosted.c", "-o", built / "compiled", env=environment())
    api = BUILD / "share/java/cheri-jni.jar"
    run(jdk_home(17) / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-cp", api, "-d", built, sources / "Hosted.java")
    files = {"capability.sandbox": "compiled", "libprocess.so": "library", "libtranslated.so": "library"}
    entries = {f"META-INF/cheri-jni/{name}": (built / part).read_bytes() for name, part in files.items()}
    (built / "app.jar").write_bytes(archive(entries | {"Hosted.class": (built / "Hosted.class").read_bytes()}))


class Jvm:
    def __init__(self, child: subprocess.Popen[str], log: Path) -> None:
        self.child = child
        self.log = log

    def ask(self, sandbox: str, command: str, argument: object = "") -> str:
        assert self.child.stdin is not None and self.child.stdout is not None
        print(sandbox, command, argument, file=self.child.stdin, flush=True)
        answer = self.child.stdout.readline()
        assert answer, f"the JVM ended with {self.child.wait()} at {sandbox} {command}:\n{self.log.read_text()}"
        return answer.rstrip("\n")


class HostCase(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        self.folder("volume/data")
        self.folder("secret")
        (self.scratch / "private").write_text("private")
        (self.scratch / "volume/data/link").symlink_to("../../private")
        self.renew_secret("first")
        (self.scratch / "secret/token").symlink_to("..data/token")

    def renew_secret(self, content: str) -> None:
        """As the kubelet does: a new directory, a new link that is renamed over ..data, and the old directory goes."""
        secret = self.scratch / "secret"
        old = (secret / "..data").resolve()
        new = Path(tempfile.mkdtemp(prefix="..2026_01_02_03_04_05.", dir=secret))
        (new / "token").write_text(content)
        (secret / "..data_tmp").symlink_to(new.name)
        (secret / "..data_tmp").rename(secret / "..data")
        shutil.rmtree(old, ignore_errors=True)

    @contextlib.contextmanager
    def jvm(
        self,
        rules: Sequence[filters.Rule] = (),
        wrapper: Sequence[object] = (),
        flags: Sequence[str] = (),
        limit: str = "",
        **variables: object,
    ) -> Iterator[Jvm]:
        (self.scratch / "policy.toml").write_text(POLICY.format(limit=limit))
        quick = [
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-XX:-UseContainerSupport",
            "-Xmx32m",
        ]
        command = [BUILD / "bin/java", "-Xsandbox-jni:policy=policy.toml", *quick, *flags, "-cp", built / "app.jar"]
        impose = filters.imposing(rules) if rules else lambda: None

        def restrict() -> None:
            capability_bound_drop, trace, administer = 24, 19, 21
            for capability in (trace, administer) if rules else ():  # Root has neither in a container.
                ctypes.CDLL(None).prctl(capability_bound_drop, capability, 0, 0, 0)
            impose()

        # Python would close descriptors after the filter is in place, with a call that some filters forbid.
        settings = {"cwd": self.scratch, "preexec_fn": restrict, "close_fds": False}
        settings["env"] = environment() | {name: str(value) for name, value in variables.items()}
        log = self.scratch / "log"
        with (
            log.open("w") as errors,
            started(*wrapper, *command, "Hosted", stderr=errors, **settings) as child,
        ):
            timer = threading.Timer(TIME_LIMIT, child.kill)
            timer.start()
            try:
                yield Jvm(child, log)
                child.communicate()
                self.assertEqual(0, child.returncode, log.read_text())
            finally:
                timer.cancel()

    def after_mounting(self, script: str) -> list[object]:
        """A command's prefix, which runs the script and then the command with mounts of their own."""
        unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        if run(*unshare, "true", status=None).returncode != 0:
            self.skipTest("this user cannot make a mount namespace")
        return [*unshare, "sh", "-ec", script + '\nexec "$@"', "sh"]

    def assert_works(self, jvm: Jvm, engine: str) -> None:
        for command, argument, expected in [
            ("read", "secret/token", "first"),
            ("write", "volume/data/file", "written"),
            ("read", "private", "file >= 0: Permission denied"),
            ("read", "volume/data/link", "file >= 0: Permission denied"),
            ("network", "", "ok"),
            ("memory", "", "ok"),
        ]:
            self.assertEqual(expected, jvm.ask(engine, command, argument), f"{engine}\n{jvm.log.read_text()}")
        self.assertRegex(jvm.ask(engine, "crash"), "^NULL_POINTER")
        self.assertEqual("first", jvm.ask(engine, "read", "secret/token"))

    def assert_only_processes_are_refused(
        self, jvm: Jvm, engines: Sequence[str] = ("capability", "translated")
    ) -> None:
        self.assertRegex(jvm.ask("process", "network"), "^UNAVAILABLE .*Landlock.* With isolation=translated, ")
        for engine in engines:
            self.assert_works(jvm, engine)


class KernelTest(HostCase):
    def test_linux_4_18(self) -> None:
        with self.jvm(filters.LINUX_4_18, LD_PRELOAD=built / "without_fsgsbase.so") as jvm:
            self.assert_only_processes_are_refused(jvm)

    def test_linux_5_10(self) -> None:
        with self.jvm(filters.LINUX_5_10) as jvm:
            self.assert_only_processes_are_refused(jvm)
            self.assertRegex(jvm.ask("translated", "grow", "secret/token"), "^mremap.*: Cannot allocate memory")
            self.assertIn("before Linux 5.13", jvm.log.read_text())

    def test_the_brokers_own_tests_pass_on_linux_4_18(self) -> None:
        run(BUILD / "tests/bin/system_test", "--gtest_brief=1", preexec_fn=filters.imposing(filters.LINUX_4_18))

    def test_calls_that_gvisor_lacks(self) -> None:
        with self.jvm(filters.GVISOR, LD_PRELOAD=built / "without_fsgsbase.so") as jvm:
            self.assert_only_processes_are_refused(jvm, ["translated"])

    @unittest.skipUnless(shutil.which("runsc") and os.geteuid() == 0, "it takes gVisor's runsc, and root")
    def test_gvisor_itself(self) -> None:
        runsc = ["runsc", f"--root={self.scratch}/runsc", "--network=none", "--ignore-cgroups", "do"]
        with self.jvm(wrapper=runsc, limit='memory = "128M"') as jvm:
            self.assert_only_processes_are_refused(jvm, ["translated"])
            self.assertRegex(jvm.ask("translated", "leak", 1000), "^LIMIT_EXCEEDED")
            self.assertEqual("ok", jvm.ask("translated", "leak", 1))


class FilterTest(HostCase):
    def test_all_engines_work(self) -> None:
        for name in ("DOCKER", "SYSTEMD_WITH_SANDBOX_SET"):
            with self.subTest(name), self.jvm(getattr(filters, name)) as jvm:
                for engine in ENGINES:
                    self.assert_works(jvm, engine)

    def test_those_in_the_jvm_work(self) -> None:
        for name in ("OLD_DOCKER", "SYSTEMD", "STRICT_SYSTEMD"):
            with self.subTest(name), self.jvm(getattr(filters, name)) as jvm:
                self.assert_only_processes_are_refused(jvm)

    def test_a_library_cannot_have_the_jvm_killed(self) -> None:
        with self.jvm(filters.STRICT_SYSTEMD) as jvm:
            for call in ("mincore", "munlock", "sched_setaffinity", "setpriority", "epoll_pwait2"):
                self.assertEqual("Function not implemented", jvm.ask("translated", "call", filters.number_of(call)))
                self.assertIn(f"{call}, for which the JVM's seccomp filter would kill it", jvm.log.read_text())
            self.assertEqual("ok", jvm.ask("translated", "network"))

    def test_a_shortage_is_not_blamed_on_the_filter(self) -> None:
        no_children = filters.imposing([filters.Rule("clone", filters.FAIL | errno.EAGAIN, (0, filters.EQUAL, 0, 0))])
        outcome = run("java", "-Xsandbox-jni", "-version", status=1, env=environment(), preexec_fn=no_children)
        self.assertIn("cannot start a child to try the JVM's seccomp filter: Resource temporarily", outcome.stderr)

    def test_doctor(self) -> None:
        report = run(COMMAND, "doctor", env=environment(), preexec_fn=filters.imposing(filters.DOCKER)).stdout
        self.assertEqual(3, report.count("files and the network all went as they should"), report)


class FileSystemTest(HostCase):
    READ_ONLY = """mount --bind volume volume
        mount -o remount,bind,noexec volume
        for place in / /tmp /var/tmp /dev/shm "$PWD"; do
          mount -o remount,bind,ro "$(findmnt -n -f -o TARGET -T "$place")"
        done
        ! touch /tmp/cheri-jni-test private 2> /dev/null"""

    def test_a_renewed_secret_stays_readable(self) -> None:
        with self.jvm() as jvm:
            for content in ("first", "second", "third"):
                self.assertEqual([content] * 3, [jvm.ask(engine, "read", "secret/token") for engine in ENGINES])
                self.renew_secret("second" if content == "first" else "third")
                (self.scratch / "secret/..data/other").write_text("other")
                for engine in ENGINES:
                    self.assertEqual("file >= 0: Permission denied", jvm.ask(engine, "read", "secret/..data/other"))

    def test_one_noexec_volume_is_enough(self) -> None:
        shutil.copy(built / "library", self.scratch / "volume/libprocess.so")
        shutil.copy(built / "library", self.scratch / "volume/libtranslated.so")
        flags = [f"-Djava.io.tmpdir={self.scratch}/volume", "-Xsandbox-jni:path=volume"]
        with self.jvm(wrapper=self.after_mounting(self.READ_ONLY), flags=flags, TMPDIR="/tmp") as jvm:
            for engine in ENGINES:
                self.assert_works(jvm, engine)
            for engine in BINARY_ENGINES:
                self.assertRegex(jvm.ask(engine, "temporary"), f"^{self.scratch}/volume/cheri-jni-")

    def test_no_temporary_directory_is_needed(self) -> None:
        with self.jvm(wrapper=self.after_mounting(self.READ_ONLY), TMPDIR="/tmp") as jvm:
            for engine in ENGINES:
                self.assert_works(jvm, engine)
            for engine in BINARY_ENGINES:
                self.assertRegex(jvm.ask(engine, "temporary"), "^file != NULL")
                self.assertIn(f'sandbox "{engine}" may not use its TMPDIR, which cannot be made', jvm.log.read_text())


class MemoryTest(HostCase):
    LIMIT = 256 * MIB

    def in_control_group(self, version: int, limit: int = LIMIT) -> list[object]:
        """The limit is on the group above the JVM's, as a pod's is."""
        self.version = version
        self.group = self.folder(f"groups{version}/{'memory/' * (version == 1)}pod/jvm").parent
        name = "memory.limit_in_bytes" if version == 1 else "memory.max"
        (self.group / name).write_text(f"{limit}\n")
        (self.group / "jvm" / name).write_text("9223372036854771712\n" if version == 1 else "max\n")
        self.set_use(0)
        (self.scratch / "membership").write_text("4:memory:/pod/jvm\n" if version == 1 else "0::/pod/jvm\n")
        return self.after_mounting(
            f"mount --bind groups{version} /sys/fs/cgroup; mount --bind membership /proc/$$/cgroup"
        )

    def set_use(self, size: int) -> None:
        """The page cache fills the rest."""
        names = ("total_rss", "total_shmem", "total_cache") if self.version == 1 else ("anon", "shmem", "file")
        sizes = (size // 2, size // 2, self.LIMIT - size // 2)
        (self.group / "new").write_text("".join(f"{name} {count}\n" for name, count in zip(names, sizes, strict=True)))
        (self.group / "new").rename(self.group / "memory.stat")

    def test_the_default_follows_the_limit(self) -> None:
        for version in (1, 2):
            with self.subTest(version), self.jvm(wrapper=self.in_control_group(version)) as jvm:
                for engine in ENGINES:
                    self.assertRegex(jvm.ask(engine, "leak", 2000), f"^LIMIT_EXCEEDED .* {self.LIMIT * 3 // 4}\\b")
                    self.assertEqual("ok", jvm.ask(engine, "leak", 1))

    def test_the_largest_gives_way_when_the_group_is_nearly_full(self) -> None:
        for version in (1, 2):
            with self.subTest(version), self.jvm(wrapper=self.in_control_group(version)) as jvm:
                for largest in ENGINES[version - 1 :: 2]:
                    self.set_use(0)
                    for engine in ENGINES:
                        self.assertEqual("ok", jvm.ask(engine, "leak", 48 if engine == largest else 1))
                    self.set_use(self.LIMIT - 8 * MIB)
                    jvm.ask(largest, "await-freed")
                    self.assertRegex(jvm.ask(largest, "leak", 1), "^LIMIT_EXCEEDED .*it was the largest sandbox")
                    self.assertEqual(["ok"] * 3, [jvm.ask(engine, "leak", 1) for engine in ENGINES])

    def test_a_chosen_limit_stands(self) -> None:
        wrapper = self.in_control_group(2, 64 * MIB)
        self.set_use(64 * MIB)
        with self.jvm(wrapper=wrapper, limit='memory = "1G"') as jvm:
            self.assertEqual(["ok"] * 3, [jvm.ask(engine, "leak", 80) for engine in ENGINES])

    def test_reserving_100_gib(self) -> None:
        with self.jvm(limit='memory = "128M"') as jvm:
            for engine in BINARY_ENGINES:
                self.assertEqual(["ok", "ok"], [jvm.ask(engine, "reserve"), jvm.ask(engine, "leak", 80)])
