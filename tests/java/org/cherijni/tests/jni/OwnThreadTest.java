package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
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
  private static final int AS_DAEMON = 5;
  private static final int OLD_VERSION = 6;
  private static final int FOR_EVER = 7;

  private final AtomicReference<Thread> ranOn = new AtomicReference<>();
  private final Runnable task = () -> ranOn.set(Thread.currentThread());
  private final AtomicReference<Throwable> handled = new AtomicReference<>();
  private final Runnable watch = () -> {
    task.run();
    Thread.currentThread().setUncaughtExceptionHandler((thread, thrown) -> handled.set(thrown));
  };

  /** The thread enters the task's monitor, and never exits it. */
  @Sandbox(SandboxClass = "own_threads")
  private static native int[] runOnOwnThread(Runnable task, int behaviour, Object group);

  @Sandbox(SandboxClass = "own_threads") private static native void leaveThreadRunning(Runnable task);

  @Sandbox(SandboxClass = "own_threads") private static native void writeWithoutReleasing(int[] array);

  private static int[] runOnOwnThread(Runnable task, int behaviour) {
    return runOnOwnThread(task, behaviour, null);
  }

  private void awaitDetachedAndUnlocked(Object lock) {
    Await.until("the thread is detached", () -> !ranOn.get().isAlive());
    synchronized (lock) {
      assertTrue(Thread.holdsLock(lock));
    }
  }

  @Test
  void aThreadAttachesAsItAsksAndFindsTheLibrarysClasses() {
    int detached = -2;
    assertArrayEquals(new int[] {detached, 0, 1, 0}, runOnOwnThread(task, WELL));
    assertEquals("library thread", ranOn.get().getName());
    assertFalse(ranOn.get().isDaemon());
    assertFalse(ranOn.get().isAlive());
    runOnOwnThread(task, AS_DAEMON);
    assertTrue(ranOn.get().isDaemon());
  }

  @Test
  void aThreadJoinsTheGroupThatItNames() {
    ThreadGroup group = new ThreadGroup("library");
    AtomicReference<ThreadGroup> joined = new AtomicReference<>();
    runOnOwnThread(() -> {
      task.run();
      joined.set(Thread.currentThread().getThreadGroup());
    }, WELL, group);
    assertSame(group, joined.get());
    assertEquals("library thread", ranOn.get().getName());
    assertFalse(ranOn.get().isDaemon());

    assertFault(Reason.TERMINATED, "expected java.lang.ThreadGroup", () -> runOnOwnThread(task, WELL, "no group"));
    assertEquals(0, runOnOwnThread(task, OLD_VERSION, "ignored")[1]);
    assertTrue(ranOn.get().getName().startsWith("Thread-"));
  }

  @Test
  void aThreadMustAttachAndUseItsOwnReferences() {
    assertFault(Reason.TERMINATED, "not attached", () -> runOnOwnThread(task, UNATTACHED));
    assertFault(Reason.TERMINATED, "never this thread's", () -> runOnOwnThread(task, WITH_CALLERS_LOCAL));
    assertNull(ranOn.get());
    assertEquals(1, runOnOwnThread(task, WELL)[2]);
  }

  @Test
  void anExceptionPendingAtDetachGoesToTheHandlerOfUncaughtOnes() {
    assertEquals(0, runOnOwnThread(watch, THROWING)[3]);
    assertEquals("left pending", handled.get().getMessage());
  }

  @Test
  void aThreadThatJustEndsIsDetachedAndLosesItsMonitors() {
    runOnOwnThread(watch, WITHOUT_DETACHING);
    awaitDetachedAndUnlocked(watch);
    assertNull(handled.get());
  }

  @Test
  void writesInACriticalSectionThatIsOpenAtDetachReachJava() {
    int[] array = new int[1];
    writeWithoutReleasing(array);
    assertEquals(5, array[0]);
  }

  @Test
  void systemExitNeitherWaitsForAThreadNorComplainsOfIt() {
    assertEquals(new Jvm.Outcome(7, "ended ", ""), Jvm.sandboxed().run(Lingering.class, "exit"));
  }

  @Test
  void noThreadKeepsTheJvmAliveAfterAResetOrAFault() {
    assertEquals("ended", Jvm.sandboxed().run(Lingering.class, "reset", "fault").success());
  }

  static final class Lingering {
    public static void main(String[] endings) {
      for (String ending : endings) {
        CompletableFuture<Void> attached = new CompletableFuture<>();
        leaveThreadRunning(() -> attached.complete(null));
        attached.join();
        switch (ending) {
          case "exit" -> System.exit(7);
          case "reset" -> Sandboxes.resetGlobalSandbox("own_threads");
          default -> assertFault(Reason.TERMINATED, () -> runOnOwnThread(() -> {}, UNATTACHED));
        }
      }
    }
  }

  @Test
  void aTerminatedSandboxsThreadIsDetached() {
    CompletableFuture<Void> call =
        Threads.start(() -> assertFault(Reason.TERMINATED, () -> runOnOwnThread(task, FOR_EVER)));
    Await.until("the thread has run", () -> ranOn.get() != null);
    Sandboxes.terminate("own_threads");
    call.join();
    awaitDetachedAndUnlocked(task);
  }
}
