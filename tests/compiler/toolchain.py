"""Runs the cheri-jni command that the environment variable CHERI_JNI names, in a fresh directory."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHERI_JNI = Path(os.environ["CHERI_JNI"])


class ToolchainTest(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="compiler test ")))

    def execute(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(words, cwd=self.directory, capture_output=True, text=True, check=False)

    def succeed(self, *words: str | Path) -> str:
        result = self.execute(*words)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return self.execute(CHERI_JNI, *arguments)

    def cc(self, *arguments: str | Path) -> str:
        return self.succeed(CHERI_JNI, "cc", *arguments)

    def cc_fails(self, *arguments: str | Path) -> str:
        result = self.command("cc", *arguments)
        self.assertEqual(result.returncode, 1, result.stderr)
        return result.stderr
