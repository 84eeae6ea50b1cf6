package org.cherijni.tests.binding;

import java.util.function.IntSupplier;
import org.cherijni.Sandbox;

/** Defined again by other class loaders. */
public final class Isolated implements IntSupplier {
  @Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "shapes") private static native int count();

  @Override
  public int getAsInt() {
    return count();
  }
}
