package org.cherijni.tests.libc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.cherijni.Sandbox;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("capability")
class OutputTest {
  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "libc_threads") static native void print(int number);

  static class Program {
    public static void main(String[] arguments) {
      print(1);
      System.out.println(" from Java ");
      print(2);
    }
  }

  @Test
  void aDiscardedInstanceLosesNoOutput() {
    assertEquals("[1] from Java \n[2]", Jvm.sandboxed().run(Program.class).success());
  }
}
