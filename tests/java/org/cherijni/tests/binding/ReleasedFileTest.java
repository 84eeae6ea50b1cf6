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

/** Files that the first release's compiler wrote still run, and the log says what they lack. */
@Tag("capability")
class ReleasedFileTest {
  private static final int JNI_ABORT = 2;

  @Sandbox(SandboxClass = "released") private static native int count();
  @Sandbox(SandboxClass = "released") private static native int accumulate(int[] values, int length, int mode);

  @Sandbox(SandboxClass = "heap") private static native long grow(int count, int churn);
  @Sandbox(SandboxClass = "heap") private static native long freed();
  @Sandbox(SandboxClass = "heap") private static native long read(long pointer);
  @Sandbox(SandboxClass = "heap") private static native void exhaust();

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

      System.out.println(grow(1000, 0) + " " + grow(3, 5000));
      for (Runnable mistake : List.<Runnable>of(() -> read(freed()), ReleasedFileTest::exhaust)) {
        try {
          mistake.run();
        } catch (SandboxException e) {
          System.out.println(e.getMessage().replaceAll("516\\d{3}", "516,000"));
        }
      }
      System.out.println(grow(1, 0));
    }
  }

  @Test
  void runsFaultsAndRestarts() {
    Jvm.Outcome outcome =
        Jvm.plain().flags("-Xsandbox-jni:path=" + Environment.SOURCE.resolve("tests/released")).run(Program.class);
    assertEquals(
        List.of("1 2", "6 [1, 2, 3]", "6 [1, 3, 6]",
            "sandbox \"released\": 4-byte read at offset 12 of int[3] (12 bytes) in released.c", "1", "1000162 1003163",
            "sandbox \"heap\": 8-byte read at offset 0 of a heap block (8 bytes), which was freed",
            "sandbox \"heap\": it has 516,000 objects, the most that it can have at once. "
                + "Rebuild it with this release's cheri-jni cc, to allow 16 million.",
            "1162"),
        outcome.success().lines().toList());
    assertTrue(outcome.err().contains("its atexit handlers and destructors will not run"), outcome.err());
    assertTrue(outcome.err().contains("the destructors of its pthread keys will not run"), outcome.err());
  }
}
