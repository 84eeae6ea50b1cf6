package org.cherijni.tests.binding;

import org.cherijni.Sandbox;
import org.junit.jupiter.api.DisplayName;

final class Shapes {
  @Sandbox(SandboxClass = "shapes") static native boolean echo(boolean value);
  @Sandbox(SandboxClass = "shapes") static native byte echo(byte value);
  @Sandbox(SandboxClass = "shapes") static native char echo(char value);
  @Sandbox(SandboxClass = "shapes") static native short echo(short value);
  @Sandbox(SandboxClass = "shapes") static native int echo(int value);
  @Sandbox(SandboxClass = "shapes") static native long echo(long value);
  @Sandbox(SandboxClass = "shapes") static native float echo(float value);
  @Sandbox(SandboxClass = "shapes") static native double echo(double value);
  @Sandbox(SandboxClass = "shapes") static native String echo(String value);
  @Sandbox(SandboxClass = "shapes") static native int[][] echo(int[][] value);

  @Sandbox(SandboxClass = "shapes") native Object receiver();
  @Sandbox(SandboxClass = "shapes") static native Object staticReceiver();
  @Sandbox(SandboxClass = "shapes") synchronized native void whileLocked(Runnable callback);
  @Sandbox(SandboxClass = "shapes") static synchronized native void whileClassLocked(Runnable callback);
  @DisplayName("another annotation, to be skipped")
  @Sandbox(SandboxClass = "shapes")
  static native int under_score$andé中();
  @Sandbox(SandboxClass = "shapes") static native int wrongSignature(int value);

  @Sandbox(SandboxClass = "shapes")
  static native String crowd(byte a, float b, short c, double d, char e, float f, int g, double h, long i, float j,
      boolean k, double l, String m, float n, byte o, double p, String q, float r, short s, double t);
}
