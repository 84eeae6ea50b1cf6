package org.cherijni.tests.binding;

import org.cherijni.Sandbox;

final class Registered {
  static {
    initIDs("a", 1);
    initIDs("bc", 1);
  }

  private int field = 39;

  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "registered") native int inObject();
  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "registered") native void rebind();
  @Sandbox(SandboxClass = "registered") static native void initIDs(String name, int amount);
  @Sandbox(SandboxClass = "registered") native int readField();
  @Sandbox(SandboxClass = "registered") static native void abort();

  native int unannotated();
}
