package org.cherijni.tests.lifecycle;

import java.nio.ByteBuffer;
import org.cherijni.Sandbox;
import org.cherijni.Sandbox.Scope;
import org.cherijni.SandboxStatistics;
import org.cherijni.Sandboxes;

final class Tenant {
  static final String NAME = "tenant";

  static SandboxStatistics statistics() {
    return Sandboxes.statistics(NAME);
  }

  @Sandbox(SandboxClass = NAME) static native int count();
  @Sandbox(scope = Scope.Object, SandboxClass = NAME) native int countInObject();
  @Sandbox(SandboxClass = NAME) static native int countAround(Runnable callback);
  @Sandbox(SandboxClass = NAME) static native void abort();

  @Sandbox(SandboxClass = NAME) static native void keepReference(Object object);
  @Sandbox(SandboxClass = NAME) static native Object keptReference();
  @Sandbox(SandboxClass = NAME) static native Object keptReferenceAfter(Runnable callback);
  @Sandbox(SandboxClass = NAME) static native void deleteKeptReference();
  @Sandbox(SandboxClass = NAME) static native long referenceAsLong(Object object);
  @Sandbox(SandboxClass = NAME) static native Object referenceFromLong(long reference);

  @Sandbox(SandboxClass = NAME) static native void keepBuffer(ByteBuffer buffer);
  @Sandbox(SandboxClass = NAME) static native void keepElements(byte[] array);
  @Sandbox(SandboxClass = NAME) static native void releaseKeptElements(byte[] array);
  @Sandbox(SandboxClass = NAME) static native byte keptByte();
  @Sandbox(SandboxClass = NAME) static native void forgetBytes();

  @Sandbox(SandboxClass = NAME) static native long allocate(int size, byte fill);
  @Sandbox(SandboxClass = NAME) static native byte byteAt(long address);
  @Sandbox(SandboxClass = NAME) static native void churn(long pairs);
  @Sandbox(SandboxClass = NAME) static native int useStack(int bytes);

  @Sandbox(SandboxClass = NAME) static native void spin(Runnable started, int[] held);
  @Sandbox(scope = Scope.Object, SandboxClass = NAME) native void spinInObject(Runnable started);
  @Sandbox(scope = Scope.Method, SandboxClass = NAME) static native void spinInMethod(Runnable started);

  @Sandbox(SandboxClass = NAME) static native long sum(int[] array);
  @Sandbox(SandboxClass = NAME) static native void raceToFree(int rounds);
  @Sandbox(SandboxClass = NAME) static native void raceToWrite(int rounds, int length);
}
