package org.cherijni;

import org.cherijni.DomainAccount.Visitor;

/** What stands behind a capability. Once revoked it holds nothing of its domain's, so callers may keep it for ever. */
final class Gate {
  private final Class<?> type;
  private final DomainRun owner;
  private volatile Object target;
  private volatile ClassLoader contextLoader;

  Gate(Class<?> type, Object target, DomainRun owner) {
    this.type = type;
    this.owner = owner;
    this.target = target;
    contextLoader = owner == DomainRun.HOST ? target.getClass().getClassLoader() : owner.loader();
  }

  void revoke() {
    target = null;
    contextLoader = null;
  }

  boolean isRevoked() {
    return target == null;
  }

  private Object requireTarget() {
    Object receiver = target;
    if (receiver == null) {
      throw owner.isRunning() ? new RevokedException(owner + " has revoked this " + type.getName(), null)
                              : owner.terminated(null);
    }
    return receiver;
  }

  @Override
  public String toString() {
    return type.getName() + " of " + owner;
  }

  /**
   * One call from a domain to another. It is public to the JVM, for the {@link Stubs stubs}, which have class loaders
   * of their own. After {@link #enter}, whether or not that throws, comes exactly one of the three ways to leave.
   */
  public static final class Call {
    private final ClassLoader outerLoader = Thread.currentThread().getContextClassLoader();
    private final Visitor visitor;
    private final DomainRun caller;
    private final DomainRun callee;
    private final ClassLoader innerLoader;
    private final Object receiver;

    Call(Visitor visitor, DomainRun callee, ClassLoader innerLoader, Object receiver) {
      this.visitor = visitor;
      caller = visitor.thread().domain();
      this.callee = callee;
      this.innerLoader = innerLoader;
      this.receiver = receiver;
    }

    /** Apart from {@link #begin}, which would else be too large to inline. The call is then never allocated. */
    public static Visitor visitor(Gate gate) {
      return gate.owner.visitor();
    }

    /** Throws RevokedException if it is too late. */
    public static Call begin(Gate gate, Visitor visitor) {
      return new Call(visitor, gate.owner, gate.contextLoader, gate.requireTarget());
    }

    /** Gives the callee's copy of an argument. */
    public Object pass(Object argument) {
      return Copier.copy(argument, callee);
    }

    /** Moves the thread into the callee's domain, and gives the object to call. */
    public Object enter() {
      visitor.thread().moveTo(callee, innerLoader);
      requireBothRunning(null);
      visitor.countCall();
      return receiver;
    }

    /** Ends a call that gave no object. */
    public void leave() {
      moveBack(null);
    }

    /** Ends a call, and gives the caller's copy of its result. */
    public Object leaveWith(Object result) {
      try {
        return Copier.copy(result, caller);
      } finally {
        moveBack(null);
      }
    }

    /** Ends a call, and gives the caller's copy of what it threw. */
    public Throwable leaveThrowing(Throwable thrown) {
      Throwable copy = null;
      try {
        copy = Copier.copyThrown(thrown, caller);
        return copy;
      } finally {
        moveBack(copy instanceof RevokedException ? copy.getCause() : copy);
      }
    }

    private void moveBack(Throwable cause) {
      visitor.thread().moveTo(caller, outerLoader);
      if (!callee.isRunning()) {
        visitor.thread().clearInterruptOfTermination();
      }
      requireBothRunning(cause);
    }

    private void requireBothRunning(Throwable cause) {
      if (!callee.isRunning() || !caller.isRunning()) {
        throw(callee.isRunning() ? caller : callee).terminated(cause);
      }
    }
  }
}
