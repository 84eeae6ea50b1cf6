package org.cherijni.bench;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cherijni.Sandbox;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** Real libraries at work, where the crossing is negligible. */
@State(Scope.Benchmark)
public class Compute {
  @Sandbox(SandboxClass = "compute_zlib") private static native long zlib(ByteBuffer input);
  @Sandbox(SandboxClass = "compute_lz4") private static native long lz4(ByteBuffer input);
  @Sandbox(SandboxClass = "compute_image") private static native long image(ByteBuffer input);
  @Sandbox(SandboxClass = "compute_sqlite") private static native long sqlite(ByteBuffer input);
  @Sandbox(SandboxClass = "compute_tree") private static native long tree(ByteBuffer input);

  /** Every benchmark has one parameter, of this name. Here it is the library. */
  @Param("zlib") public String size;
  private ByteBuffer input;

  @Setup
  public void setUp() throws IOException {
    Variant.load("compute_" + size);
    input = Data.direct(Data.read(size.equals("image") ? "images" : "text"));
    Data.agree("compute " + size, run());
  }

  @Benchmark
  public long run() {
    return switch (size) {
      case "zlib" -> zlib(input);
      case "lz4" -> lz4(input);
      case "image" -> image(input);
      case "tree" -> tree(input);
      default -> sqlite(input);
    };
  }
}
