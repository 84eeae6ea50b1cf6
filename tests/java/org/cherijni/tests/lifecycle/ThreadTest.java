package org.cherijni.tests.lifecycle;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Faults;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;

class ThreadTest {
  private static final int THREADS = 64;

  @Test
  void manyThreadsAreInsideOneSandboxAtOnce() {
    Sandboxes.resetGlobalSandbox(Tenant.NAME);
    Phaser allInside = new Phaser(THREADS);
    Threads.runAll(Threads.PLATFORM, THREADS, index -> Tenant.countAround(allInside::arriveAndAwaitAdvance));
    assertEquals(THREADS + 1, Tenant.count());
  }

  @Test
  @EnabledForJreRange(min = JRE.JAVA_21)
  void virtualThreadsMayChangeCarriersBetweenCalls() throws ReflectiveOperationException {
    Sandboxes.resetGlobalSandbox(Tenant.NAME);
    Executor virtual = Threads.virtual();
    Threads.runAll(virtual, 1000, index -> {
      assertEquals(index + 1, Tenant.sum(new int[] {index, 1}));
      LockSupport.parkNanos(1000);
      Tenant.countAround(Thread::yield);
    });
    assertEquals(1001, Tenant.count());
  }

  /** In a JVM of its own, with a small heap and the default options. */
  @Test
  void answersAreRightWhileOthersCollectFaultRevokeAndReset() {
    assertEquals("right", Jvm.sandboxed().flags("-XX:+UseG1GC", "-Xmx64m").run(Storm.class).success());
  }

  @Test
  @Tag("capability")
  void racesWithFreeStayInsideTheSandbox() {
    byte[] canary = new byte[1 << 20];
    Threads.runAll(Threads.PLATFORM, 4, index -> {
      for (int round = 0; round < 300; round++) {
        try {
          if (index == 0) {
            Tenant.raceToFree(2000);
          } else {
            Tenant.raceToWrite(2000, 1 << index * 3);
          }
        } catch (SandboxException fault) {
          assertTrue(Set.of(Reason.USE_AFTER_FREE, Reason.OUT_OF_BOUNDS, Reason.TERMINATED).contains(fault.reason()),
              fault::toString);
        }
      }
    });
    assertEquals(-1, Arrays.mismatch(new byte[canary.length], canary));
    assertEquals(3, Tenant.sum(new int[] {1, 2}));
  }

  static final class Storm {
    // What a call may meet when its sandbox is disturbed under it. A wrong sum is not among them.
    private static final Set<Reason> DISTURBED =
        EnumSet.of(Faults.BESIDE_ABORT, Reason.TERMINATED, Reason.INVALID_HANDLE, Reason.USE_AFTER_FREE);
    private static final int ANSWERS = Environment.isCapability() ? 2000 : 100;
    private static final AtomicBoolean DONE = new AtomicBoolean();
    private static final AtomicInteger ANSWERED = new AtomicInteger();
    private static volatile Object garbage;

    public static void main(String[] arguments) {
      List<CompletableFuture<Void>> others =
          List.of(repeat(0, () -> garbage = new byte[100_000]), repeat(0, () -> garbage = new int[100][100]),
              repeat(20, System::gc), repeat(7, () -> assertThrows(SandboxException.class, Tenant::abort)),
              repeat(3, () -> Sandboxes.revokeGlobalSandbox(Tenant.NAME)),
              repeat(5, () -> Sandboxes.resetGlobalSandbox(Tenant.NAME)));
      int[] shared = new Random(0).ints(1024).toArray();
      Threads.runAll(Threads.PLATFORM, THREADS, index -> read(shared));
      Threads.runAll(Threads.PLATFORM, THREADS, index -> read(new Random(index).ints(1024).toArray()));
      DONE.set(true);
      others.forEach(CompletableFuture::join); // An OutOfMemoryError would come out here.
      assertTrue(Tenant.statistics().faults() > 0);
      System.out.println("right");
    }

    private static void read(int[] array) {
      long expected = Arrays.stream(array).asLongStream().sum();
      for (int answers = 0; answers < ANSWERS;) {
        try {
          assertEquals(expected, Tenant.sum(array));
          answers++;
          ANSWERED.incrementAndGet();
        } catch (SandboxException fault) {
          boolean releasedTooLate = fault.reason() == Reason.JNI_MISUSE && fault.getMessage().contains("revoked");
          assertTrue(DISTURBED.contains(fault.reason()) || releasedTooLate, fault::toString);
        }
      }
    }

    private static CompletableFuture<Void> repeat(int pause, Runnable action) {
      long nanoseconds = pause * (Environment.isCapability() ? 1_000_000L : 20_000_000L);
      return Threads.start(() -> {
        do {
          action.run();
          // On a loaded machine a restart outlasts any pause, and no reader would ever get an answer.
          int answered = ANSWERED.get();
          do {
            LockSupport.parkNanos(nanoseconds);
          } while (pause != 0 && ANSWERED.get() == answered && !DONE.get());
        } while (!DONE.get());
      });
    }
  }
}
