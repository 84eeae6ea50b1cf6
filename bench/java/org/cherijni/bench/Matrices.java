package org.cherijni.bench;

import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import org.cherijni.examples.Matrix;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** The paper's matrix experiment. {@code size} is a side. */
@State(Scope.Benchmark)
public class Matrices {
  private static final boolean COPIES = Variant.current() == Variant.COPY;

  @Param("4") public int size;
  private int[][] matrices;
  private int[][] copies;

  @Setup
  public void setUp() throws IOException {
    Variant.load("matrix");
    Random random = new Random(1);
    matrices = new int[3][];
    Arrays.setAll(matrices, index -> random.ints(size * size).toArray());
    copies = new int[3][size * size];
    multiply();
    Data.agree("matrix " + size, Arrays.hashCode(matrices[2]));
  }

  @Benchmark
  public void multiply() {
    // The operands change places, as a process sandbox need not copy what it has just been given.
    int[] first = matrices[0];
    matrices[0] = matrices[1];
    matrices[1] = first;
    int[][] used = COPIES ? copies : matrices;
    if (COPIES) {
      System.arraycopy(matrices[0], 0, copies[0], 0, size * size);
      System.arraycopy(matrices[1], 0, copies[1], 0, size * size);
    }
    Matrix.multiply(used[0], used[1], used[2], size);
    if (COPIES) {
      System.arraycopy(copies[2], 0, matrices[2], 0, size * size);
    }
  }
}
