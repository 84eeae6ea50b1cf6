"""The sessions that docs/debugging.md shows."""

import os
import re
import signal
import subprocess
from pathlib import Path

from support import BUILD, COMMAND, JDKS, TIME_LIMIT, ScratchTest, environment, jdk_home, run, started

C_SOURCE = """#include <jni.h>
JNIEXPORT jint JNICALL Java_Main_pick(JNIEnv* env, jclass type, jintArray array, jint index) {
  jint* values = array == NULL ? NULL : (*env)->GetIntArrayElements(env, array, NULL);
  jint picked = values[index];
  (*env)->ReleaseIntArrayElements(env, array, values, JNI_ABORT);
  return picked;
}
"""
JAVA_SOURCE = """class Main {
  @org.cherijni.Sandbox(SandboxClass = "pick") static native int pick(int[] array, int index);
  public static void main(String[] arguments) throws Exception {
    int[] values = {41, 42, 43};
    System.out.println("ready " + pick(values, 0));
    if (arguments.length > 0) {
      System.in.read();
    }
    pick(values, 1);
    try {
      pick(null, 2);
    } catch (org.cherijni.SandboxException e) {
      System.out.println("caught " + e.reason() + ", then " + pick(values, 2));
    }
  }
}
"""
GDB = ["gdb", "-batch", "-nx", "-x", BUILD / "lib/cheri-jni/cheri-jni-gdb.py"]
JAVA = [BUILD / "bin/java", "-Xsandbox-jni:path=.", "-Xint"]
SURVIVED = "caught NULL_POINTER, then 43"


def commands(*lines: str) -> list[str]:
    return [word for line in lines for word in ("-ex", line)]


def read_until(child: subprocess.Popen[str], wanted: str) -> str:
    seen = ""
    while not re.search(wanted, seen):
        line = child.stdout.readline()
        assert line, f"{child.args} ended without printing {wanted}:\n{seen}"
        seen += line
    return seen


def tell(child: subprocess.Popen[str], line: str) -> None:
    print(line, file=child.stdin, flush=True)


class DebuggingTest(ScratchTest):
    def setUp(self) -> None:
        super().setUp()
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the session hung"))
        signal.alarm(TIME_LIMIT)
        self.addCleanup(signal.alarm, 0)
        (self.scratch / "pick.c").write_text(C_SOURCE)
        (self.scratch / "Main.java").write_text(JAVA_SOURCE)
        run("javac", "-cp", BUILD / "share/java/cheri-jni.jar", "Main.java", **self.place())

    def place(self, jdk: int = 17) -> dict[str, object]:
        return {"cwd": self.scratch, "env": environment(jdk)}

    def build_capability_sandbox(self) -> None:
        run(COMMAND, "cc", "-g", "-O0", "pick.c", "-o", "pick.sandbox", **self.place())

    def require_attaching(self) -> None:
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if os.geteuid() != 0 and scope.exists() and scope.read_text().strip() != "0":
            self.skipTest("Yama lets only root attach")

    def check_capability_session(self, session: str) -> None:
        self.assertRegex(session, r"Breakpoint \d+, Java_Main_pick \(.*index=1\) at .*pick.c:4")
        self.assertIn("$1 = {41, 42, 43}", session)
        self.assertRegex(session, r"#0 .*cheri_jni_trap_gate.*\n#1 .*Java_Main_pick \(.*index=2\) at .*pick.c:4")
        self.assertIn("exited normally", session)

    CAPABILITY_SESSION = commands(
        "print *$sandbox(values)@3", "break cheri_jni_trap_gate", "continue", "backtrace 2", "continue"
    )

    def test_running_a_capability_sandbox_under_gdb(self) -> None:
        self.build_capability_sandbox()
        for jdk in JDKS:
            start = commands("break pick.c:4 if index == 1", "run")
            session = run(*GDB, *start, *self.CAPABILITY_SESSION, "--args", *JAVA, "Main", **self.place(jdk)).stdout
            self.check_capability_session(session)
            self.assertIn(SURVIVED, session)

    def attach(self, jvm: subprocess.Popen[str], process: int, script: list[str]) -> str:
        start = commands("break pick.c:4 if index == 1", "echo attached\\n", "continue")
        with started(*GDB, "-p", process, *start, *script, **self.place()) as debugger:
            session = read_until(debugger, "attached\n")
            tell(jvm, "")
            session += debugger.stdout.read()
        self.assertIn(SURVIVED, jvm.stdout.read(), session)
        return session

    def test_attaching_to_a_capability_sandbox(self) -> None:
        self.require_attaching()
        self.build_capability_sandbox()
        with started(*JAVA, "Main", "wait", **self.place(25)) as jvm:
            read_until(jvm, "ready 41")
            self.check_capability_session(self.attach(jvm, jvm.pid, self.CAPABILITY_SESSION))

    def test_attaching_to_a_process_sandbox(self) -> None:
        self.require_attaching()
        include = jdk_home(17) / "include"
        run(
            "clang-19",
            "-g",
            "-shared",
            "-fPIC",
            f"-I{include}",
            f"-I{include}/linux",
            "pick.c",
            "-o",
            "libpick.so",
            **self.place(),
        )
        with started(*JAVA, "Main", "wait", **self.place()) as jvm:
            read_until(jvm, "ready 41")
            found = run("sh", "-c", f'pgrep -P "$(pgrep -d, -x -P {jvm.pid} cheri-jni-host)"').stdout
            session = self.attach(
                jvm, int(found), commands("print *values@3", "break die", "continue", "backtrace 4", "continue")
            )
        self.assertIn("$1 = {41, 42, 43}", session)
        self.assertRegex(session, r"#2 +<signal handler called>\n#3 .*Java_Main_pick \(.*index=2\) at .*pick.c:4")

    def test_a_java_debugger_sees_the_fault(self) -> None:
        self.build_capability_sandbox()
        jdwp = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:0"
        for jdk, flags in [(17, [JAVA[0], jdwp, *JAVA[1:]]), (25, [*JAVA, jdwp])]:
            with started(*flags, "Main", **self.place(jdk)) as jvm:
                port = read_until(jvm, "at address: ").split()[-1]
                with started("jdb", "-attach", f"127.0.0.1:{port}", **self.place(jdk)) as debugger:
                    read_until(debugger, "No frames on the current call stack")
                    tell(debugger, "catch org.cherijni.SandboxException")
                    read_until(debugger, "all org.cherijni.SandboxException")
                    tell(debugger, "cont")
                    self.assertIn(
                        "Main.pick()", read_until(debugger, "Exception occurred: org.cherijni.SandboxException")
                    )
                    tell(debugger, "cont")
                    self.assertIn(SURVIVED, jvm.stdout.read())
