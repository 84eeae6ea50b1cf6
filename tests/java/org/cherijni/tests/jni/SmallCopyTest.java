package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An array that is copied to its thread's buffer obeys the rules of any other copy, on the fast path too. */
@Tag("capability")
class SmallCopyTest {
  private static final String SANDBOX = "small_copies";
  private static final int REPEATS = 24; // As in FastPathTest.

  private enum Use {
    WELL,
    COMMIT_THEN_ABORT,
    WRITE_BEFORE,
    WRITE_AFTER,
    READ_AFTER_RELEASE,
    RELEASE_TWICE,
    RELEASE_TO_OTHER,
    KEEP,
    READ_KEPT,
    LENGTH_OF_KEPT,
    TAKE_AS_LONGS,
    LENGTH_OF_OBJECT,
    TAKE_OBJECT,
    CALL_BACK,
    ASK_FOR_EVER,
    WRITE_FOR_EVER,
    RELEASE_AS_LONGS,
    TAKE_TWICE,
  }

  @Sandbox(SandboxClass = SANDBOX) private static native int isLooping();
  @Sandbox(SandboxClass = SANDBOX) private static native int reverse(int[] from, int[] to);
  @Sandbox(SandboxClass = SANDBOX) private static native void swap(byte[] bytes, double[] doubles);
  @Sandbox(SandboxClass = SANDBOX) private static native int use(int how, int[] array, int[] other, Object object);

  /** Loading a class closes it again, as the first use of a lambda does. */
  private static void openFastPath() {
    for (int i = 0; i < REPEATS; i++) {
      assertEquals(2, use(Use.WELL.ordinal(), new int[] {1, 2}, null, null));
    }
  }

  /** The lengths are round the largest copy on the fast path, and round a half and the whole of the buffer. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 3, 63, 64, 65, 8191, 8192, 8193, 16_384, 16_385})
  void elementsCrossBothWaysAtEverySize(int length) {
    for (int round = 0; round < REPEATS; round++) {
      int first = round;
      int[] from = IntStream.range(first, first + length).toArray();
      int[] reversed = IntStream.range(0, length).map(index -> first + length - 1 - index).toArray();
      int[] to = new int[length];
      assertEquals(length, reverse(from, to));
      assertArrayEquals(reversed, to);
      assertEquals(length, reverse(from, from));
      assertArrayEquals(reversed, from);
    }
  }

  @Test
  void eachTypeKeepsItsSize() {
    for (byte round = 0; round < REPEATS; round++) {
      byte[] bytes = {1, 2, round};
      double[] doubles = {0.5, -7};
      swap(bytes, doubles);
      assertArrayEquals(new byte[] {1, 2, -7}, bytes);
      assertArrayEquals(new double[] {0.5, round}, doubles);
    }
  }

  @Test
  void onlyACommitOrAReleaseReachesJava() {
    int[] array = {1, 2};
    int[] other = {3, 4};
    openFastPath();
    use(Use.WELL.ordinal(), array, null, null);
    use(Use.KEEP.ordinal(), array, null, null);
    use(Use.RELEASE_TO_OTHER.ordinal(), array, other, null);
    assertArrayEquals(new int[][] {{1, 2}, {9, 2}}, new int[][] {array, other});
    assertEquals(9, use(Use.COMMIT_THEN_ABORT.ordinal(), array, null, null));
    assertArrayEquals(new int[] {9, 2}, array);
  }

  @Test
  void anArrayThatIsTakenTwiceHasTwoCopies() {
    int[] array = {1, 2};
    openFastPath();
    use(Use.TAKE_TWICE.ordinal(), array, null, null);
    assertArrayEquals(new int[] {9, 2}, array);
  }

  @Test
  void sharedArraysAreNeverCopied() {
    assertEquals("9", Jvm.sandboxed("arrays=shared").run(SmallCopyTest.class).success());
  }

  public static void main(String[] arguments) {
    int[] array = {1, 2};
    openFastPath();
    use(Use.WELL.ordinal(), array, null, null);
    System.out.println(array[0]);
  }

  @ParameterizedTest
  @CsvSource({"WRITE_BEFORE,OUT_OF_BOUNDS,int[2]", "WRITE_AFTER,OUT_OF_BOUNDS,int[2]",
      "READ_AFTER_RELEASE,USE_AFTER_FREE,int[2]", "RELEASE_TWICE,JNI_MISUSE,not on loan",
      "RELEASE_TO_OTHER,JNI_MISUSE,which is shorter", "READ_KEPT,USE_AFTER_FREE,",
      "LENGTH_OF_KEPT,INVALID_HANDLE,local reference has ended", "TAKE_AS_LONGS,TYPE_MISMATCH,expected long[]",
      "LENGTH_OF_OBJECT,TYPE_MISMATCH,expected an array", "TAKE_OBJECT,TYPE_MISMATCH,expected int[]",
      "RELEASE_AS_LONGS,TYPE_MISMATCH,expected long[]"})
  void
  aMistakeIsRefusedAndReachesNothing(Use how, Reason reason, String message) {
    int[] array = {1, 2};
    int[] other = {3, 4, 5};
    assertFault(reason, message == null ? "" : message, () -> {
      openFastPath();
      use(Use.KEEP.ordinal(), array, other, null);
      use(how.ordinal(), array, other, "no array");
    });
    assertArrayEquals(new int[][] {{1, 2}, {3, 4, 5}}, new int[][] {array, other});
    openFastPath();
  }

  @Test
  void aCopyOutlastsNestedCallsThatTakeCopiesOfTheirOwn() {
    int[] array = {1, 2};
    int[] others = new int[4096];
    Runnable nested = () -> reverse(others, others.clone());
    openFastPath();
    use(Use.CALL_BACK.ordinal(), array, null, nested);
    assertArrayEquals(new int[] {9, 2}, array);
  }

  @ParameterizedTest
  @CsvSource({"ASK_FOR_EVER,INVALID_HANDLE", "WRITE_FOR_EVER,USE_AFTER_FREE"})
  void aRevocationEndsWhatWasNeverInATable(Use how, Reason reason) {
    Sandboxes.resetGlobalSandbox(SANDBOX);
    CompletableFuture<Void> loop = Threads.start(() -> assertFault(reason, () -> {
      openFastPath();
      use(how.ordinal(), new int[2], null, null);
    }));
    Await.until("the loop has begun", () -> isLooping() != 0);
    Sandboxes.revokeGlobalSandbox(SANDBOX);
    loop.join();
  }
}
