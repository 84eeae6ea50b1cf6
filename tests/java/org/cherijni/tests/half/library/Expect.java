package org.cherijni.tests.half.library;

import java.lang.reflect.InvocationTargetException;
import java.util.Objects;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;

/** Assertions for programs that do not have JUnit. */
public final class Expect {
  /** Something that may throw. */
  public interface Action {
    void run() throws Throwable;
  }

  private Expect() {}

  public static void equal(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", but got " + actual);
    }
  }

  public static void refused(Reason reason, Action action) throws Throwable {
    try {
      try {
        action.run();
      } catch (InvocationTargetException wrapped) {
        throw wrapped.getCause();
      }
    } catch (SandboxException fault) {
      if (fault.reason() != reason || !fault.sandbox().equals("pointers")) {
        throw new AssertionError("expected " + reason + ", but got " + fault.reason(), fault);
      }
      return;
    }
    throw new AssertionError("it was not refused");
  }
}
