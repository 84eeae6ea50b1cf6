package com.example;

import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.Sandboxes;

/** Calls C rightly and wrongly, and controls its sandbox. */
public final class Checksum {
  private Checksum() {}

  @Sandbox(SandboxClass = "checksum") static native int of(byte[] data, int length);

  public static void main(String[] arguments) {
    byte[] data = {1, 2, 3};
    try {
      of(data, 4);
    } catch (SandboxException e) {
      System.out.println("caught " + e.reason());
    }
    Sandboxes.resetGlobalSandbox("checksum");
    System.out.println("checksum " + of(data, 3) + " after " + Sandboxes.statistics("checksum").faults() + " fault");
  }
}
