package org.cherijni;

import java.lang.StackWalker.Option;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** Which domain one thread is in, and its moves between domains. */
final class DomainThread {
  // A thread that has ended may hold a domain's classes, so this keeps none.
  private static final Map<Thread, WeakReference<DomainThread>> ALL = Collections.synchronizedMap(new WeakHashMap<>());
  private static final ThreadLocal<DomainThread> CURRENT = ThreadLocal.withInitial(DomainThread::new);

  private final Thread thread = Thread.currentThread();
  private final DomainRun home = DomainLoader.runOf(thread.getContextClassLoader());

  // Where it is, and where it was before. Going back and forth then stores no reference, for which G1 would fence.
  private final DomainRun[] places = {home, home};
  // The thread stores this and then looks whether the domain is running, with no fence. Whoever terminates a domain
  // does the opposite, with a fence on every core between the two. So at least one sees the other.
  private final AtomicInteger place = new AtomicInteger();
  private boolean wasInterruptedByTermination; // Guarded by this.

  private DomainThread() {
    ALL.put(thread, new WeakReference<>(this));
  }

  static DomainThread current() {
    return CURRENT.get();
  }

  /** Where each live thread is. One that has made no call is in the domain whose code started it, if any. */
  static Map<Thread, DomainRun> positions() {
    Map<Thread, DomainRun> positions = new HashMap<>();
    for (Thread thread : platformThreads()) {
      positions.put(thread, DomainLoader.runOf(thread.getContextClassLoader()));
    }
    ALL.forEach((thread, reference) -> {
      DomainThread known = reference.get();
      if (known != null && thread.isAlive()) {
        positions.put(thread, known.position());
      }
    });
    return positions;
  }

  /**
   * Wakes the threads that are in a terminated domain. Those that it started get {@code empty} as their context loader,
   * since some are the JDK's, and would keep its classes for ever.
   */
  static void evictFrom(DomainRun terminated, DomainLoader empty) {
    positions().forEach((thread, position) -> {
      WeakReference<DomainThread> reference = ALL.get(thread);
      DomainThread known = reference == null ? null : reference.get();
      if (position == terminated && known != null) {
        known.interruptIfIn(terminated);
      } else if (position == terminated) {
        thread.interrupt();
      }
      if (known == null ? position == terminated : known.home == terminated) {
        setContextLoader(thread, empty);
      }
    });
  }

  DomainRun domain() {
    DomainRun domain = position();
    // A thread of the JDK's that a domain happened to start goes on to serve others.
    if (!domain.isRunning() && domain == home && !isRunningCodeOf(home)) {
      setPosition(DomainRun.HOST);
      return DomainRun.HOST;
    }
    return domain;
  }

  void moveTo(DomainRun next, ClassLoader contextLoader) {
    setPosition(next);
    setContextLoader(thread, contextLoader);
  }

  private DomainRun position() {
    return places[place.getAcquire()];
  }

  private void setPosition(DomainRun next) {
    int other = 1 - place.getPlain();
    if (places[other] != next) {
      places[other] = next;
    }
    place.setRelease(other);
  }

  // A caller does not take the interrupt home.
  private synchronized void interruptIfIn(DomainRun terminated) {
    if (position() == terminated && !thread.isInterrupted()) {
      wasInterruptedByTermination = home != terminated;
      thread.interrupt();
    }
  }

  synchronized void clearInterruptOfTermination() {
    if (wasInterruptedByTermination) {
      wasInterruptedByTermination = false;
      Thread.interrupted();
    }
  }

  private static void setContextLoader(Thread thread, ClassLoader loader) {
    try {
      thread.setContextClassLoader(loader);
    } catch (SecurityException refused) {
      // The JDK's cleaner threads keep theirs, as does a caller that a security manager restricts.
    }
  }

  private static boolean isRunningCodeOf(DomainRun run) {
    return StackWalker.getInstance(Set.of(Option.RETAIN_CLASS_REFERENCE, Option.SHOW_HIDDEN_FRAMES))
        .walk(
            frames -> frames.anyMatch(frame -> DomainLoader.runOf(frame.getDeclaringClass().getClassLoader()) == run));
  }

  // Thread.getAllStackTraces would stop the world.
  private static Thread[] platformThreads() {
    ThreadGroup root = Thread.currentThread().getThreadGroup();
    while (root.getParent() != null) {
      root = root.getParent();
    }
    Thread[] threads = new Thread[2 * root.activeCount() + 16];
    return Arrays.copyOf(threads, root.enumerate(threads));
  }
}
