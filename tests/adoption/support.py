"""What the adoption tests share. Run one with: cd tests/adoption && python3 -m unittest test_scan"""

import contextlib
import functools
import io
import os
import signal
import subprocess
import tempfile
import unittest
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CHERI_JNI_BUILD", SOURCE / "build"))
COMMAND = BUILD / "bin/cheri-jni"
JDKS = (17, 25)

# It only keeps a broken test from hanging.
TIME_LIMIT = 1200


@contextlib.contextmanager
def started(*command: object, **settings: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts a command with pipes, and afterwards ends it with whatever it left running."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words = [str(word) for word in command]
    with subprocess.Popen(words, text=True, errors="replace", start_new_session=True, **(pipes | settings)) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def run(*command: object, status: int | None = 0, **settings: Any) -> subprocess.CompletedProcess[str]:
    with started(*command, stderr=subprocess.PIPE, **settings) as child:
        out, err = child.communicate(timeout=TIME_LIMIT)
    if status not in (None, child.returncode):
        raise AssertionError(f"{child.args} ended with {child.returncode}, not {status}:\n{out}{err}")
    return subprocess.CompletedProcess(child.args, child.returncode, out, err)


@functools.cache
def jdk_home(version: int) -> Path:
    return Path(run(SOURCE / "scripts/find-jdk", version).stdout.strip())


def environment(jdk: int = 17, prefix: Path = BUILD) -> dict[str, str]:
    """That of a user who has put an installation on PATH."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "JAVA_TOOL"))}
    return inherited | {
        "JAVA_HOME": str(jdk_home(jdk)),
        "PATH": f"{prefix}/bin:{jdk_home(jdk)}/bin:{os.environ['PATH']}",
        "MAVEN_OPTS": "-XX:TieredStopAtLevel=1",
    }


def install(prefix: Path) -> Path:
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def repository_without_us(folder: Path) -> Path:
    """Shares the user's Maven downloads, but neither finds our jars among them nor leaves them there."""
    real = Path.home() / ".m2/repository"
    (real / "org").mkdir(parents=True, exist_ok=True)
    (folder / "org").mkdir()
    for entry in [*real.iterdir(), *(real / "org").iterdir()]:
        if entry not in (real / "org", real / "org/cherijni"):
            (folder / entry.relative_to(real)).symlink_to(entry)
    return folder


def archive(entries: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as output:
        for name, data in entries.items():
            output.writestr(name, data)
    return content.getvalue()


class ScratchTest(unittest.TestCase):
    """Has a folder of its own, outside the checkout."""

    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="cheri-jni-test-")))

    def folder(self, name: str) -> Path:
        (self.scratch / name).mkdir(parents=True)
        return self.scratch / name

    def run_as_ordinary_user(self, *command: object, jdk: int = 17, **settings: Any) -> str:
        """Runs with nothing of this environment but a JDK. Root becomes `nobody`."""
        self.scratch.chmod(0o755)
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        java = jdk_home(jdk)
        if os.geteuid() == 0:
            os.chown(home, 65534, 65534)
            settings |= {"user": 65534, "group": 65534, "extra_groups": []}
            if not all(parent.stat().st_mode & 0o001 for parent in java.parents):
                java = jdk_home(17)  # The other is in root's own cache.
        clean = {"PATH": "/usr/bin:/bin", "HOME": str(home), "JAVA_HOME": str(java)}
        return run(*command, cwd=home, env=clean, **settings).stdout

    def assert_main_job_runs(self, prefix: Path, jdk: int = 17) -> None:
        output = self.run_as_ordinary_user(prefix / "share/cheri-jni/run-demo", prefix / "bin/java", jdk=jdk)
        self.assertIn('SandboxException: sandbox "sum"', output)
        self.assertIn("gives back the original", output)
