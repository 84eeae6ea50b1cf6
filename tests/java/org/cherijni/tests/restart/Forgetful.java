package org.cherijni.tests.restart;

import java.nio.ByteBuffer;
import org.cherijni.Sandbox;

/** The Java half of tests/native/restart/forgetful.c. */
final class Forgetful {
  static final String NAME = "forgetful";

  /** C keeps a pointer in it. */
  static final class Box {
    int value;
    private long pointer;

    Box(int value) {
      this.value = value;
      open();
    }

    @Sandbox(SandboxClass = NAME) native void open();
    @Sandbox(SandboxClass = NAME) native int read();
    @Sandbox(SandboxClass = NAME) native void close();
  }

  /** Java looks at its index, which only its own native methods take. */
  static final class Printed {
    private final int index;

    Printed(int value) {
      index = add(value);
    }

    int read() {
      return get(index);
    }

    @Override
    public String toString() {
      return "entry " + index;
    }

    @Sandbox(SandboxClass = NAME) private native int add(int value);
    @Sandbox(SandboxClass = NAME) private native int get(int index);
  }

  /** Only C uses its index. */
  static final class Hidden {
    private int slot;

    Hidden() {}

    Hidden(int value) {
      add(value);
    }

    @Sandbox(SandboxClass = NAME) native void add(int value);
    @Sandbox(SandboxClass = NAME) native int get();
  }

  private Forgetful() {}

  @Sandbox(SandboxClass = NAME) static native void crash();
  @Sandbox(SandboxClass = NAME) static native void crashIf(boolean wanted);
  @Sandbox(SandboxClass = NAME) static native void crashUnlessSet();
  @Sandbox(SandboxClass = NAME) static native void set(int value);
  @Sandbox(SandboxClass = NAME) static native int setting();
  @Sandbox(SandboxClass = NAME) static native void setFrom(ByteBuffer direct);
  @Sandbox(SandboxClass = NAME) static native void pauseUnlessSet(int milliseconds);
  @Sandbox(SandboxClass = NAME) static native void hangIfSetTo(int value);
  @Sandbox(SandboxClass = NAME) static native void ignore(String text);
  @Sandbox(SandboxClass = NAME) static native void empty();
  @Sandbox(SandboxClass = NAME) static native long make(int value);
  @Sandbox(SandboxClass = NAME) static native int read(long pointer);
  @Sandbox(SandboxClass = NAME) static native int readDisguised(long inverted);
  @Sandbox(SandboxClass = NAME) static native void write(long pointer, int value);
  @Sandbox(SandboxClass = NAME) static native void free(long pointer);
  @Sandbox(SandboxClass = NAME) static native void makeIn(long[] array);
  @Sandbox(SandboxClass = NAME) static native int readFirst(long[] array);
  @Sandbox(SandboxClass = NAME) static native void listen(Object listener);
  @Sandbox(SandboxClass = NAME) static native Object listener();
  @Sandbox(SandboxClass = NAME) static native void append(long pointer, String path);
  @Sandbox(SandboxClass = NAME) static native int add(int value);
  @Sandbox(SandboxClass = NAME) static native int get(int index);
  @Sandbox(SandboxClass = NAME) static native long addLong(int value);
  @Sandbox(SandboxClass = NAME) static native int getLong(long index);
  @Sandbox(SandboxClass = NAME) static native int pack(byte[] data);
  @Sandbox(SandboxClass = NAME) static native int unpack(byte[] data, int length);
  @Sandbox(SandboxClass = NAME) static native int explain(int status);
}
