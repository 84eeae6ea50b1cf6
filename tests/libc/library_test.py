"""The C library does what glibc does, and faults where glibc would overrun."""

import math
import unittest

from harness import FAULTED, PROGRAMS, SandboxTest

TOPICS = "arithmetic calendar control files formats maths memory network streams strings threads"
UNITS_IN_LAST_PLACE = 16


class LibraryTest(SandboxTest):
    def assert_same_line(self, actual: str, expected: str) -> None:
        if actual != expected and expected.startswith("~"):
            _, _, bits, value = expected.split()
            tolerance = UNITS_IN_LAST_PLACE * 2.0 ** -int(bits)
            if math.isclose(float(actual.split()[3]), float(value), rel_tol=tolerance):
                return
        self.assertEqual(actual, expected)

    def test_prints_what_glibc_prints(self) -> None:
        policy = self.save("p.toml", 'version = 1\n[defaults]\nlisten = "127.0.0.1:0"\nconnect = "127.0.0.1:*"')
        for topic in TOPICS.split():
            with self.subTest(topic):
                self.setUp()
                native = self.run_command(PROGRAMS / "libc_transcript", topic)
                self.assertEqual(native.returncode, 0, native.stderr)
                self.assertGreater(len(native.stdout.splitlines()), 10)

                self.setUp()
                ours = self.sandboxed("transcript", f"write=. policy={policy}", topic)
                self.assertEqual((ours.returncode, ours.stderr), (0, ""))
                for actual, expected in zip(ours.stdout.splitlines(), native.stdout.splitlines(), strict=True):
                    self.assert_same_line(actual, expected)

    def test_string_functions_fault_at_the_end_of_a_block(self) -> None:
        for function, access in [
            ("strlen", "read"),
            ("strchr", "read"),
            ("strcmp", "read"),
            ("strcpy", "write"),
            ("sprintf", "write"),
        ]:
            with self.subTest(function):
                outcome = self.probe("", f"overrun {function}")
                self.assertEqual((outcome.returncode, outcome.stdout), (FAULTED, ""))
                self.assertRegex(outcome.stderr, f"{access} at offset .*20")

    def test_a_fault_loses_no_output(self) -> None:
        outcome = self.probe("", "assert half-a-line")
        self.assertEqual((outcome.returncode, outcome.stdout), (FAULTED, "half-a-line"))
        self.assertIn("assertion failed: text == NULL", outcome.stderr)


if __name__ == "__main__":
    unittest.main()
