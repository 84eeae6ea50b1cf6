package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A thread lends an unchanged library the same memory again and again. Each loan is checked like the first. */
@Tag("process")
class ReusedCopyTest {
  private static final String GET = "GetPrimitiveArrayCritical";
  private static final String RELEASE = "ReleasePrimitiveArrayCritical";

  /** Leaves this thread a spare copy, which last held a longer array than the tests' own. */
  @BeforeEach
  void lendOnce() {
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    byte[] array = new byte[100];
    Script.of(s -> s.call(RELEASE, array, s.call(GET, array, null), 0)).run();
  }

  @ParameterizedTest
  @CsvSource({"GetByteArrayElements,ReleaseByteArrayElements", GET + "," + RELEASE})
  void arraysOfAnySizeAndNumberKeepTheirOwnBytes(String get, String release) {
    Random random = new Random(1);
    for (int round = 0; round < 40; round++) {
      List<byte[]> arrays = new ArrayList<>();
      List<byte[]> expected = new ArrayList<>();
      List<Value> loans = new ArrayList<>();
      Script script = new Script();
      for (int count = 1 + random.nextInt(12); count > 0; count--) {
        byte[] array = new byte[1 + random.nextInt(2 << random.nextInt(15))];
        random.nextBytes(array);
        arrays.add(array);
        expected.add(array.clone());
        loans.add(script.call(get, array, null));
      }
      for (int i = 0; i < arrays.size(); i++) {
        int from = random.nextInt(arrays.get(i).length);
        int last = arrays.get(i).length - 1;
        expected.get(i)[last] = expected.get(i)[from];
        Value loan = loans.get(i);
        script.call("store", script.call("add", loan, last), script.call("load", script.call("add", loan, from)));
        script.call(release, arrays.get(i), loan, 0);
      }
      script.run();
      assertArrayEquals(expected.toArray(), arrays.toArray());
    }
    assertEquals(0, Sandboxes.statistics(Script.SANDBOX).buffers());
  }

  @ParameterizedTest
  @CsvSource({"-1", "5"})
  void aWritePastEitherEndFaultsAndIsNotWrittenBack(int index) {
    byte[] array = new byte[5];
    assertRefused(Reason.OUT_OF_BOUNDS, "write at offset " + index + " of byte[5]", s -> {
      Value elements = s.call(GET, array, null);
      s.call("store", elements, 1);
      s.call("store", s.call("add", elements, index), 1);
      s.call(RELEASE, array, elements, 0);
    });
    assertArrayEquals(new byte[5], array);
  }

  @Test
  void aSpareCopyCannotBeReleased() {
    byte[] array = new byte[5];
    assertRefused(Reason.JNI_MISUSE, "the pointer is not on loan", s -> {
      Value elements = s.call("GetByteArrayElements", array, null);
      s.call("ReleaseByteArrayElements", array, elements, 0);
      s.call("store", elements, 1);
      s.call("ReleaseByteArrayElements", array, elements, 0);
    });
    assertArrayEquals(new byte[5], array);
  }

  @Test
  void aStringIsNotGivenWritableMemory() {
    assertRefused(Reason.PERMISSION, "read-only byte[2]",
        s -> s.call("store", s.call("GetStringUTFChars", s.reference("a"), null), 'b'));
  }

  @Test
  void aRevocationEndsTheLoanAndLetsGoOfTheArray() {
    Script script = new Script();
    Value elements = script.call(GET, script.call("NewByteArray", 5), null);
    script.run();
    WeakReference<byte[]> array = takeAndKeep();
    assertEquals(2, Sandboxes.statistics(Script.SANDBOX).buffers());
    Sandboxes.revokeGlobalSandbox(Script.SANDBOX);
    assertEquals(0, Sandboxes.statistics(Script.SANDBOX).buffers());
    Await.collectingUntil("the array is collected", () -> array.get() == null);
    assertRefused(Reason.JNI_MISUSE, "the pointer is not on loan", s -> s.call(RELEASE, null, elements, 0));
  }

  private static WeakReference<byte[]> takeAndKeep() {
    byte[] array = new byte[5];
    Script.of(s -> s.call(GET, array, null)).run();
    return new WeakReference<>(array);
  }

  @Test
  void aSpareCopyDoesNotKeepItsLastArray() {
    WeakReference<byte[]> array = releaseInLaterCall();
    Await.collectingUntil("the array is collected", () -> array.get() == null);
  }

  private static WeakReference<byte[]> releaseInLaterCall() {
    byte[] array = new byte[5];
    Script first = new Script();
    Value elements = first.call(GET, array, null);
    first.run();
    Script second = new Script();
    second.call("store", elements, 1);
    second.call(RELEASE, null, elements, 0);
    second.run();
    assertEquals(1, array[0]);
    return new WeakReference<>(array);
  }

  @Test
  void aSectionOutlivesTheReferenceThatOpenedIt() {
    byte[] array = new byte[5];
    int[] other = new int[1];
    Script script = new Script();
    Value local = script.call("NewLocalRef", array);
    Value elements = script.call(GET, local, null);
    script.call("DeleteLocalRef", local);
    script.call("NewLocalRef", other);
    script.call("store", elements, 1);
    script.call(RELEASE, null, elements, 0);
    script.run();
    assertArrayEquals(new byte[] {1, 0, 0, 0, 0}, array);
    assertArrayEquals(new int[1], other);
  }

  @Test
  void anotherThreadReleasesASectionWhileItsCallGoesOn() {
    byte[] array = new byte[5];
    releaseOnAnotherThread(array, array);
    assertArrayEquals(new byte[] {1, 0, 0, 0, 0}, array);
    for (Object wrong : new Object[] {null, new byte[4], new boolean[5], new Object[5]}) {
      SandboxException outer = assertThrows(SandboxException.class, () -> releaseOnAnotherThread(new byte[5], wrong));
      assertEquals(Reason.TERMINATED, outer.reason());
    }
  }

  private static void releaseOnAnotherThread(byte[] array, Object named) {
    Script outer = new Script();
    Value elements = outer.call(GET, array, null);
    Script inner = new Script();
    inner.call("store", elements, 1);
    inner.call(RELEASE, named, elements, 0);
    boolean[] isAsExpected = {false};
    Runnable release = () -> {
      if (named == array) {
        inner.run();
      } else {
        assertFault(Reason.JNI_MISUSE, "came from another array, on another thread", inner::run);
      }
      isAsExpected[0] = true;
    };
    outer.callBack(() -> Threads.start(release).join());
    try {
      outer.run();
    } finally {
      assertTrue(isAsExpected[0]);
    }
  }

  @Test
  void theSpareCopiesOfEndedThreadsAreFreed() {
    long before = Sandboxes.statistics(Script.SANDBOX).memory();
    byte[] array = new byte[64 << 10];
    Arrays.fill(array, (byte) 1);
    for (int i = 0; i < 200; i++) {
      Thread thread = new Thread(() -> Script.of(s -> s.call(RELEASE, array, s.call(GET, array, null), 0)).run());
      thread.start();
      Await.until("the thread has ended", () -> !thread.isAlive());
    }
    long grown = Sandboxes.statistics(Script.SANDBOX).memory() - before;
    assertTrue(grown < 100L * array.length, grown + " bytes");
  }
}
