"""Runs the programs that CMakeLists.txt builds, each test in a directory of its own."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
PROGRAMS = BUILD / "tests/libc"
TIMED_OUT, COULD_NOT_RUN, FAULTED = 124, 125, 134

Outcome = subprocess.CompletedProcess[str]


class SandboxTest(unittest.TestCase):
    def setUp(self) -> None:
        self.here = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def run_command(self, *command: str | Path, environment: dict[str, str] | None = None) -> Outcome:
        return subprocess.run(
            command,
            cwd=self.here,
            env=environment or {},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    def save(self, name: str, text: str) -> Path:
        path = self.here / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def sandboxed(self, program: str, options: str, *arguments: str) -> Outcome:
        sandbox = PROGRAMS / f"{program}.sandbox"
        return self.run_command(
            BUILD / "bin/cheri-jni", "run", *options.split(), sandbox, *arguments, environment={"SECRET": "outside"}
        )

    def probe(self, options: str, actions: str) -> Outcome:
        return self.sandboxed("probe", options, *actions.split())
