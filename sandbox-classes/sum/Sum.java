package org.cherijni.examples;

import org.cherijni.Sandbox;

/** The smallest sandbox class. */
public final class Sum {
  /** Adds up the first {@code length} values. */
  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "sum") public native int sumArray(int[] values, int length);
}
