package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.remaining;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import com.github.luben.zstd.ZstdDictCompress;
import com.github.luben.zstd.ZstdDictDecompress;
import com.github.luben.zstd.ZstdDictTrainer;
import com.github.luben.zstd.ZstdDirectBufferDecompressingStream;
import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStream;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Compresses with zstd-jni: arrays, direct buffers, files, dictionaries, worker threads and bad input. */
public class ZstdWorkload {
  public static void main(String[] args) throws Exception {
    Path file = Files.createDirectories(Path.of(args[0])).resolve("text.zst");
    byte[] data = text(1, 1 << 20);
    byte[] packed = Zstd.compress(data, 3);
    System.out.println("array " + summary(packed) + " " + summary(Zstd.decompress(packed, data.length)));

    ByteBuffer frame = Zstd.compress(direct(data), 5);
    System.out.println(
        "direct " + summary(remaining(frame)) + " " + summary(remaining(Zstd.decompress(frame, data.length))));

    try (var stream = new ZstdDirectBufferDecompressingStream(direct(packed))) {
      ByteBuffer target = ByteBuffer.allocateDirect(data.length + 1);
      while (stream.hasRemaining()) {
        stream.read(target);
      }
      System.out.println("direct-stream " + summary(remaining(target.flip())));
    }

    // Small writes from one large array, compressed on two native worker threads.
    try (var out = new ZstdOutputStream(Files.newOutputStream(file)).setChecksum(true).setWorkers(2)) {
      for (int at = 0; at < data.length; at += 8192) {
        out.write(data, at, 8192);
      }
    }
    try (InputStream in = new ZstdInputStream(Files.newInputStream(file))) {
      System.out.println("file " + summary(Files.readAllBytes(file)) + " " + summary(in.readAllBytes()));
    }

    ZstdDictTrainer trainer = new ZstdDictTrainer(1 << 18, 4096);
    for (int i = 0; i < 400; i++) {
      trainer.addSample(text(100 + i, 500));
    }
    byte[] dictionary = trainer.trainSamples();
    byte[] note = text(2, 600);
    try (var encode = new ZstdDictCompress(dictionary, 3); var decode = new ZstdDictDecompress(dictionary)) {
      byte[] small = Zstd.compress(note, encode);
      System.out.println(
          "dictionary " + summary(dictionary) + " " + summary(Zstd.decompress(small, decode, note.length)));
    }

    // By reference: the library goes on reading this buffer after the constructors return.
    ByteBuffer shared = direct(dictionary);
    try (var encode = new ZstdDictCompress(shared, 3, true); var decode = new ZstdDictDecompress(shared, true)) {
      byte[] small = Zstd.compress(note, encode);
      System.out.println("by-reference " + summary(small) + " " + summary(Zstd.decompress(small, decode, note.length)));
    }

    inParallel(id -> () -> {
      try (var encoder = new ZstdCompressCtx().setLevel(id + 1); var decoder = new ZstdDecompressCtx()) {
        long total = 0;
        for (int i = 0; i < 100; i++) {
          byte[] message = text(id * 1000 + i, 4096), small = encoder.compress(message);
          if (!Arrays.equals(message, decoder.decompress(small, message.length))) {
            throw new AssertionError();
          }
          total += small.length;
        }
        return total;
      }
    });

    expectFailure("not-a-frame", () -> Zstd.decompress(note, 1000));
    expectFailure("short-target", () -> Zstd.decompress(packed, 10));
    byte[] damaged = Files.readAllBytes(file);
    damaged[damaged.length - 1] ^= 1;
    expectFailure("checksum", () -> new ZstdInputStream(new ByteArrayInputStream(damaged)).readAllBytes());
  }
}
