package org.cherijni.tests.binding;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A file that the first release's compiler wrote still runs, and the log says what it lacks. */
@Tag("capability")
class ReleasedFileTest {
  private static final int JNI_ABORT = 2;

  @Sandbox(SandboxClass = "released") private static native int count();
  @Sandbox(SandboxClass = "released") private static native int accumulate(int[] values, int length, int mode);

  static final class Program {
    public static void main(String[] arguments) {
      System.out.println(count() + " " + count());
      for (int mode : new int[] {JNI_ABORT, 0}) {
        int[] values = {1, 2, 3};
        System.out.println(accumulate(values, 3, mode) + " " + Arrays.toString(values));
      }
      try {
        accumulate(new int[3], 4, 0);
      } catch (SandboxException e) {
        System.out.println(e.getMessage() + " in " + e.getStackTrace()[0].getFileName());
      }
      System.out.println(count());
    }
  }

  @Test
  void runsFaultsAndRestarts() {
    Jvm.Outcome outcome =
        Jvm.plain().flags("-Xsandbox-jni:path=" + Environment.SOURCE.resolve("tests/released")).run(Program.class);
    assertEquals(List.of("1 2", "6 [1, 2, 3]", "6 [1, 3, 6]",
                     "sandbox \"released\": 4-byte read at offset 12 of int[3] (12 bytes) in released.c", "1"),
        outcome.success().lines().toList());
    assertTrue(outcome.err().contains("its atexit handlers and destructors will not run"), outcome.err());
    assertTrue(outcome.err().contains("the destructors of its pthread keys will not run"), outcome.err());
  }
}
