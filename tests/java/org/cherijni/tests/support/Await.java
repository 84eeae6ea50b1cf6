package org.cherijni.tests.support;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits for something that another thread does. The limit only keeps a broken test from hanging. */
public final class Await {
  private static final long LIMIT = TimeUnit.MINUTES.toNanos(2);

  private Await() {}

  public static void until(String what, BooleanSupplier condition) {
    long start = System.nanoTime();
    for (long pause = 1; !condition.getAsBoolean(); pause = Math.min(2 * pause, 200)) {
      if (System.nanoTime() - start > LIMIT) {
        throw new AssertionError("gave up waiting until " + what);
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(pause));
    }
  }

  /** The same, with a garbage collection before each look. */
  public static void collectingUntil(String what, BooleanSupplier condition) {
    until(what, () -> {
      System.gc();
      return condition.getAsBoolean();
    });
  }
}
