package org.cherijni;

import java.lang.StackWalker.Option;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;

/** Which domain one thread is in, and its moves between domains. */
final class DomainThread {
  // A thread that has ended may hold a domain's classes, so this keeps none.
  private static final Map<Thread, WeakReference<DomainThread>> ALL = Collections.synchronizedMap(new WeakHashMap<>());
  private static final ThreadLocal<DomainThread> CURRENT = ThreadLocal.withInitial(DomainThread::new);
  private static final VarHandle DOMAIN = findDomainField();

  private final Thread thread = Thread.currentThread();
  private final DomainRun home = DomainLoader.runOf(thread.getContextClassLoader());

  // The thread stores this and then looks whether the domain is running, with no fence. Whoever terminates a domain
  // does the opposite, with a fence on every core between the two. So at least one sees the other.
  private DomainRun domain = home;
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
        positions.put(thread, (DomainRun) DOMAIN.getOpaque(known));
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
    // A thread of the JDK's that a domain happened to start goes on to serve others.
    if (!domain.isRunning() && domain == home && !isRunningCodeOf(home)) {
      DOMAIN.setOpaque(this, DomainRun.HOST);
    }
    return domain;
  }

  /** Runs a method in {@code callee}, and gives or throws a copy of its outcome. */
  Object call(DomainRun callee, ClassLoader contextLoader, Method method, Object receiver, Object[] arguments)
      throws Throwable {
    DomainRun caller = domain();
    ClassLoader outerLoader = thread.getContextClassLoader();
    Object result = null;
    Throwable thrown = null;
    DOMAIN.setOpaque(this, callee);
    try {
      setContextLoader(thread, contextLoader);
      if (callee.isRunning() && caller.isRunning()) {
        callee.countCall();
        result = Copier.copy(method.invoke(receiver, arguments), caller);
      }
    } catch (InvocationTargetException e) {
      thrown = Copier.copyThrown(e.getCause(), caller);
    } finally {
      setContextLoader(thread, outerLoader);
      DOMAIN.setOpaque(this, caller);
      if (!callee.isRunning()) {
        clearInterruptOfTermination();
      }
    }
    if (!callee.isRunning() || !caller.isRunning()) {
      throw(callee.isRunning() ? caller : callee).terminated(thrown);
    }
    if (thrown != null) {
      throw thrown;
    }
    return result;
  }

  // A caller does not take the interrupt home.
  private synchronized void interruptIfIn(DomainRun terminated) {
    if (DOMAIN.getOpaque(this) == terminated && !thread.isInterrupted()) {
      wasInterruptedByTermination = home != terminated;
      thread.interrupt();
    }
  }

  private synchronized void clearInterruptOfTermination() {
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

  private static VarHandle findDomainField() {
    try {
      return MethodHandles.lookup().findVarHandle(DomainThread.class, "domain", DomainRun.class);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }
}
