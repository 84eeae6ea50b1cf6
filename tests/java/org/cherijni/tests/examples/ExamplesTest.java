package org.cherijni.tests.examples;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.GZIPInputStream;
import org.cherijni.SandboxException.Reason;
import org.cherijni.examples.Matrix;
import org.cherijni.examples.Sum;
import org.cherijni.examples.Zlib;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ExamplesTest {
  @Test
  void sum() {
    assertEquals(6, new Sum().sumArray(new int[] {1, 2, 3, 4}, 3));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 4, 50})
  void matrix(int side) {
    int[] left = new Random(1).ints(side * side).toArray();
    int[] right = new Random(2).ints(side * side).toArray();
    int[] product = new int[side * side];
    Matrix.multiply(left, right, product, side);
    assertArrayEquals(
        IntStream.range(0, side * side)
            .map(
                at -> IntStream.range(0, side).map(k -> left[at / side * side + k] * right[k * side + at % side]).sum())
            .toArray(),
        product);
  }

  @Test
  void severalThreadsCompressInOneSandbox() {
    Threads.runAll(Threads.PLATFORM, 8, ExamplesTest::roundTrips);
  }

  private static void roundTrips(int seed) {
    try {
      for (int size : new int[] {0, 1, 1000, 100_000}) {
        byte[] data = compressible(seed, size);
        ByteBuffer packed = ByteBuffer.allocateDirect(size + 100);
        byte[] member = new byte[Zlib.gzip(direct(data), size, packed)];
        packed.get(0, member);
        assertArrayEquals(data, new GZIPInputStream(new ByteArrayInputStream(member)).readAllBytes());
        ByteBuffer unpacked = ByteBuffer.allocateDirect(size + 1);
        assertEquals(ByteBuffer.wrap(data), unpacked.limit(Zlib.gunzip(packed, member.length, unpacked)));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Test
  void zlibsOwnErrorsAreOrdinaryExceptions() {
    IOException error =
        assertThrows(IOException.class, () -> Zlib.gunzip(direct(new byte[20]), 20, direct(new byte[20])));
    assertEquals("incorrect header check", error.getMessage());
  }

  @Test
  @Tag("capability")
  void wrongLengthIsCaughtInsideZlib() {
    assertFault(Reason.OUT_OF_BOUNDS, () -> Zlib.gzip(direct(new byte[1000]), 1001, direct(new byte[2000])));
    roundTrips(0);
  }

  @ParameterizedTest
  @Tag("capability")
  @ValueSource(ints = {0, (1 << 20) + 1})
  void demo(int size, @TempDir Path directory) throws IOException {
    // The result goes into the build directory, which the other JDK's run shares.
    Path file = Files.write(directory.resolve("it's a file for " + Environment.JDK), compressible(0, size));
    ProcessBuilder demo =
        new ProcessBuilder(Environment.SOURCE.resolve("scripts/run-demo").toString(), file.toString());
    Jvm.Outcome outcome = Jvm.finish(demo);
    String output = outcome.success();
    assertEquals(1, outcome.err().lines().filter(line -> line.startsWith("cheri-jni:")).count(), outcome.err());
    assertTrue(output.contains("4-byte read at offset 16 of int[4] (16 bytes)"), output);
    assertTrue(output.contains("4 elements add up to 10") && output.contains("gives back the original"), output);
  }

  private static byte[] compressible(int seed, int size) {
    Random random = new Random(seed);
    byte[] data = new byte[size];
    for (int index = 0; index < size; index++) {
      data[index] = index > 40 && random.nextInt(8) != 0 ? data[index - 40] : (byte) random.nextInt(64);
    }
    return data;
  }

  private static ByteBuffer direct(byte[] data) {
    return ByteBuffer.allocateDirect(data.length).put(0, data);
  }
}
