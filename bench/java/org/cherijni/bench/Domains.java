package org.cherijni.bench;

import java.nio.file.Path;
import java.util.function.IntBinaryOperator;
import java.util.function.IntSupplier;
import java.util.function.LongBinaryOperator;
import java.util.function.LongSupplier;
import org.cherijni.Domain;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** A call with primitive arguments through a domain's capability. The plain variant is an ordinary interface call. */
@State(Scope.Benchmark)
public class Domains {
  /** What is called. */
  public static final class Adder implements IntBinaryOperator, LongBinaryOperator, IntSupplier, LongSupplier {
    @Override
    public int applyAsInt(int first, int second) {
      return first + second;
    }

    @Override
    public long applyAsLong(long first, long second) {
      return first + second;
    }

    @Override
    public int getAsInt() {
      return 1;
    }

    @Override
    public long getAsLong() {
      return 1;
    }
  }

  // Too large for the JDK's cache of boxes.
  @Param("100000") public int size;
  private IntBinaryOperator adder = new Adder();

  @Setup
  public void setUp() {
    if (Variant.current() != Variant.PLAIN) {
      Domain domain = Domain.builder("bench").jars(Path.of("build/bench/classes")).start();
      String name = Adder.class.getName();
      adder = domain.create(IntBinaryOperator.class, name).get();
      // A real host has several interfaces, so the JIT must not be able to specialise shared code for one.
      LongBinaryOperator second = domain.create(LongBinaryOperator.class, name).get();
      IntSupplier third = domain.create(IntSupplier.class, name).get();
      LongSupplier fourth = domain.create(LongSupplier.class, name).get();
      for (int i = 0; i < 100_000; i++) {
        second.applyAsLong(adder.applyAsInt(i, third.getAsInt()), fourth.getAsLong());
      }
    }
  }

  @Benchmark
  public int call() {
    return adder.applyAsInt(size, size);
  }
}
