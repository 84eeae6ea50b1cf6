package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import org.cherijni.Sandbox;
import org.cherijni.Sandbox.Scope;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * A thread that calls one sandbox again and again takes the fast path. Every rule holds there too, and in a process
 * sandbox, which has none.
 */
class FastPathTest {
  private static final String SANDBOX = "fast_path";
  private static final int REPEATS = 24; // The first calls of a method, and those after a class is linked, are watched.
  private static final int WELL = 0;
  private static final int NULL_WRITE = 1;
  private static final int ENDLESS_LOOP = 2;

  @Sandbox(SandboxClass = SANDBOX) private static native int count();
  @Sandbox(SandboxClass = SANDBOX)
  private native CharSequence pick(int which, Object first, Object second, Object third);
  @Sandbox(SandboxClass = SANDBOX)
  private static native double mix(byte small, float part, int[] array, double whole, long large, char letter);
  @Sandbox(SandboxClass = SANDBOX) private static native void remember(Object object);
  @Sandbox(SandboxClass = SANDBOX) private static native int lengthOfRemembered(Object other);
  @Sandbox(SandboxClass = SANDBOX) private static native int lengthAfter(Runnable task, int[] array);
  @Sandbox(SandboxClass = SANDBOX) private static native void misbehave(int how);
  @Sandbox(SandboxClass = SANDBOX) private static native int borrow(byte[] array);
  @Sandbox(SandboxClass = SANDBOX) private static native void dropLoan();
  @Sandbox(SandboxClass = SANDBOX) private static native void weighDown(int size);
  @Sandbox(SandboxClass = SANDBOX) private static native void rebindCount();
  @Sandbox(SandboxClass = SANDBOX) private static native void unbind();
  @Sandbox(SandboxClass = SANDBOX) private static native long leftovers(byte small, char letter, float part);
  @Sandbox(SandboxClass = SANDBOX) private static native long leftoversOfNothing();
  @Sandbox(SandboxClass = SANDBOX) private static native void keepBuffer(ByteBuffer buffer);
  @Sandbox(SandboxClass = SANDBOX) private static native int addToBuffer(int amount);
  @Sandbox(scope = Scope.Object, SandboxClass = SANDBOX) private native int countInObject(Runnable task);
  @Sandbox(scope = Scope.Object, SandboxClass = SANDBOX) private native void misbehaveInObject(int how);
  @Sandbox(scope = Scope.Object, SandboxClass = SANDBOX) private native void markAtExit(ByteBuffer flags);
  @Sandbox(scope = Scope.Object, SandboxClass = SANDBOX) private native void raiseFlagUntilLowered(byte flag);
  @Sandbox(scope = Scope.Object, SandboxClass = SANDBOX)
  private native double mixInObject(byte small, float part, int[] array, double whole, long large, char letter);

  /** The next call of the same method will take the fast path. */
  private static void repeat(Runnable call) {
    for (int i = 0; i < REPEATS; i++) {
      call.run();
    }
  }

  @BeforeEach
  void startAfresh() {
    Sandboxes.resetGlobalSandbox(SANDBOX);
  }

  @Test
  void argumentsAndResultsCrossAndEveryCallIsCounted() {
    long before = Sandboxes.statistics(SANDBOX).calls();
    int rounds = 10_000;
    for (int i = 0; i < rounds; i++) {
      String[] texts = {null, i % 2 == 0 ? null : "first", i % 5 == 0 ? null : "second", "third"};
      int which = 1 + i % 3;
      assertSame(texts[which], pick(which, texts[1], texts[2], texts[3]));
      assertEquals(-3 + 0.5 + i % 2 + 0.25 + (1L << 40) + 0xFFFF,
          mix((byte) -3, 0.5f, i % 2 == 0 ? null : new int[1], 0.25, 1L << 40, '\uFFFF'));
    }
    assertEquals(before + 2 * rounds, Sandboxes.statistics(SANDBOX).calls());
    assertFault(Reason.TYPE_MISMATCH, "but got " + getClass().getName(), () -> pick(0, null, null, null));
  }

  @Test
  void eachObjectHasItsOwnSandboxAndTheGlobalOneIsApart() {
    FastPathTest other = new FastPathTest();
    for (int round = 1; round <= 2; round++) {
      repeat(() -> countInObject(null));
      assertEquals(round, other.countInObject(null));
    }
    repeat(() -> countInObject(null));
    assertEquals(1, count());
    repeat(FastPathTest::count);
    assertEquals(3 * REPEATS + 1, countInObject(null));
    repeat(() -> countInObject(null));
    assertEquals(REPEATS + 2, count());
    repeat(() -> assertEquals(10.75, mixInObject((byte) 1, 0.5f, new int[2], 0.25, 3, (char) 4)));
    Sandboxes.close(this);
    Sandboxes.close(other);
  }

  @Test
  void aNestedCallOfAnotherObjectDoesNotLendItTheFastPath() {
    FastPathTest other = new FastPathTest();
    repeat(() -> countInObject(() -> other.countInObject(null)));
    assertEquals(REPEATS + 1, other.countInObject(null));
    assertEquals(REPEATS + 2, other.countInObject(null));
    assertEquals(REPEATS + 1, countInObject(null));
    Sandboxes.close(other);
    assertEquals(1, other.countInObject(null));
    Sandboxes.close(this);
    Sandboxes.close(other);
  }

  @Test
  void closingAnObjectOrAFaultInItTakesEffectAtOnce() {
    count();
    repeat(() -> countInObject(null));
    Threads.start(() -> Sandboxes.close(this)).join();
    assertEquals(1, countInObject(null));
    repeat(() -> misbehaveInObject(WELL));
    assertFault(Reason.NULL_POINTER, () -> misbehaveInObject(NULL_WRITE));
    assertEquals(1, countInObject(null));
    assertEquals(2, count());
    Sandboxes.close(this);
  }

  @Test
  @Tag("capability")
  void theLastCallInAClosedObjectRunsItsExitHandlers() {
    ByteBuffer flags = ByteBuffer.allocateDirect(2);
    markAtExit(flags);
    CompletableFuture<Void> caller = Threads.start(() -> {
      repeat(() -> raiseFlagUntilLowered((byte) 0));
      raiseFlagUntilLowered((byte) 1);
      assertEquals(1, flags.get(1));
    });
    Await.until("the last call has begun", () -> flags.get(0) == 1);
    Sandboxes.close(this);
    flags.put(0, (byte) 0);
    caller.join();
  }

  @Test
  void anArgumentEndsWithItsCall() {
    repeat(() -> lengthOfRemembered(null));
    repeat(() -> remember(new int[1]));
    assertFault(Reason.INVALID_HANDLE, "local reference has ended", () -> lengthOfRemembered(new int[2]));
  }

  @Test
  void aResetARevocationAndARebindingTakeEffectAtOnce() {
    repeat(FastPathTest::count);
    Sandboxes.resetGlobalSandbox(SANDBOX);
    assertEquals(1, count());

    repeat(() -> lengthAfter(() -> {}, new int[1]));
    Sandboxes.revokeGlobalSandbox(SANDBOX);
    repeat(() -> assertEquals(2, lengthAfter(() -> {}, new int[2])));
    assertFault(Reason.INVALID_HANDLE, () -> lengthAfter(() -> Sandboxes.revokeGlobalSandbox(SANDBOX), new int[2]));

    repeat(FastPathTest::count);
    Threads.start(FastPathTest::rebindCount).join();
    repeat(() -> assertEquals(-1, count()));
    Threads.start(FastPathTest::unbind).join();
    assertEquals(REPEATS + 1, count());
  }

  /** A capability sandbox refuses a function that declares more parameters than its method. */
  @Test
  @Tag("process")
  void registersHoldNothingButTheArguments() {
    repeat(() -> assertEquals(0, leftovers((byte) -3, '\uFFFF', 0.5f)));
    repeat(() -> assertEquals(0, leftoversOfNothing()));
  }

  /** An unchanged library has a slice as a shadow copy. */
  @Test
  void aKeptBufferIsUpToDateOnBothSidesAtEveryCall() {
    ByteBuffer slice = ByteBuffer.allocateDirect(64).slice(8, 8);
    keepBuffer(slice);
    repeat(() -> assertEquals(-1, addToBuffer(0)));
    for (byte value = 0; value < REPEATS; value++) {
      slice.put(0, value);
      assertEquals(value, addToBuffer(2));
      assertEquals(value + 2, slice.get(0));
    }
  }

  @Test
  void callsNestInOneThatTookTheFastPath() {
    repeat(FastPathTest::count);
    repeat(() -> lengthAfter(() -> {}, new int[1]));
    Runnable nested = () -> {
      repeat(FastPathTest::count);
      repeat(() -> assertEquals(2, Script.of(s -> s.call("GetArrayLength", new int[2])).run()));
    };
    repeat(() -> assertEquals(3, lengthAfter(nested, new int[3])));
    assertEquals(REPEATS + REPEATS * REPEATS + 1, count());
  }

  @Test
  void aFaultIsReportedAndEndsTheSandbox() {
    count();
    repeat(() -> misbehave(WELL));
    SandboxException fault = assertFault(Reason.NULL_POINTER, () -> misbehave(NULL_WRITE));
    assertTrue(fault.getStackTrace()[0].getMethodName().endsWith("misbehave"), fault.getStackTrace()[0] ::toString);
    assertEquals(1, count());
  }

  @Test
  void anEndlessLoopIsTerminatedOrTimesOut() {
    long before = Sandboxes.statistics(SANDBOX).calls();
    CompletableFuture<Void> loop = Threads.start(() -> assertFault(Reason.TERMINATED, FastPathTest::loopForEver));
    Await.until("the loop has begun", () -> Sandboxes.statistics(SANDBOX).calls() == before + REPEATS + 1);
    Await.until("the loop has ended", () -> {
      Sandboxes.terminate(SANDBOX);
      return loop.isDone();
    });
    loop.join();
    assertEquals("TIMEOUT", Jvm.sandboxed("timeout=200ms").run(FastPathTest.class).success());
  }

  private static void loopForEver() {
    repeat(() -> misbehave(WELL));
    misbehave(ENDLESS_LOOP);
  }

  public static void main(String[] arguments) {
    try {
      loopForEver();
    } catch (SandboxException e) {
      System.out.println(e.reason());
    }
  }

  @Test
  void aLoanThatOutlivesItsCallFollowsItsArray() {
    byte[] array = {7};
    repeat(() -> assertEquals(-1, borrow(null)));
    assertEquals(7, borrow(array));
    repeat(() -> assertEquals(++array[0], borrow(null)));
  }

  @Test
  @Tag("capability")
  void aLoanOutlivesItsCallUntilItIsSwept() {
    repeat(() -> assertEquals(-1, borrow(null)));
    assertEquals(7, borrow(new byte[] {7}));
    repeat(() -> assertEquals(7, borrow(null)));
    dropLoan();
    Await.until("it is swept", () -> Sandboxes.statistics(SANDBOX).buffers() == 0);
  }

  @Test
  @Tag("capability")
  void callsThatMeetAScanWaitForIt() {
    long before = Sandboxes.statistics(SANDBOX).scans();
    weighDown(16 << 20);
    Threads.runAll(Threads.PLATFORM, 2, index -> {
      while (Sandboxes.statistics(SANDBOX).scans() < before + 2) {
        for (int i = 0; i < 1000; i++) {
          assertEquals(i + 10.75, mix((byte) 1, 0.5f, new int[2], i + 0.25, 3, (char) 4));
        }
      }
    });
  }

  @Test
  @Tag("capability")
  void aThreadThatIsShortOfStackIsRefused() {
    repeat(FastPathTest::count);
    assertEquals(Reason.STACK_OVERFLOW, descend());
  }

  private static Reason descend() {
    try {
      count();
    } catch (SandboxException e) {
      return e.reason();
    }
    return descend();
  }
}
