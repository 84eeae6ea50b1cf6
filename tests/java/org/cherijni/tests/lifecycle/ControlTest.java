package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.BESIDE_ABORT;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.cherijni.SandboxException.Reason;
import org.cherijni.SandboxStatistics;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Reset, revoke, terminate and statistics. */
class ControlTest {
  @BeforeEach
  void reset() {
    Sandboxes.resetGlobalSandbox(Tenant.NAME);
  }

  @Test
  void resetLosesStateAndLeavesObjectSandboxes() {
    Tenant object = new Tenant();
    object.countInObject();
    Tenant.count();
    reset();
    assertEquals(1, Tenant.count());
    assertEquals(2, object.countInObject());
    Sandboxes.close(object);
  }

  @Test
  void resetLetsACallInProgressFinishWithItsOldState() {
    Tenant.count();
    assertEquals(2, Tenant.countAround(() -> {
      reset();
      assertEquals(1, Tenant.count());
    }));
    assertEquals(2, Tenant.count());
  }

  @Test
  void whatJavaKeptFromBeforeAResetNamesNothing() {
    long pointer = Tenant.allocate(64, (byte) 1);
    long reference = Tenant.referenceAsLong("old");
    reset();
    for (int count = 0; count < 10; count++) {
      Tenant.allocate(64, (byte) 2);
    }
    assertFault(Reason.USE_AFTER_FREE, () -> Tenant.byteAt(pointer));
    Tenant.referenceAsLong("new");
    assertFault(Reason.INVALID_HANDLE, () -> Tenant.referenceFromLong(reference));
  }

  @Test
  void revokeKeepsCStateAndEndsReferences() {
    Object object = new Object();
    Tenant.keepReference(object);
    assertSame(object, Tenant.keptReference());
    Tenant.count();
    WeakReference<Object> weak = new WeakReference<>(object);
    object = null;
    Sandboxes.revokeGlobalSandbox(Tenant.NAME);
    assertEquals(2, Tenant.count());
    Await.collectingUntil("the object is collected", () -> weak.refersTo(null));
    assertFault(Reason.INVALID_HANDLE, Tenant::keptReference);
  }

  @Test
  void revokeReachesACallThatOutlivedAReset() {
    Tenant.keepReference("kept");
    assertEquals("kept", Tenant.keptReferenceAfter(this::reset));
    Tenant.keepReference("kept");
    assertFault(Reason.INVALID_HANDLE, () -> Tenant.keptReferenceAfter(() -> {
      reset();
      Sandboxes.revokeGlobalSandbox(Tenant.NAME);
    }));
  }

  @Test
  @Tag("capability")
  void revokeEndsLoans() {
    for (Runnable lend : List.<Runnable>of(()
                                               -> Tenant.keepElements(new byte[] {7}),
             () -> Tenant.keepBuffer(ByteBuffer.allocateDirect(1).put(0, (byte) 7)))) {
      lend.run();
      assertEquals(7, Tenant.keptByte());
      Sandboxes.revokeGlobalSandbox(Tenant.NAME);
      assertEquals(0, Tenant.statistics().buffers());
      assertFault(Reason.USE_AFTER_FREE, Tenant::keptByte);
    }
  }

  @Test
  @Tag("capability")
  void releaseAndDeletionTakeEffectAtOnce() {
    byte[] array = {7};
    Tenant.keepElements(array);
    Tenant.releaseKeptElements(array);
    assertFault(Reason.USE_AFTER_FREE, Tenant::keptByte);
    Tenant.keepReference(array);
    Tenant.deleteKeptReference();
    assertFault(Reason.INVALID_HANDLE, Tenant::keptReference);
  }

  @Test
  void terminateEndsEndlessLoopsInEveryScope() throws InterruptedException {
    Tenant idle = new Tenant();
    idle.countInObject();
    Tenant.count();
    Tenant busy = new Tenant();
    CountDownLatch started = new CountDownLatch(4);
    List<CompletableFuture<Void>> calls = List.of(terminated(() -> Tenant.spin(started::countDown, null)),
        terminated(() -> Tenant.spin(started::countDown, null)),
        terminated(() -> busy.spinInObject(started::countDown)),
        terminated(() -> Tenant.spinInMethod(started::countDown)));
    started.await();
    Sandboxes.terminate(Tenant.NAME);
    calls.forEach(CompletableFuture::join);
    assertEquals(1, Tenant.count());
    assertEquals(1, busy.countInObject());
    assertEquals(2, idle.countInObject());
    Sandboxes.close(idle);
    Sandboxes.close(busy);
  }

  @Test
  @Tag("capability")
  void terminateEndsALoopThatHoldsAnArray() {
    int[] held = new int[1];
    // Made beforehand: on some collectors nothing can be collected while the array is held.
    Runnable terminate = () -> Sandboxes.terminate(Tenant.NAME);
    System.gc();
    CompletableFuture<Void> call = terminated(() -> Tenant.spin(null, held));
    Await.until("C writes to the array in place", () -> held[0] == 1);
    terminate.run();
    call.join();
    WeakReference<Object> garbage = new WeakReference<>(new Object());
    Await.collectingUntil("the collector runs again", () -> garbage.refersTo(null));
  }

  @Test
  void faultEndsOtherThreadsCallsAndDoesNotWaitForOneInJava() throws InterruptedException {
    CountDownLatch started = new CountDownLatch(2);
    CompletableFuture<Void> resume = new CompletableFuture<>();
    CompletableFuture<Void> spinning = failing(BESIDE_ABORT, () -> Tenant.spin(started::countDown, null));
    CompletableFuture<Void> inJava = failing(BESIDE_ABORT, () -> Tenant.countAround(() -> {
      started.countDown();
      resume.join();
    }));
    started.await();
    assertFault(Reason.ABORT, Tenant::abort);
    spinning.join();
    assertEquals(1, Tenant.count());
    resume.complete(null);
    inJava.join();
    assertEquals(2, Tenant.count());
  }

  private static CompletableFuture<Void> terminated(Runnable call) {
    return failing(Reason.TERMINATED, call);
  }

  private static CompletableFuture<Void> failing(Reason reason, Runnable call) {
    return Threads.start(() -> assertFault(reason, call::run));
  }

  @Test
  void statisticsCountWhatHappens() {
    Await.collectingUntil("nothing is left of other tests", () -> Tenant.statistics().instances() == 0);
    SandboxStatistics before = Tenant.statistics();
    Threads.runAll(Threads.PLATFORM, 4, index -> Tenant.count());
    Tenant.keepReference("held");
    Tenant.keepElements(new byte[1]);
    Tenant.allocate(8 << 20, (byte) 1);
    SandboxStatistics holding = Tenant.statistics();
    assertEquals(List.of(7L, 1L, 1L, 1L),
        List.of(holding.calls() - before.calls(), holding.instances(), holding.references(), holding.buffers()));
    assertTrue(holding.memory() >= 8 << 20, holding::toString);

    assertFault(Reason.ABORT, Tenant::abort);
    Tenant.count();
    reset();
    SandboxStatistics after = Tenant.statistics();
    assertEquals(List.of(1L, 2L), List.of(after.faults() - before.faults(), after.resets() - before.resets()));
    assertEquals(
        List.of(0L, 0L, 0L, 0L), List.of(after.instances(), after.memory(), after.references(), after.buffers()));
  }

  @Test
  void misspeltNameIsAnError() {
    String message = assertThrows(IllegalArgumentException.class, () -> Sandboxes.terminate("tenent")).getMessage();
    assertTrue(message.startsWith("no sandbox is named \"tenent\""), message);
  }
}
