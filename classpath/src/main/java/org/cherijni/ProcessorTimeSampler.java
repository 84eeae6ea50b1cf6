package org.cherijni;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Charges each thread's processor time to the domain in which it is found running. Reading a thread's clock is a system
 * call, which would cost ten times as much as the call between domains that it timed.
 */
final class ProcessorTimeSampler implements Runnable {
  private static final long PERIOD = TimeUnit.MILLISECONDS.toNanos(10);
  private static final int REST_OVER_WORK = 100;

  private static int runningDomains; // Guarded by the class, as is the next.
  private static boolean isSampling;

  private final ThreadMXBean clocks = ManagementFactory.getThreadMXBean();
  private Map<Thread, Long> charged = new HashMap<>(); // How far each thread's clock has been accounted for.

  private ProcessorTimeSampler() {}

  static synchronized void addDomain() {
    runningDomains++;
    if (!isSampling) {
      Thread thread = new Thread(null, new ProcessorTimeSampler(), "cheri-jni domains", 0, false);
      thread.setContextClassLoader(null);
      thread.setDaemon(true);
      thread.start();
      isSampling = true;
    }
  }

  static synchronized void removeDomain() {
    runningDomains--;
  }

  private static synchronized boolean shouldGoOn() {
    isSampling = runningDomains > 0;
    return isSampling;
  }

  @Override
  public void run() {
    long last = System.nanoTime();
    while (shouldGoOn()) {
      long now = System.nanoTime();
      long ownTime = clocks.getCurrentThreadCpuTime();
      sample(now - last);
      last = now;
      LockSupport.parkNanos(Math.max(PERIOD, REST_OVER_WORK * (clocks.getCurrentThreadCpuTime() - ownTime)));
    }
  }

  // A thread that waits did its work somewhere else, so its time is kept until it is next found running.
  private void sample(long elapsed) {
    Map<Thread, Long> next = new HashMap<>();
    DomainThread.positions().forEach((thread, domain) -> {
      Long before = charged.get(thread);
      if (thread.getState() != Thread.State.RUNNABLE && before != null) {
        next.put(thread, before);
        return;
      }
      long clock = clocks.getThreadCpuTime(thread.getId());
      next.put(thread, clock);
      if (before != null) {
        domain.chargeProcessorTime(clock < 0 ? elapsed : clock - before); // A virtual thread has no clock.
      }
    });
    charged = next;
  }
}
