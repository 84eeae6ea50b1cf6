package org.cherijni.examples;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** What {@code make run} shows: a file through sandboxed zlib, timed beside plain JNI, and then an overrun. */
public final class GzipDemo {
  private static final int BLOCK = 1 << 20;
  private static final int ROUNDS = 3;
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  private interface Codec {
    int run(ByteBuffer input, int length, ByteBuffer output) throws IOException;
  }

  /** One direction, both ways. They take turns on each block, and each one's best round counts. */
  private static final class Race {
    private final Codec[] codecs;
    private final ByteBuffer[] outputs = {allocate(), allocate()};
    private final long[] nanoseconds = new long[2];

    Race(Codec plain, Codec sandboxed) {
      codecs = new Codec[] {plain, sandboxed};
    }

    ByteBuffer run(ByteBuffer input) throws IOException {
      long[] best = {Long.MAX_VALUE, Long.MAX_VALUE};
      for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        int way = turn % 2;
        long start = THREADS.getCurrentThreadCpuTime();
        int length = codecs[way].run(input, input.limit(), outputs[way]);
        best[way] = Math.min(best[way], THREADS.getCurrentThreadCpuTime() - start);
        outputs[way].clear().limit(length);
      }
      require(outputs[0].equals(outputs[1]), "plain and sandboxed zlib disagree");
      nanoseconds[0] += best[0];
      nanoseconds[1] += best[1];
      return outputs[1];
    }

    void print(String name, long bytes) {
      System.out.printf("  %-20s %7.1f MB/s %7.1f MB/s %6.2fx%n", name, 1e3 * bytes / nanoseconds[0],
          1e3 * bytes / nanoseconds[1], (double) nanoseconds[1] / nanoseconds[0]);
    }
  }

  private GzipDemo() {}

  /** Takes the file to compress, and the .gz file to write. */
  public static void main(String[] arguments) throws IOException {
    Path source = Path.of(arguments[0]);
    if (!Files.isRegularFile(source) || !Files.isReadable(source)) {
      System.err.println(source + " is not a file that can be read.");
      System.exit(1);
    }
    compress(source, Path.of(arguments[1]));
    System.out.println();
    Sum.main(new String[0]);
  }

  // A gzip file may have any number of members, so a file of any size goes a block at a time.
  private static void compress(Path source, Path target) throws IOException {
    Race gzip = new Race(PlainZlib::gzip, Zlib::gzip);
    Race gunzip = new Race(PlainZlib::gunzip, Zlib::gunzip);
    ByteBuffer block = allocate();
    long total = 0;
    try (FileChannel in = FileChannel.open(source);
        FileChannel out = FileChannel.open(
            target, StandardOpenOption.CREATE, StandardOpenOption.WRITE, StandardOpenOption.TRUNCATE_EXISTING)) {
      do {
        block.clear().limit(BLOCK);
        while (block.hasRemaining() && in.read(block) >= 0) {
          continue;
        }
        total += block.flip().limit();
        ByteBuffer member = gzip.run(block);
        require(gunzip.run(member).equals(block), "the round trip changed the data");
        while (member.hasRemaining()) {
          out.write(member);
        }
      } while (block.limit() == BLOCK);
    }
    System.out.printf("%s: %,d bytes, gzipped to %,d and back%n", source, total, Files.size(target));
    System.out.printf("  %-20s %12s %12s %7s%n", "", "plain JNI", "sandboxed", "time");
    gzip.print("gzip, Global scope", total);
    gunzip.print("gunzip, Method scope", total);
  }

  // Twice a block, for data that grows when compressed.
  private static ByteBuffer allocate() {
    return ByteBuffer.allocateDirect(2 * BLOCK);
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new IllegalStateException(otherwise);
    }
  }
}
