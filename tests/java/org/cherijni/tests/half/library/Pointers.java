package org.cherijni.tests.half.library;

/** The natives of tests/native/half/pointers.plain.c. The library loads at their first use. */
public final class Pointers {
  static {
    System.loadLibrary("pointers");
  }

  private Pointers() {}

  public static native long allocate(int size);

  public static native long pointerTo(long address);

  public static native long constantText();

  public static native void fill(long address, int size, int value);

  public static native int peek(long address);

  public static native void callCheckedMethod(Class<?> type, Object unsafe, long address);

  public static native void register(Class<?> type);

  public static native void callSibling(long value, boolean isLong);

  public static native void crash();
}
