"""cheri-jni doctor, on this machine and on ones that lack something."""

import errno
import re

from filters import FAIL, KILL, Rule, imposing
from support import COMMAND, JDKS, ScratchTest, environment, install, run


def missing(report: str) -> list[str]:
    return re.findall(r"^MISSING (.+?)  ", report, re.M)


class DoctorTest(ScratchTest):
    def test_a_healthy_machine(self) -> None:
        for jdk in JDKS:
            report = run(COMMAND, "doctor", env=environment(jdk)).stdout
            self.assertEqual(10, len(re.findall("^ok ", report, re.M)), report)
            self.assertRegex(report, f"JDK +OpenJDK .* {jdk}")

    def test_each_missing_feature_is_named_with_its_remedy(self) -> None:
        kinds = ["capability sandboxes", "process sandboxes", "translated sandboxes"]
        for call, action, expected, remedy in [
            ("membarrier", FAIL | errno.EPERM, ["membarrier", *kinds], "must allow membarrier"),
            ("landlock_create_ruleset", KILL, ["Landlock", kinds[1]], "can run here with isolation=translated"),
            ("accept4", FAIL | errno.EPERM, kinds, "it could not send on loopback"),
            ("landlock_create_ruleset", FAIL | errno.EOPNOTSUPP, ["Landlock", kinds[1]], "lsm= boot parameter"),
            ("landlock_restrict_self", FAIL | 0, ["Landlock", kinds[1]], "Linux 5.19"),  # It claims success.
            ("seccomp", FAIL | errno.EBUSY, ["seccomp notification", kinds[1]], "only one party"),
            ("pidfd_send_signal", FAIL | errno.ENOSYS, ["access to children", kinds[1]], "ptrace_scope"),
        ]:
            with self.subTest(call):
                restrict = imposing([Rule(call, action)])
                report = run(COMMAND, "doctor", status=1, env=environment(), preexec_fn=restrict).stdout
                self.assertEqual(expected, missing(report), report)
                self.assertIn(remedy, report)

    def test_no_jdk(self) -> None:
        report = run(COMMAND, "doctor", status=1, env=environment() | {"JAVA_HOME": str(self.scratch)}).stdout
        self.assertRegex(report, "MISSING JDK .*is not a JDK.*\n +Install OpenJDK 17")

    def test_a_damaged_installation(self) -> None:
        prefix = install(self.scratch / "prefix")
        (prefix / "lib/cheri-jni/cheri-jni-host").unlink()
        report = run(prefix / "bin/cheri-jni", "doctor", status=1, env=environment()).stdout
        self.assertEqual(["process sandboxes"], missing(report), report)
        self.assertIn("cheri-jni-host", report)

    def test_an_unknown_option(self) -> None:
        self.assertIn("unknown option --fix", run(COMMAND, "doctor", "--fix", status=2).stderr)
