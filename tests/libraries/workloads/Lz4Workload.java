package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.remaining;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import net.jpountz.lz4.LZ4Compressor;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.lz4.LZ4FrameInputStream;
import net.jpountz.lz4.LZ4FrameOutputStream;
import net.jpountz.lz4.LZ4SafeDecompressor;
import net.jpountz.xxhash.StreamingXXHash64;
import net.jpountz.xxhash.XXHashFactory;

/** Compresses and hashes with the JNI factories of lz4-java: arrays, direct buffers, files and bad input. */
public class Lz4Workload {
  public static void main(String[] args) throws Exception {
    Path file = Files.createDirectories(Path.of(args[0])).resolve("text.lz4");
    LZ4Factory lz4 = LZ4Factory.nativeInstance();
    XXHashFactory hashes = XXHashFactory.nativeInstance();
    LZ4Compressor fast = lz4.fastCompressor();
    LZ4SafeDecompressor decoder = lz4.safeDecompressor();
    System.out.println("native " + fast + " " + decoder + " " + hashes);

    byte[] data = text(1, 1 << 20);
    byte[] packed = fast.compress(data);
    System.out.println("array " + summary(packed) + " " + summary(decoder.decompress(packed, data.length)));
    System.out.println("high " + summary(lz4.highCompressor(6).compress(data)));

    ByteBuffer block = ByteBuffer.allocateDirect(fast.maxCompressedLength(data.length));
    fast.compress(direct(data).asReadOnlyBuffer(), block);
    ByteBuffer restored = ByteBuffer.allocateDirect(data.length);
    decoder.decompress(block.flip(), restored);
    System.out.println("direct " + summary(remaining(restored.flip())));

    // A heap buffer on one side and a direct buffer on the other.
    fast.compress(ByteBuffer.wrap(data), block.clear());
    ByteBuffer heap = ByteBuffer.allocate(data.length);
    decoder.decompress(block.flip(), heap);
    System.out.println("mixed " + summary(heap.array()));

    System.out.println(
        "xxh32 " + hashes.hash32().hash(data, 0, data.length, 7) + " " + hashes.hash32().hash(direct(data), 7));
    try (StreamingXXHash64 running = hashes.newStreamingHash64(7)) {
      for (int at = 0; at < data.length; at += 8192) {
        running.update(data, at, 8192);
      }
      System.out.println("xxh64 " + running.getValue() + " " + hashes.hash64().hash(data, 0, data.length, 7));
    }

    try (var out = new LZ4FrameOutputStream(Files.newOutputStream(file), LZ4FrameOutputStream.BLOCKSIZE.SIZE_64KB, -1,
             fast, hashes.hash32(), LZ4FrameOutputStream.FLG.Bits.BLOCK_INDEPENDENCE,
             LZ4FrameOutputStream.FLG.Bits.BLOCK_CHECKSUM)) {
      out.write(data);
    }
    try (InputStream in = new LZ4FrameInputStream(Files.newInputStream(file), decoder, hashes.hash32())) {
      System.out.println("frame " + summary(Files.readAllBytes(file)) + " " + summary(in.readAllBytes()));
    }

    // Each thread reads its own quarter of one array and writes its own quarter of another.
    byte[] copy = new byte[data.length];
    inParallel(id -> () -> {
      long total = 0;
      for (int at = id * data.length / 4; at < (id + 1) * data.length / 4; at += 4096) {
        byte[] small = fast.compress(data, at, 4096);
        decoder.decompress(small, 0, small.length, copy, at, 4096);
        total += small.length;
      }
      return total;
    });
    System.out.println("shared-array " + Arrays.equals(data, copy));

    expectFailure("truncated", () -> decoder.decompress(Arrays.copyOf(packed, packed.length / 2), data.length));
    expectFailure("short-target", () -> fast.compress(data, new byte[64]));
  }
}
