package org.cherijni.tests.binding;

import org.cherijni.Sandbox;
import org.cherijni.tests.support.Environment;

/** Annotated methods beside an ordinary library that has functions for them. */
final class Rivalry {
  static {
    System.load(Environment.plainLibrary("rival").toString());
  }

  private Rivalry() {}

  @Sandbox(SandboxClass = "shapes") static native int annotated();
  @Sandbox(SandboxClass = "nowhere") static native int annotatedButMissing();

  static native int unannotated();
  static native void registerOwn();
  static native void unregisterAll();
}
