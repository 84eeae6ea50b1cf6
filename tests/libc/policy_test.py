"""Each rule that needs no JVM: refused without its grant, and allowed with it."""

import errno
import socket
import unittest

from harness import COULD_NOT_RUN, FAULTED, TIMED_OUT, Outcome, SandboxTest

NO_ACCESS = f"errno {errno.EACCES}"


class PolicyTest(SandboxTest):
    def granting(self, line: str, table: str = "sandbox.probe") -> str:
        self.save("policy.toml", f"version = 1\n[{table}]\n{line}")
        return "policy=policy.toml"

    def assert_prints(self, outcome: Outcome, *lines: str) -> None:
        self.assertEqual((outcome.returncode, outcome.stdout.splitlines(), outcome.stderr), (0, list(lines), ""))

    def cure_for(self, options: str, action: str, result: str, denial: str) -> str:
        """Asserts that an action is refused twice and explained once. Returns what the message says to add."""
        outcome = self.probe(options, f"{action} {action}")
        self.assertEqual((outcome.returncode, outcome.stdout.splitlines()), (0, [result, result]))
        (line,) = outcome.stderr.splitlines()
        start = f'cheri-jni: sandbox "probe" may not {denial}. To allow it, add '
        self.assertEqual(line[: len(start)], start)
        return line[len(start) : -1].removesuffix(" under [sandbox.probe] in the policy file")

    def listener(self) -> socket.socket:
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.setblocking(False)
        return server

    def test_read(self) -> None:
        self.save("a,b/in", "contents")
        self.save("other/in", "")
        cure = self.cure_for("read=other", "read a,b/in", NO_ACCESS, "read a,b/in")
        self.assert_prints(self.probe(cure, "read a,b/in"), "contents")

    def test_write(self) -> None:
        file = self.save("data/out", "before")
        cure = self.cure_for("read=data", "write data/out", NO_ACCESS, "write data/out")
        self.assertEqual(file.read_text(), "before")
        self.assert_prints(self.probe(cure, "write data/out read data/out"), "done", "written")

    def test_a_table_grants_to_its_own_sandbox_only(self) -> None:
        self.save("data/in", "contents")
        both = self.granting('read = "data"\n[sandbox.probe]\nstrict = true', "sandbox.other")
        self.cure_for(both, "read data/in", NO_ACCESS, "read data/in")
        for table in ("sandbox.probe", "defaults"):
            self.assert_prints(self.probe(self.granting('read = "data"', table), "read data/in"), "contents")

    def test_connect(self) -> None:
        server, other = self.listener(), self.listener()
        port = server.getsockname()[1]
        wrong = self.granting(f'connect = "127.0.0.1:{other.getsockname()[1]}"')
        cure = self.cure_for(wrong, f"connect {port}", NO_ACCESS, f"connect to 127.0.0.1:{port}")
        self.assertRaises(BlockingIOError, server.accept)
        self.assert_prints(self.probe(cure, f"connect {port}"), "done")
        server.accept()[0].close()

    def test_listen(self) -> None:
        # Another's port, so that the kernel's refusal shows that the policy let it through.
        port = self.listener().getsockname()[1]
        cure = self.cure_for("", f"bind {port}", NO_ACCESS, f"listen on 127.0.0.1:{port}")
        self.assert_prints(self.probe(cure, f"bind {port}"), f"errno {errno.EADDRINUSE}")
        self.assert_prints(self.probe("", "bind 0"), "done")

    def test_system_calls(self) -> None:
        cure = self.cure_for("", "uname -", f"errno {errno.ENOSYS}", "call uname")
        self.assert_prints(self.probe(self.granting(cure), "uname -"), "Linux")

    def test_environment(self) -> None:
        self.assert_prints(self.probe("", "variable A variable SECRET=out"), "unset", "unset")
        cure = self.cure_for("", "variable SECRET", "unset", "read the variable SECRET")
        self.assertEqual(cure, 'environment = ["SECRET"]')
        actions = "variable SECRET variable A"
        self.assert_prints(self.probe(self.granting('environment = ["SECRET", "A=b"]'), actions), "outside", "b")

    def test_learning_records_the_names_of_variables(self) -> None:
        self.assertEqual(self.probe("learn=learned.toml", "variable SECRET variable A").stdout, "outside\nunset\n")
        self.assertIn('\nenvironment = ["SECRET"]\n', (self.here / "learned.toml").read_text())

    def test_a_variable_opens_only_zones_and_locales(self) -> None:
        self.save("zones/Here", "TZif")
        self.save("zones/key", "secret")
        self.save("locales/xx/LC_TIME", "times")
        self.save("locales/key", "secret")
        options = self.granting(f'environment = ["TZDIR={self.here}/zones", "LOCPATH={self.here}/locales"]')
        self.assert_prints(self.probe(options, "read zones/Here read locales/xx/LC_TIME"), "TZif", "times")
        for path in ("zones/key", "locales/key"):
            self.cure_for(options, f"read {path}", NO_ACCESS, f"read {path}")
        self.cure_for(options, "write zones/Here", NO_ACCESS, "write zones/Here")

    def test_timeout(self) -> None:
        self.assertEqual(self.probe("timeout=50ms", "sleep 2000000").returncode, TIMED_OUT)
        self.assert_prints(self.probe("timeout=1h", "sleep 100"), "done")

    def test_memory(self) -> None:
        outcome = self.probe("memory=4M", "allocate 8000000")
        self.assertEqual(outcome.returncode, FAULTED)
        self.assertIn("memory=", outcome.stderr)
        self.assert_prints(self.probe("memory=16M", "allocate 8000000"), "done")

    def test_stack(self) -> None:
        outcome = self.probe(self.granting('stack = "256K"'), "stack 1000")
        self.assertEqual(outcome.returncode, FAULTED)
        self.assertIn("stack", outcome.stderr.splitlines()[0])
        self.assert_prints(self.probe(self.granting('stack = "4M"'), "stack 1000"), "done")

    def test_a_bad_policy_stops_start_up(self) -> None:
        outcome = self.probe(self.granting("raed = []"), "variable A")
        self.assertEqual((outcome.returncode, outcome.stdout), (COULD_NOT_RUN, ""))
        self.assertEqual(outcome.stderr, 'cheri-jni: policy.toml:3: unknown key "raed". Did you mean "read"?\n')

    def test_a_learned_policy_runs_the_program_again(self) -> None:
        for name in ("in/wanted", "in/private", "out/old", "scratch/old"):
            self.save(name, "contents")
        port = self.listener().getsockname()[1]
        actions = "resolve in/wanted read in/wanted write out/new temporary scratch/XXXXXX uname - bind 0"
        actions += f" connect {port}"
        results = ["done", "contents", "done", "done", "Linux", "done", "done"]
        learning = self.probe("learn=learned.toml", actions)
        self.assertEqual(learning.stdout.splitlines(), results)
        self.assertIn("enforces no policy", learning.stderr)
        (self.here / "out/new").unlink()
        self.assert_prints(self.probe("policy=learned.toml", actions), *results)
        self.cure_for("policy=learned.toml", "read in/private", NO_ACCESS, "read in/private")


if __name__ == "__main__":
    unittest.main()
