package org.cherijni.tests.process;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a process sandbox does to save round trips and copies changes no answer, and skips no check. */
@Tag("process")
class ShortcutTest {
  @Test
  void whatJavaDoesInMidCallIsSeen() {
    Borrower borrower = new Borrower();
    for (int count = 1; count < 10; count++) {
      borrower.count = count;
      assertEquals(1001 * count, borrower.countAround(null));
      assertEquals(1001 * count + 1, borrower.countAround(() -> borrower.count++));
      assertThrows(ArithmeticException.class, () -> borrower.countAround(() -> { throw new ArithmeticException(); }));
    }
  }

  @Test
  void aLengthIsThisCallsOwn() {
    Random random = new Random(1);
    for (int round = 0; round < 2000; round++) {
      int[] array = random.ints(1 + random.nextInt(100)).toArray();
      int start = random.nextInt(array.length);
      assertEquals(Arrays.stream(array).skip(start).sum(), Borrower.sumFrom(array, start));
    }
    assertEquals(0, Borrower.sumFrom(null, 0));
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> Borrower.sumFrom(new int[3], -1));
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> Borrower.sumFrom(new int[3], 4));
    assertFault(Reason.TYPE_MISMATCH, "GetIntArrayRegion", () -> Borrower.sumFrom(new long[3], 0));
    Borrower.sumFrom(new int[3], 0);
    assertFault(Reason.TYPE_MISMATCH, "GetArrayLength", () -> Borrower.sumFrom("no array", 0));
  }

  @Test
  void aPostponedMistakeIsFoundBeforeAnythingElseReachesJava() {
    Borrower borrower = new Borrower();
    assertFault(Reason.INVALID_HANDLE, "DeleteLocalRef", () -> borrower.deleteWrongly("text", 1000));
    assertEquals(0, borrower.count);
  }

  // Does `meanwhile` while the call waits, with no JNI call since the one in question.
  private static void whileWaiting(Runnable call, Runnable meanwhile) {
    ByteBuffer flag = Borrower.flag();
    CompletableFuture<Void> waiting = CompletableFuture.runAsync(call, task -> new Thread(task).start());
    Await.until("it waits", () -> flag.get(0) == 1 || waiting.isDone());
    try {
      meanwhile.run();
    } finally {
      flag.put(0, (byte) 2);
    }
    assertDoesNotThrow(waiting::join);
  }

  @Test
  void aDeletionBeforeARevokeIsNoMistake() {
    whileWaiting(() -> Borrower.deleteAndWait("text"), () -> Sandboxes.revokeGlobalSandbox(Borrower.NAME));
  }

  @Test
  void aReleaseBeforeARevokeIsNoMistake() {
    Runnable twoCalls = () -> {
      Borrower.readAndWait("learned", false);
      Borrower.readAndWait("prefetched", true);
    };
    whileWaiting(twoCalls, () -> Sandboxes.revokeGlobalSandbox(Borrower.NAME));
  }

  @Test
  void aStringIsThisCallsOwnAndIsGivenBack() {
    Random random = new Random(1);
    long loans = Sandboxes.statistics(Borrower.NAME).buffers();
    Runnable nested = () -> assertEquals('x' + 'y', Borrower.sumTexts("x", "y", 1, null));
    for (int round = 0; round < 1500; round++) {
      String first = ("\u00e9" + round).repeat(random.nextInt(round % 9 == 0 ? 600 : 5));
      String second = "\u20ac" + round;
      int times = random.nextInt(3);
      int expected = new String(first.getBytes(UTF_8), ISO_8859_1).chars().sum() + second.chars().sum();
      assertEquals(times * expected, Borrower.sumTexts(first, second, times, round % 7 == 0 ? nested : null));
    }
    assertEquals(0, Borrower.sumTexts(null, null, 0, null));
    assertEquals(loans, Sandboxes.statistics(Borrower.NAME).buffers());
    assertFault(Reason.NULL_POINTER, "GetStringUTFChars", () -> Borrower.sumTexts(null, "", 1, null));
  }

  @ParameterizedTest
  @CsvSource({"10, 2, 6, 6", "100, 0, 100, 1", "9000, 0, 9000, 1500", "4096, 0, 4096, 4096"})
  void aNewArrayIsFilledBeforeJavaGetsIt(int length, int start, int count, int step) {
    int[] expected = new int[length];
    Arrays.setAll(expected, index -> index >= start && index < start + count ? index : 0);
    assertArrayEquals(expected, Borrower.fillNew(length, start, count, step));
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> Borrower.fillNew(length, length - 1, 2, 2));
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> Borrower.fillNew(length, -1, 1, 1));
  }

  @Test
  void anArrayThatJavaCanSeeIsFilledAtOnce() {
    Borrower borrower = new Borrower();
    whileWaiting(borrower::publishFillAndWait, () -> assertEquals(7, borrower.published[0]));
  }

  /** Mode 2 is JNI_ABORT, which on HotSpot discards nothing of a critical array. */
  @ParameterizedTest
  @CsvSource({"100, false, 0", "100, false, 2", "300001, false, 0", "300001, true, 0", "300001, false, 2"})
  void aCriticalArrayKeepsWhatBothSidesWrite(int length, boolean onOwnThread, int mode) {
    long[] array = new Random(1).longs(length).toArray();
    long[] expected = array.clone();
    for (int index : new int[] {0, length / 3, length - 1}) {
      int beside = index == 0 ? 1 : index - 1;
      Borrower.increment(array, index, onOwnThread, () -> array[beside] = 5, mode);
      expected[index]++;
      expected[beside] = 5;
      assertArrayEquals(expected, array);
    }
  }
}
