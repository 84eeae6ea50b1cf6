package org.cherijni.tests.faults;

import org.cherijni.Sandbox;

final class Bystander {
  private Bystander() {}

  @Sandbox(SandboxClass = "bystander") static native int count();
  @Sandbox(SandboxClass = "bystander") static native int callBack(Runnable callback, int[] array);
}
