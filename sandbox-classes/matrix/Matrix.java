package org.cherijni.examples;

import org.cherijni.Sandbox;

/** Matrix multiplication, which shows what a call costs next to the work that it does. */
public final class Matrix {
  private Matrix() {}

  /** Multiplies square matrices that are stored by rows. */
  @Sandbox(SandboxClass = "matrix")
  public static native void multiply(int[] left, int[] right, int[] product, int side);
}
