package org.cherijni.tests.process;

import java.nio.ByteBuffer;
import org.cherijni.Sandbox;

/** The Java half of resident.plain.c. */
final class Resident {
  static final String NAME = "resident";

  private Resident() {}

  @Sandbox(SandboxClass = NAME) static native long processId();

  @Sandbox(SandboxClass = NAME) static native void crash();

  @Sandbox(SandboxClass = NAME) static native void print(long handle);

  @Sandbox(SandboxClass = NAME) static native long open(int value);

  @Sandbox(SandboxClass = NAME) static native int valueOf(long handle);

  @Sandbox(SandboxClass = NAME) static native void close(long handle);

  @Sandbox(SandboxClass = NAME) static native ByteBuffer wrap(long address, int size);

  @Sandbox(SandboxClass = NAME) static native long addressOf(ByteBuffer buffer);

  @Sandbox(SandboxClass = NAME) static native void store(long address, int value);

  @Sandbox(SandboxClass = NAME) static native void count(long address, int times);

  @Sandbox(SandboxClass = NAME) static native long map(String path, int size);

  @Sandbox(SandboxClass = NAME) static native String createTemporaryFile();

  @Sandbox(SandboxClass = NAME) static native void runOnOwnThread(Runnable task);

  @Sandbox(SandboxClass = NAME) static native void crashOnceSet(long flag);
}
