package org.cherijni.tests.half.helper;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import sun.misc.Unsafe;

/** Uses raw memory, from a jar that declares no natives. */
public final class Helper {
  public static final Unsafe UNSAFE = findUnsafe();

  private Helper() {}

  private static Unsafe findUnsafe() {
    try {
      Field field = Unsafe.class.getDeclaredField("theUnsafe");
      field.setAccessible(true);
      return (Unsafe) field.get(null);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  public static ByteBuffer buffer(int size) {
    return ByteBuffer.allocateDirect(size);
  }

  public static long allocate(int size) {
    return UNSAFE.allocateMemory(size);
  }

  public static int read(long address) {
    return UNSAFE.getInt(address);
  }

  /** Where an array's elements are in the Java heap, if references are not compressed and nothing moves. */
  public static long elementsOf(int[] array) {
    return UNSAFE.getLong(new Object[] {array}, (long) Unsafe.ARRAY_OBJECT_BASE_OFFSET) + Unsafe.ARRAY_INT_BASE_OFFSET;
  }
}
