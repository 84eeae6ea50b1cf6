package org.cherijni.tests.faults;

import static org.cherijni.tests.support.Faults.BESIDE_ABORT;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class FaultTest {
  /** The call throws, its sandbox is reset and works, and another sandbox keeps its state. */
  private static SandboxException assertContained(Reason reason, Executable call) {
    Faulty.count();
    int bystander = Bystander.count();
    long faults = Sandboxes.statistics("faulty").faults();
    SandboxException fault = assertFault(reason, call);
    assertEquals("faulty", fault.sandbox());
    assertEquals(1, Faulty.count());
    assertEquals(bystander + 1, Bystander.count());
    assertEquals(faults + 1, Sandboxes.statistics("faulty").faults());
    return fault;
  }

  @Test
  @Tag("capability")
  void arrayBoundsAreExact() {
    int[] array = {5, 6, 7};
    assertEquals(7, Faulty.readArray(array, 2));
    SandboxException fault = assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.readArray(array, 3));
    assertEquals("sandbox \"faulty\": 4-byte read at offset 12 of int[3] (12 bytes)", fault.getMessage());
    assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.readArray(array, -1));
    assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.readArray(new int[0], 0));
  }

  @Test
  @Tag("capability")
  void stackTraceStartsAtTheCLine() {
    StackTraceElement[] trace =
        assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.readArray(new int[1], 1)).getStackTrace();
    assertEquals("faulty.Java_org_cherijni_tests_faults_Faulty_readArray(faulty.c:16)", trace[0].toString());
    assertEquals("readArray", trace[1].getMethodName());
    assertTrue(trace[1].isNativeMethod());
  }

  @Test
  void writePastAnArrayNeverReachesTheHeap() {
    byte[] array = new byte[5];
    byte[] neighbour = new byte[64];
    for (int index : new int[] {5, 8, 16, 24}) {
      assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.writeArray(array, index));
    }
    assertArrayEquals(new byte[64], neighbour);
    Faulty.writeArray(array, 4);
    assertArrayEquals(new byte[] {0, 0, 0, 0, 1}, array);
  }

  @Test
  @Tag("capability")
  void ownObjectsHaveBounds() {
    Faulty.writeHeap(13, 12);
    assertEquals(1, Faulty.writeGlobal(0));
    assertEquals(0, Faulty.writeLocal(3));
    assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.writeHeap(13, 13));
    assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.writeGlobal(4));
    assertContained(Reason.OUT_OF_BOUNDS, () -> Faulty.writeLocal(4));
    assertEquals(0, Faulty.writeGlobal(3));
  }

  @Test
  void nullPointer() {
    assertContained(Reason.NULL_POINTER, () -> Faulty.readAt(0));
    assertContained(Reason.NULL_POINTER, () -> Faulty.readAt(24));
  }

  @Test
  @Tag("capability")
  void useAfterFree() {
    assertContained(Reason.USE_AFTER_FREE, Faulty::useAfterFree);
  }

  @Test
  @Tag("capability")
  void doubleFree() {
    assertContained(Reason.INVALID_FREE, Faulty::doubleFree);
  }

  @Test
  @Tag("capability")
  void badIndirectCalls() {
    assertEquals(42, Faulty.callThrough(0));
    for (int which : new int[] {1, 2}) {
      assertContained(Reason.BAD_INDIRECT_CALL, () -> Faulty.callThrough(which));
    }
  }

  @Test
  void stackOverflow() throws Exception {
    Faulty.recurse(100);
    assertContained(Reason.STACK_OVERFLOW, () -> Faulty.recurse(Integer.MAX_VALUE));

    FutureTask<Void> onSmallStack = new FutureTask<>(() -> {
      Faulty.recurse(100);
      assertContained(Reason.STACK_OVERFLOW, () -> Faulty.recurse(Integer.MAX_VALUE));
    }, null);
    new Thread(null, onSmallStack, "small stack", 256 << 10).start();
    onSmallStack.get();
  }

  @Test
  void division() {
    assertEquals(-3, Faulty.divide(7, -2));
    assertContained(Reason.ARITHMETIC, () -> Faulty.divide(1, 0));
    assertContained(Reason.ARITHMETIC, () -> Faulty.divide(Integer.MIN_VALUE, -1));
  }

  @Test
  void abortAndExit() {
    assertContained(Reason.ABORT, Faulty::abort);
    assertTrue(assertContained(Reason.EXIT, () -> Faulty.exit(37)).getMessage().contains("37"));
    assertContained(Reason.EXIT, () -> Faulty.exit(0));
  }

  @Test
  void whatWasBorrowedIsReleased() {
    List<WeakReference<Object>> lent = lendAndFault();
    assertEquals(0, Sandboxes.statistics("faulty").references());
    assertEquals(0, Sandboxes.statistics("faulty").buffers());
    Await.collectingUntil("all is collected", () -> lent.stream().allMatch(reference -> reference.refersTo(null)));
  }

  private static List<WeakReference<Object>> lendAndFault() {
    Object monitor = new Object();
    byte[] array = new byte[100];
    ByteBuffer buffer = ByteBuffer.allocateDirect(100);
    assertContained(Reason.ABORT, () -> Faulty.borrowThenAbort(monitor, array, buffer));
    assertFalse(Thread.holdsLock(monitor));
    return List.of(new WeakReference<>(monitor), new WeakReference<>(array), new WeakReference<>(buffer));
  }

  @Test
  void pendingExceptionIsTheCause() {
    RuntimeException thrown = new IllegalStateException();
    assertSame(
        thrown, assertContained(Reason.ABORT, () -> Faulty.callBackThenAbort(() -> { throw thrown; })).getCause());
  }

  @Test
  void faultUnwindsEveryLevelOfItsOwnSandbox() {
    int[] finished = {0};
    SandboxException outermost = assertContained(BESIDE_ABORT, () -> Faulty.callBack(() -> {
      try {
        Faulty.callBack(Faulty::abort);
      } finally {
        finished[0]++;
      }
    }));
    assertEquals(1, finished[0]);
    SandboxException middle = (SandboxException) outermost.getCause();
    assertEquals(BESIDE_ABORT, middle.reason());
    assertEquals(Reason.ABORT, ((SandboxException) middle.getCause()).reason());
  }

  @Test
  void callerInAnotherSandboxCarriesOn() {
    int[] array = {41};
    int count = Bystander.count();
    assertEquals(count, Bystander.callBack(() -> assertFault(Reason.ABORT, Faulty::abort), array));
    assertEquals(42, array[0]);
  }

  @Test
  void catchingAnInnerFaultGetsAFreshSandboxButDoesNotSaveTheOuterCall() {
    assertFault(BESIDE_ABORT, () -> Faulty.callBack(() -> {
      assertFault(Reason.ABORT, Faulty::abort);
      assertEquals(1, Faulty.count());
    }));
    assertEquals(2, Faulty.count());
  }

  @Test
  void endlessRecursionThroughJavaIsSurvived() {
    Runnable[] again = new Runnable[1];
    again[0] = () -> Faulty.callBack(again[0]);
    try {
      again[0].run();
    } catch (SandboxException | StackOverflowError expected) {
      // Whichever side reaches the end of the stack first.
    }
    assertEquals(Faulty.count() + 1, Faulty.count());
  }
}
