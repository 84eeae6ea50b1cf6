package org.cherijni.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.cherijni.examples.Zlib;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** The paper's zlib experiments. {@code size} is the uncompressed length. */
@State(Scope.Benchmark)
public class Gzip {
  private static final boolean COPIES = Variant.current() == Variant.COPY;

  private interface Codec {
    int run(ByteBuffer input, int length, ByteBuffer output) throws IOException;
  }

  @Param("65536") public int size;
  private ByteBuffer text;
  private ByteBuffer packed;
  private ByteBuffer output;
  private ByteBuffer inputCopy;
  private ByteBuffer outputCopy;

  @Setup
  public void setUp() throws IOException {
    Variant.load("zlib");
    int room = size + 64;
    text = Data.direct(Arrays.copyOf(Data.read("text"), size));
    output = ByteBuffer.allocateDirect(room);
    inputCopy = ByteBuffer.allocateDirect(room);
    outputCopy = ByteBuffer.allocateDirect(room);
    byte[] member = new byte[compress()];
    output.get(0, member);
    packed = Data.direct(member);
    Data.agree("gzip " + size, Arrays.hashCode(member));
    Data.agree("gunzip " + size, output.slice(0, expandInMethodScope()).hashCode());
    Data.agree("gunzip " + size, output.slice(0, expandInGlobalScope()).hashCode());
  }

  @Benchmark
  public int compress() throws IOException {
    return run(Zlib::gzip, text);
  }

  @Benchmark
  public int expandInMethodScope() throws IOException {
    return run(Zlib::gunzip, packed);
  }

  @Benchmark
  public int expandInGlobalScope() throws IOException {
    return run(Zlib::gunzipTrusted, packed);
  }

  private int run(Codec codec, ByteBuffer input) throws IOException {
    if (!COPIES) {
      return codec.run(input, input.capacity(), output);
    }
    int length = codec.run(inputCopy.put(0, input, 0, input.capacity()), input.capacity(), outputCopy);
    output.put(0, outputCopy, 0, length);
    return length;
  }
}
