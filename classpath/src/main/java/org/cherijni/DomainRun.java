package org.cherijni;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/** A domain from one start to its termination, after which this holds none of its classes. */
final class DomainRun {
  /** The application, as one side of a call. It is always running. */
  static final DomainRun HOST = new DomainRun();

  private final String name;
  private final DomainAccount account;
  private final SharedClasses shared;
  private final Set<Gate> gates = Collections.newSetFromMap(new WeakHashMap<>()); // Guarded by this.
  private volatile DomainLoader loader;
  private volatile boolean isRunning = true;

  private DomainRun() {
    name = null;
    account = new DomainAccount();
    shared = null;
  }

  DomainRun(String name, DomainAccount account, SharedClasses shared, List<Path> jars, List<Path> libraryDirectories,
      String policy) {
    this.name = name;
    this.account = account;
    this.shared = shared;
    loader = new DomainLoader(name, this, shared, jars, libraryDirectories);
    open(loader, name.getBytes(StandardCharsets.UTF_8), policy.getBytes(StandardCharsets.UTF_8));
    ProcessorTimeSampler.addDomain();
  }

  boolean isRunning() {
    return isRunning;
  }

  /** Null for the application, and once it has been terminated. */
  ClassLoader loader() {
    return loader;
  }

  /** Whether a class from another domain means the same in this one. */
  boolean sees(Class<?> type) {
    return this == HOST ? DomainLoader.runOf(type.getClassLoader()) == HOST : shared.includes(type);
  }

  DomainAccount.Visitor visitor() {
    return account.visitor();
  }

  void chargeProcessorTime(long nanoseconds) {
    account.processorNanoseconds.add(nanoseconds);
  }

  /** Has a capability revoked with the domain. */
  void add(Gate gate) {
    if (this != HOST) {
      synchronized (this) {
        if (!isRunning) {
          throw terminated(null);
        }
        gates.add(gate);
      }
    }
  }

  <T> Capability<T> create(Class<T> type, String className) {
    Gate.Call call = new Gate.Call(visitor(), this, loader, null);
    T made;
    try {
      call.enter();
      made = make(type, className);
    } catch (Throwable thrown) {
      Throwable copy = call.leaveThrowing(thrown);
      throw copy instanceof RevokedException revoked
          ? revoked
          : new DomainException(this + " cannot make a " + className + ": " + copy, copy);
    }
    call.leave();
    return new Capability<>(type, made, this);
  }

  private <T> T make(Class<T> type, String className) throws Throwable {
    Class<?> implementation = Class.forName(className, false, loader);
    if (!type.isAssignableFrom(implementation)) {
      throw new ClassCastException(
          sees(type) ? "it does not implement " + type.getName() : type.getName() + " is not shared with the domain");
    }
    try {
      return type.cast(implementation.getConstructor().newInstance());
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }

  // No lock is held while threads are interrupted, as one may be of a class that overrides `interrupt`.
  void terminate() {
    DomainLoader ending = loader;
    if (!markTerminated()) {
      return;
    }
    try (ending) {
      try {
        endSandboxes(ending);
      } finally {
        ProcessorTimeSampler.removeDomain();
        DomainThread.evictFrom(this, new DomainLoader(name, this, shared, List.of(), List.of()));
      }
    } catch (IOException e) {
      throw new DomainException(this + " has been terminated, but a jar could not be closed", e);
    }
  }

  private synchronized boolean markTerminated() {
    boolean wasRunning = isRunning;
    isRunning = false;
    gates.forEach(Gate::revoke);
    gates.clear();
    return wasRunning;
  }

  // A figure moves from the agent to the account, so `statistics` must not run meanwhile. This also makes the fence
  // that DomainThread relies on.
  private synchronized void endSandboxes(DomainLoader ending) {
    loader = null;
    chargeProcessorTime(end(ending));
  }

  synchronized DomainStatistics statistics() {
    long[] sandboxes = loader != null ? measure(loader) : new long[2];
    return new DomainStatistics(
        account.calls(), Duration.ofNanos(account.processorNanoseconds.sum() + sandboxes[0]), sandboxes[1]);
  }

  RevokedException terminated(Throwable cause) {
    return new RevokedException(this + " has been terminated", cause);
  }

  @Override
  public String toString() {
    return this == HOST ? "the application" : "domain \"" + name + '"';
  }

  /** Gives a class loader sandboxes and a policy of its own. */
  private static native void open(ClassLoader loader, byte[] name, byte[] policy);

  /** Ends its sandboxes for good, and gives the first figure of {@link #measure} as it then was. */
  private static native long end(ClassLoader loader);

  /** The nanoseconds that its sandboxes have run on threads that are not Java's, and the bytes that they use. */
  private static native long[] measure(ClassLoader loader);
}
