package org.cherijni.tests.faults;

import java.nio.ByteBuffer;
import org.cherijni.Sandbox;

final class Faulty {
  private Faulty() {}

  @Sandbox(SandboxClass = "faulty") static native int count();
  @Sandbox(SandboxClass = "faulty") static native int readArray(int[] array, int index);
  @Sandbox(SandboxClass = "faulty") static native void writeArray(byte[] array, int index);
  @Sandbox(SandboxClass = "faulty") static native void writeHeap(int size, int index);
  @Sandbox(SandboxClass = "faulty") static native int writeGlobal(int index);
  @Sandbox(SandboxClass = "faulty") static native int writeLocal(int index);
  @Sandbox(SandboxClass = "faulty") static native int readAt(long address);
  @Sandbox(SandboxClass = "faulty") static native int useAfterFree();
  @Sandbox(SandboxClass = "faulty") static native void doubleFree();
  @Sandbox(SandboxClass = "faulty") static native int callThrough(int which);
  @Sandbox(SandboxClass = "faulty") static native int recurse(int depth);
  @Sandbox(SandboxClass = "faulty") static native int divide(int dividend, int divisor);
  @Sandbox(SandboxClass = "faulty") static native void abort();
  @Sandbox(SandboxClass = "faulty") static native void exit(int status);
  @Sandbox(SandboxClass = "faulty") static native void borrowThenAbort(Object monitor, byte[] array, ByteBuffer buffer);
  @Sandbox(SandboxClass = "faulty") static native int callBack(Runnable callback);
  @Sandbox(SandboxClass = "faulty") static native void callBackThenAbort(Runnable callback);
}
