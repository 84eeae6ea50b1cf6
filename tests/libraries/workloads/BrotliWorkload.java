package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import com.aayushatharva.brotli4j.Brotli4jLoader;
import com.aayushatharva.brotli4j.decoder.BrotliInputStream;
import com.aayushatharva.brotli4j.encoder.BrotliOutputStream;
import com.aayushatharva.brotli4j.encoder.Encoder;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Compresses with brotli4j, whose input and output are direct buffers over its own memory. */
public class BrotliWorkload {
  public static void main(String[] args) throws Exception {
    Brotli4jLoader.ensureAvailability();
    Encoder.Parameters quick = new Encoder.Parameters().setQuality(4);
    byte[] data = text(1, 1 << 20);
    byte[] packed = Encoder.compress(data, quick);
    System.out.println("array " + summary(packed) + " " + summary(unpack(packed, null)));

    ByteArrayOutputStream sink = new ByteArrayOutputStream();
    try (BrotliOutputStream out = new BrotliOutputStream(sink, quick, 4096)) {
      for (int at = 0; at < data.length; at += 8192) {
        out.write(data, at, 8192);
        out.flush();
      }
    }
    System.out.println("stream " + summary(sink.toByteArray()) + " " + summary(unpack(sink.toByteArray(), null)));

    // The library goes on reading the dictionary's buffer in later calls.
    ByteBuffer dictionary = direct(text(2, 20_000));
    sink.reset();
    try (BrotliOutputStream out = new BrotliOutputStream(sink, new Encoder.Parameters().setQuality(9))) {
      out.attachDictionary(Encoder.prepareDictionary(dictionary, 0));
      out.write(text(2, 5000));
    }
    System.out.println("dictionary " + sink.size() + " " + summary(unpack(sink.toByteArray(), dictionary)));
    Reference.reachabilityFence(dictionary);

    inParallel(id -> () -> {
      long total = 0;
      for (int i = 0; i < 30; i++) {
        byte[] message = text(id * 1000L + i, 4096);
        byte[] small = Encoder.compress(message, quick);
        if (!Arrays.equals(message, unpack(small, null))) {
          throw new AssertionError();
        }
        total += small.length;
      }
      return total;
    });

    expectFailure("truncated", () -> unpack(Arrays.copyOf(packed, packed.length / 2), null));
    expectFailure("not-brotli", () -> unpack(data, null));
  }

  static byte[] unpack(byte[] packed, ByteBuffer dictionary) throws IOException {
    try (BrotliInputStream in = new BrotliInputStream(new ByteArrayInputStream(packed))) {
      if (dictionary != null) {
        in.attachDictionary(dictionary);
      }
      return in.readAllBytes();
    }
  }
}
