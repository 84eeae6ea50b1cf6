package org.cherijni.tests.process;

import java.nio.ByteBuffer;
import org.cherijni.Sandbox;

/** The Java half of borrower.plain.c. */
final class Borrower {
  static final String NAME = "borrower";

  static {
    prepare();
  }

  int count;
  volatile int[] published;

  @Sandbox(SandboxClass = NAME) private static native void prepare();

  @Sandbox(SandboxClass = NAME) native int countAround(Runnable task);

  @Sandbox(SandboxClass = NAME) static native int sumFrom(Object array, int start);

  @Sandbox(SandboxClass = NAME) native void deleteWrongly(Object object, int honestDeletions);

  @Sandbox(SandboxClass = NAME) static native void deleteAndWait(Object object);

  @Sandbox(SandboxClass = NAME) static native ByteBuffer flag();

  @Sandbox(SandboxClass = NAME) static native int sumTexts(String first, String second, int times, Runnable task);

  @Sandbox(SandboxClass = NAME) static native void readAndWait(String text, boolean waits);

  @Sandbox(SandboxClass = NAME) static native int[] fillNew(int length, int start, int count, int step);

  @Sandbox(SandboxClass = NAME) native void publishFillAndWait();

  @Sandbox(SandboxClass = NAME)
  static native void increment(long[] array, int index, boolean onOwnThread, Runnable task, int mode);
}
