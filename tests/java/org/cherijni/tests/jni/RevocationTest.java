package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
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
import org.junit.jupiter.params.provider.ValueSource;

/** Revoking, and sweeping what a sandbox has leaked. */
class RevocationTest {
  @BeforeEach
  void startAfresh() {
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
  }

  private static void revoke() {
    Sandboxes.revokeGlobalSandbox(Script.SANDBOX);
  }

  /** Gives the sandbox the only way to an object. */
  private static WeakReference<Object> lend(String function, Supplier<Object> maker) {
    Object[] holder = {maker.get()};
    WeakReference<Object> watch = new WeakReference<>(holder[0]);
    Script.of(s -> s.call(function, s.call("GetObjectArrayElement", s.reference(holder), 0), null)).run();
    holder[0] = null;
    return watch;
  }

  @Test
  void revokingEndsReferencesAndKeepsStateAndIds() {
    WeakReference<Object> watch = lend("NewGlobalRef", Fixture::new);
    Script script = new Script();
    Value global = script.call("NewGlobalRef", new Fixture());
    Value field = script.field(Fixture.class, "iField", "I");
    script.run();
    revoke();
    assertEquals(7, Script.of(s -> s.call("GetIntField", new Fixture(7, 0), field)).run());
    Await.collectingUntil("the object is collected", () -> watch.get() == null);
    assertRefused(Reason.INVALID_HANDLE, "deleted or revoked", s -> s.call("GetIntField", global, field));
  }

  @Test
  void revokingFromACallbackEndsThatCallsReferences() {
    Fixture fixture = new Fixture(7, 0);
    assertRefused(Reason.INVALID_HANDLE, "local reference has ended", s -> {
      Value field = s.field(Fixture.class, "iField", "I");
      s.callBack(RevocationTest::revoke);
      s.call("SetIntField", fixture, field, 8);
    });
    assertEquals(7, fixture.iField);
  }

  @ParameterizedTest
  @Tag("capability")
  @ValueSource(strings = {"GetByteArrayElements", "GetPrimitiveArrayCritical", "GetDirectBufferAddress"})
  void revokingEndsLoansAtOnce(String function) {
    ByteBuffer buffer = function.contains("Direct") ? ByteBuffer.allocateDirect(1) : ByteBuffer.allocate(1);
    Object lent = buffer.isDirect() ? buffer : buffer.array();
    assertRefused(Reason.USE_AFTER_FREE, "", s -> {
      Value pointer = s.call(function, lent, null);
      s.callBack(RevocationTest::revoke);
      s.call("store", pointer, 1);
    });
    long kept = Script.of(s -> s.call(function, lent, null)).run();
    revoke();
    assertRefused(Reason.USE_AFTER_FREE, "", s -> s.call("store", kept, 1));
    assertEquals(0, buffer.get(0));
  }

  @Test
  @Tag("capability")
  void noLoopGoesOnUsingAnArrayInPlace() {
    System.gc();
    byte[] array = new byte[1];
    CompletableFuture<Void> loop = Threads.start(
        ()
            -> assertThrows(SandboxException.class,
                Script.of(s -> s.call("storeForEver", s.call("GetPrimitiveArrayCritical", array, null), 1))::run));
    // Nothing here may need a collection, which the loop would block on some JVMs.
    while (array[0] == 0) {
      Thread.yield();
    }
    revoke();
    array[0] = 0;
    loop.join();
    assertEquals(0, array[0]);
  }

  @Test
  void revokingRacesSafelyWithUse() {
    Script.forget(); // Its static initialiser calls the sandbox, which must not be revoked under it.
    AtomicBoolean done = new AtomicBoolean();
    CompletableFuture<Void> revoker = Threads.start(() -> {
      while (!done.get()) {
        revoke();
        java.util.concurrent.locks.LockSupport.parkNanos(200_000);
      }
    });
    Set<Reason> expected = Set.of(Reason.INVALID_HANDLE, Reason.JNI_MISUSE, Reason.USE_AFTER_FREE, Reason.TERMINATED);
    try {
      Threads.runAll(Threads.PLATFORM, 4, index -> {
        // One script for all rounds: a hundred would go round the registers, and overwrite each other's.
        Script script = new Script();
        Value global = script.call("NewGlobalRef", new int[index]);
        for (int step = 0; step < 10; step++) {
          script.call("ReleaseIntArrayElements", global, script.call("GetIntArrayElements", global, null), 0);
        }
        script.call("GetArrayLength", global);
        for (int round = 0; round < 25; round++) {
          try {
            assertEquals(index, script.run());
          } catch (SandboxException e) {
            assertTrue(expected.contains(e.reason()), e::getMessage);
          }
        }
      });
    } finally {
      done.set(true);
      revoker.join();
    }
    revoke();
    Await.until("nothing is held", () -> Sandboxes.statistics(Script.SANDBOX).references() == 0);
  }

  /** Section 7.3 of the paper: arrays that are never released. */
  @ParameterizedTest
  @Tag("capability")
  @ValueSource(strings = {"GetByteArrayElements", "GetPrimitiveArrayCritical", "GetDirectBufferAddress"})
  void aLoanLastsAsLongAsTheSandboxPointsToIt(String function) {
    WeakReference<Object> watch =
        lend(function, () -> function.contains("Direct") ? ByteBuffer.allocateDirect(8) : new byte[8]);
    long swept = Sandboxes.statistics(Script.SANDBOX).leakedBuffers();
    Script leak = new Script();
    Value unwanted = leak.call("GetStringUTFChars", leak.reference("shows when a scan has run"), null);
    leak.run();
    unwanted.clear();
    Await.collectingUntil("a scan has run", () -> Sandboxes.statistics(Script.SANDBOX).leakedBuffers() > swept);
    assertEquals(1, Sandboxes.statistics(Script.SANDBOX).buffers());
    assertTrue(watch.get() != null || !function.contains("Direct"));

    Script.forget();
    Await.collectingUntil(
        "it is let go", () -> watch.get() == null && Sandboxes.statistics(Script.SANDBOX).buffers() == 0);
  }

  @Test
  @Tag("process")
  void aSandboxThatCannotBeScannedDoesNotKeepBuffers() {
    WeakReference<Object> watch = lend("GetDirectBufferAddress", () -> ByteBuffer.allocateDirect(8));
    Await.collectingUntil("the buffer is collected", () -> watch.get() == null);
  }
}
