package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.atomic.AtomicReference;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.support.Await;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Threads that a library starts itself. */
@Tag("process")
class OwnThreadTest {
  private static final int WELL = 0;
  private static final int UNATTACHED = 1;
  private static final int WITH_CALLERS_LOCAL = 2;
  private static final int WITHOUT_DETACHING = 3;
  private static final int THROWING = 4;

  private final AtomicReference<Thread> ranOn = new AtomicReference<>();
  private final Runnable task = () -> ranOn.set(Thread.currentThread());

  @Sandbox(SandboxClass = "own_threads") private static native int[] runOnOwnThread(Runnable task, int behaviour);

  @Test
  void aThreadAttachesAsADaemonAndFindsTheLibrarysClasses() {
    int detached = -2;
    assertArrayEquals(new int[] {detached, 0, 1, 0}, runOnOwnThread(task, WELL));
    assertEquals("library thread", ranOn.get().getName());
    assertTrue(ranOn.get().isDaemon());
    assertFalse(ranOn.get().isAlive());
  }

  @Test
  void aThreadMustAttachAndUseItsOwnReferences() {
    assertFault(Reason.TERMINATED, "not attached", () -> runOnOwnThread(task, UNATTACHED));
    assertFault(Reason.TERMINATED, "never this thread's", () -> runOnOwnThread(task, WITH_CALLERS_LOCAL));
    assertNull(ranOn.get());
    assertEquals(1, runOnOwnThread(task, WELL)[2]);
  }

  @Test
  void anExceptionLeftPendingNeverReachesTheHandlerOfUncaughtOnes() {
    AtomicReference<Throwable> handled = new AtomicReference<>();
    Runnable watch = () -> Thread.currentThread().setUncaughtExceptionHandler((thread, thrown) -> handled.set(thrown));
    assertEquals(0, runOnOwnThread(watch, THROWING)[3]);
    assertNull(handled.get());
  }

  @Test
  void aThreadThatJustEndsIsDetachedAndLosesItsMonitors() {
    runOnOwnThread(task, WITHOUT_DETACHING);
    Await.until("the thread is detached", () -> !ranOn.get().isAlive());
    synchronized (task) {
      assertTrue(Thread.holdsLock(task));
    }
  }
}
