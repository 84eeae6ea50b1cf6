package org.cherijni.tests.jni;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Classes for access control to judge. script.c has the names that it knows; `unnamed...` is never one. */
final class Reachable {
  /** What has been run or initialised. */
  static final List<String> EVENTS = Collections.synchronizedList(new ArrayList<>());

  private Reachable() {}

  static class Named {
    static final Object constant = new Object();
    final int field;

    Named() {
      field = EVENTS.size();
      EVENTS.add("constructed");
    }

    static void method() {
      EVENTS.add("method");
    }

    static void unnamedDanger() {
      EVENTS.add("danger");
    }
  }

  static class Stranger {
    static void method() {
      EVENTS.add("stranger");
    }
  }

  static class Acquaintance {
    static void method() {
      EVENTS.add("acquaintance");
    }
  }

  static class Dormant {
    static int field = 1;

    static {
      EVENTS.add("initialised");
    }

    static void method() {}
  }

  static class Lazy {
    static {
      EVENTS.add("lazy");
    }
  }

  /** Named, so a sandbox can make one. Its methods have the JDK's names, which are not in the library. */
  static class Task implements java.util.function.LongSupplier, Iterable<Object> {
    @Override
    public long getAsLong() {
      EVENTS.add("supplied");
      return 0;
    }

    @Override
    public java.util.Iterator<Object> iterator() {
      EVENTS.add("iterated");
      return Collections.emptyIterator();
    }
  }

  /** Named, and so is `run`; but the JDK implements that. */
  static class Worker extends Thread {}

  static class Failure extends Exception {
    private static final long serialVersionUID = 1;

    Failure(String message) {
      super(message);
    }
  }

  static class UnnamedFailure extends Failure {
    private static final long serialVersionUID = 1;

    UnnamedFailure(String message) {
      super(message);
    }
  }

  enum Color { RED }

  record Point(int field) {}
}
