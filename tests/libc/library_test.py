"""The C library does what glibc does, and faults where glibc would overrun."""

import math
import os
import unittest

from harness import BUILD, FAULTED, PROGRAMS, SandboxTest

TOPICS = "arithmetic calendar control files formats habits maths memory network streams strings threads"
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

    def assert_same_in(self, environment: dict[str, str], topic: str) -> None:
        native = self.run_command(PROGRAMS / "libc_transcript", topic, environment=environment)
        ours = self.run_command(
            BUILD / "bin/cheri-jni", "run", PROGRAMS / "transcript.sandbox", topic, environment=environment
        )
        self.assertEqual((native.returncode, ours.returncode, ours.stderr), (0, 0, ""))
        for actual, expected in zip(ours.stdout.splitlines(), native.stdout.splitlines(), strict=True):
            self.assertEqual(actual, expected)

    def test_time_zones_are_glibcs(self) -> None:
        self.assert_same_in({"TZ": "Europe/Paris"}, "zones")

    def test_locales_are_glibcs(self) -> None:
        made = self.run_command(
            "/usr/bin/localedef",
            "-i",
            "de_DE",
            "-f",
            "UTF-8",
            self.here / "de_DE.UTF-8",
            environment={"PATH": os.defpath},
        )
        self.assertEqual(made.returncode, 0, made.stderr)
        self.assert_same_in({"LOCPATH": str(self.here), "LANG": "de_DE.UTF-8"}, "locales")

    def test_what_it_lacks_fails_and_is_logged_once(self) -> None:
        for function, action in [
            ("mmap", "map a file with MAP_SHARED"),
            ("mprotect", "take access away with mprotect"),
            ("fesetround", "change the rounding mode"),
            ("getaddrinfo", "look up the names of hosts"),
            ("getpwnam", "look up users"),
            ("sysconf", "ask sysconf for that value"),
            ("regcomp", "use GNU's escapes in a regular expression"),
            ("regexec", "match single multibyte characters with a regular expression"),
        ]:
            with self.subTest(function):
                outcome = self.probe("", f"lack {function} lack {function}")
                self.assertEqual((outcome.returncode, outcome.stdout), (0, "failed\nfailed\n"))
                (line,) = outcome.stderr.splitlines()
                self.assertIn(f'sandbox "probe" cannot {action}. ', line)

    def test_a_mapping_is_freed_with_its_last_page(self) -> None:
        outcome = self.probe("memory=8M", "remap 100")
        self.assertEqual((outcome.returncode, outcome.stdout, outcome.stderr), (0, "done\n", ""))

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
