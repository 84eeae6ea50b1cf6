package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.remaining;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.xerial.snappy.BitShuffle;
import org.xerial.snappy.Snappy;
import org.xerial.snappy.SnappyFramedInputStream;
import org.xerial.snappy.SnappyFramedOutputStream;
import org.xerial.snappy.SnappyInputStream;
import org.xerial.snappy.SnappyNative;
import org.xerial.snappy.SnappyOutputStream;

/** Compresses with snappy-java: arrays of several types, direct and mapped buffers, streams and bad input. */
public class SnappyWorkload {
  public static void main(String[] args) throws Exception {
    Path dir = Files.createDirectories(Path.of(args[0]));
    Snappy.maxCompressedLength(0); // Loads the library, so that the native class below can link.
    System.out.println("native " + new SnappyNative().maxCompressedLength(1000));
    byte[] data = text(1, 1 << 20);
    byte[] packed = Snappy.compress(data);
    System.out.println("array " + summary(packed) + " " + summary(Snappy.uncompress(packed)));
    System.out.println("valid " + Snappy.isValidCompressedBuffer(packed) + " " + Snappy.isValidCompressedBuffer(data));

    long[] longs = new Random(2).longs(20_000, 0, 500).toArray();
    double[] doubles = new Random(3).doubles(20_000).toArray();
    int[] ints = IntStream.range(0, 20_000).map(i -> i * 3).toArray();
    System.out.println("longs " + Arrays.equals(longs, Snappy.uncompressLongArray(Snappy.compress(longs))));
    System.out.println("doubles " + Arrays.equals(doubles, Snappy.uncompressDoubleArray(Snappy.compress(doubles))));
    System.out.println("string " + Snappy.uncompressString(Snappy.compress("tide ".repeat(500))).length());
    byte[] shuffled = BitShuffle.shuffle(ints);
    System.out.println(
        "shuffle " + summary(shuffled) + " " + Arrays.equals(ints, BitShuffle.unshuffleIntArray(shuffled)));

    // Source and target are different parts of one array.
    byte[] both = Arrays.copyOf(data, 4096 + Snappy.maxCompressedLength(4096));
    int length = Snappy.compress(both, 0, 4096, both, 4096);
    System.out.println("same-array " + summary(Snappy.uncompress(Arrays.copyOfRange(both, 4096, 4096 + length))));

    ByteBuffer block = ByteBuffer.allocateDirect(Snappy.maxCompressedLength(data.length));
    Snappy.compress(direct(data), block);
    System.out.println("direct " + summary(remaining(block)));

    // The source is a file mapped without write permission.
    try (var channel = FileChannel.open(Files.write(dir.resolve("block.snappy"), packed))) {
      ByteBuffer target = ByteBuffer.allocateDirect(data.length);
      Snappy.uncompress(channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size()), target);
      System.out.println("mapped " + summary(remaining(target)));
    }

    Path file = dir.resolve("text.snappy");
    try (OutputStream out = new SnappyOutputStream(Files.newOutputStream(file))) {
      for (int at = 0; at < data.length; at += 8192) {
        out.write(data, at, 8192);
      }
    }
    try (InputStream in = new SnappyInputStream(Files.newInputStream(file))) {
      System.out.println("stream " + Files.size(file) + " " + summary(in.readAllBytes()));
    }
    try (OutputStream out = new SnappyFramedOutputStream(Files.newOutputStream(file))) {
      out.write(data);
    }
    try (InputStream in = new SnappyFramedInputStream(Files.newInputStream(file))) {
      System.out.println("framed " + Files.size(file) + " " + summary(in.readAllBytes()));
    }

    inParallel(id -> () -> {
      long total = 0;
      for (int i = 0; i < 100; i++) {
        byte[] message = text(id * 1000 + i, 4096), small = Snappy.compress(message);
        if (!Arrays.equals(message, Snappy.uncompress(small))) {
          throw new AssertionError();
        }
        total += small.length;
      }
      return total;
    });

    expectFailure("truncated", () -> Snappy.uncompress(Arrays.copyOf(packed, packed.length / 2)));
    expectFailure("bad-length", () -> Snappy.uncompressedLength(new byte[] {-1, -1, -1, -1, -1, -1}));
  }
}
