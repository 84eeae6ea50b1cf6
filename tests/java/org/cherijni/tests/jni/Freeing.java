package org.cherijni.tests.jni;

import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.function.Consumer;

/** The ways in which Java frees direct memory early, whichever JDK the tests are compiled for. */
final class Freeing {
  private Freeing() {}

  static void clean(ByteBuffer buffer) {
    try {
      Class<?> unsafe = Class.forName("sun.misc.Unsafe");
      Field instance = unsafe.getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      unsafe.getMethod("invokeCleaner", ByteBuffer.class).invoke(instance.get(null), buffer);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  static AutoCloseable openArena() throws ReflectiveOperationException {
    return (AutoCloseable) foreign("Arena").getMethod("ofShared").invoke(null);
  }

  static ByteBuffer allocateIn(AutoCloseable arena, long size) throws ReflectiveOperationException {
    return asBuffer(foreign("SegmentAllocator").getMethod("allocate", long.class).invoke(arena, size));
  }

  /** A view that reaches its buffer only through a segment. */
  static ByteBuffer throughSegment(ByteBuffer buffer) throws ReflectiveOperationException {
    return asBuffer(foreign("MemorySegment").getMethod("ofBuffer", java.nio.Buffer.class).invoke(null, buffer));
  }

  /** Memory that the JDK did not allocate, with a lifetime that it cannot see. Never read or written. */
  static ByteBuffer foreignIn(AutoCloseable arena) throws ReflectiveOperationException {
    Class<?> segment = foreign("MemorySegment");
    Object address = segment.getMethod("ofAddress", long.class).invoke(null, 4096);
    return asBuffer(
        segment.getMethod("reinterpret", long.class, foreign("Arena"), Consumer.class).invoke(address, 8, arena, null));
  }

  private static ByteBuffer asBuffer(Object segment) throws ReflectiveOperationException {
    return (ByteBuffer) foreign("MemorySegment").getMethod("asByteBuffer").invoke(segment);
  }

  private static Class<?> foreign(String name) throws ClassNotFoundException {
    return Class.forName("java.lang.foreign." + name);
  }
}
