package org.cherijni.bench;

import java.lang.reflect.Field;
import java.nio.file.Path;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import sun.misc.Unsafe;

/** What the check on a Java half's raw access costs. {@code size} says whose memory it is: "java" or "c". */
@State(Scope.Benchmark)
public class RawAccess {
  private static final int WORDS = 1024;
  private static final Unsafe UNSAFE = findUnsafe();

  @Param("java") public String size;
  private long address;
  private int turn;

  private static native long allocate(long bytes);

  private static Unsafe findUnsafe() {
    try {
      Field field = Unsafe.class.getDeclaredField("theUnsafe");
      field.setAccessible(true);
      return (Unsafe) field.get(null);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  @Setup
  public void setUp() {
    System.load(Path.of("build/bench/plain/libraw_access.so").toAbsolutePath().toString());
    address = size.equals("c") ? allocate(8 * WORDS) : UNSAFE.allocateMemory(8 * WORDS);
    UNSAFE.setMemory(address, 8 * WORDS, (byte) 0);
  }

  /** One access, so nothing can be taken out of a loop. */
  @Benchmark
  public long read() {
    return UNSAFE.getLong(address + 8L * (turn++ & WORDS - 1));
  }

  @Benchmark
  @OperationsPerInvocation(2 * WORDS)
  public void update() {
    for (long at = address; at < address + 8 * WORDS; at += 8) {
      UNSAFE.putLong(at, UNSAFE.getLong(at) + 1);
    }
  }
}
