package org.cherijni.bench;

import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import javax.imageio.ImageIO;

/** The inputs of a run, and the answers that all variants must agree on. Forks share them through files. */
final class Data {
  static final Path FOLDER = Path.of("build/bench/data");
  private static final int MEGABYTE = 1 << 20;

  private Data() {}

  static void prepare(Path text) throws IOException {
    Files.createDirectories(FOLDER);
    Files.write(FOLDER.resolve("text"), Arrays.copyOf(Files.readAllBytes(text), MEGABYTE));

    // Smooth shapes with a little noise, as a photograph has.
    BufferedImage image = new BufferedImage(512, 512, BufferedImage.TYPE_INT_RGB);
    Random noise = new Random(1);
    for (int y = 0; y < image.getHeight(); y++) {
      for (int x = 0; x < image.getWidth(); x++) {
        int wave = (int) (120 + 100 * Math.sin(x / 23.0) * Math.cos(y / 31.0)) + noise.nextInt(8);
        image.setRGB(x, y, wave << 16 | (x + y) / 5 + noise.nextInt(8) << 8 | wave / 2 + y / 4);
      }
    }
    ByteArrayOutputStream files = new ByteArrayOutputStream();
    files.write(new byte[Integer.BYTES]);
    ImageIO.write(image, "png", files);
    int pngLength = files.size() - Integer.BYTES;
    ImageIO.write(image, "jpeg", files);
    Files.write(FOLDER.resolve("images"),
        ByteBuffer.wrap(files.toByteArray()).order(ByteOrder.LITTLE_ENDIAN).putInt(0, pngLength).array());
  }

  static byte[] read(String name) throws IOException {
    return Files.readAllBytes(FOLDER.resolve(name));
  }

  static ByteBuffer direct(byte[] bytes) {
    return ByteBuffer.allocateDirect(bytes.length).put(0, bytes);
  }

  /** The first variant to answer, which is plain JNI, sets what the others must say. */
  static void agree(String question, long answer) throws IOException {
    Path file = FOLDER.resolve("answer " + question);
    if (!Files.exists(file)) {
      Files.writeString(file, Long.toString(answer));
    }
    if (answer == 0 || answer != Long.parseLong(Files.readString(file))) {
      throw new IllegalStateException(question + ": " + Variant.current() + " gave " + answer);
    }
  }
}
