package org.cherijni.examples;

import org.cherijni.Sandbox;
import org.cherijni.SandboxException;

/** The smallest sandbox class. */
public final class Sum {
  /** Adds up the first {@code length} values. */
  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "sum") public native int sumArray(int[] values, int length);

  /** Shows an overrun being caught. */
  public static void main(String[] arguments) {
    int[] values = {1, 2, 3, 4};
    Sum sum = new Sum();
    System.out.println("Asking C to add up 5 elements of an int[4]:");
    try {
      System.out.println("It was not caught, and gave " + sum.sumArray(values, 5) + ".");
    } catch (SandboxException caught) {
      caught.printStackTrace(System.out);
    }
    System.out.println("The program carries on. 4 elements add up to " + sum.sumArray(values, 4) + ".");
  }
}
