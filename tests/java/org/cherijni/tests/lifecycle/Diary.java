package org.cherijni.tests.lifecycle;

import org.cherijni.Sandbox;
import org.cherijni.Sandbox.Scope;

/** Leaves an atexit handler, a destructor and an unflushed stream, which all write to one file. */
final class Diary {
  static final String NAME = "diary";

  // What the atexit handler does after it has written.
  static final int PLAIN = 0;
  static final int HANG = 1;
  static final int CRASH = 2;
  static final int CALL_JAVA = 3;

  @Sandbox(SandboxClass = NAME) static native void beginGlobal(String file, int manner, Runnable callback);

  @Sandbox(scope = Scope.Object, SandboxClass = NAME)
  native void beginInObject(String file, int manner, Runnable callback);

  @Sandbox(scope = Scope.Method, SandboxClass = NAME)
  static native void beginInMethod(String file, int manner, Runnable callback);

  @Sandbox(SandboxClass = NAME) static native boolean hasBegun();
  @Sandbox(SandboxClass = NAME) static native void around(Runnable callback);
  @Sandbox(SandboxClass = NAME) static native void abort();
}
