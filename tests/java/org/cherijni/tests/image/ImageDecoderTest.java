package org.cherijni.tests.image;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import javax.imageio.IIOImage;
import javax.imageio.ImageIO;
import javax.imageio.ImageWriteParam;
import javax.imageio.ImageWriter;
import javax.imageio.stream.MemoryCacheImageOutputStream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.examples.ImageDecoder;
import org.cherijni.examples.ImageDecoder.Image;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ImageDecoderTest {
  private static final int WIDTH = 37;
  private static final int HEIGHT = 23;
  private static final int MOST_PIXELS = 1 << 16;
  private static final List<Sample> SAMPLES = new ArrayList<>();

  /** JPEG decoders may differ by {@code tolerance} in each channel. */
  private record Sample(byte[] file, int tolerance) {}

  @BeforeAll
  static void makeSamples() throws IOException {
    for (boolean progressive : new boolean[] {false, true}) {
      SAMPLES.add(new Sample(encode("png", BufferedImage.TYPE_INT_ARGB, progressive), 0));
      SAMPLES.add(new Sample(encode("png", BufferedImage.TYPE_BYTE_INDEXED, progressive), 0));
      SAMPLES.add(new Sample(encode("jpeg", BufferedImage.TYPE_INT_RGB, progressive), 6));
    }
  }

  private static byte[] encode(String format, int type, boolean progressive) throws IOException {
    BufferedImage image = new BufferedImage(WIDTH, HEIGHT, type);
    for (int y = 0; y < HEIGHT; y++) {
      for (int x = 0; x < WIDTH; x++) {
        image.setRGB(x, y, (255 - x) << 24 | 6 * x << 16 | 9 * y << 8 | x * y / 4);
      }
    }
    ImageWriter writer = ImageIO.getImageWritersByFormatName(format).next();
    ImageWriteParam settings = writer.getDefaultWriteParam();
    settings.setProgressiveMode(progressive ? ImageWriteParam.MODE_DEFAULT : ImageWriteParam.MODE_DISABLED);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (MemoryCacheImageOutputStream stream = new MemoryCacheImageOutputStream(bytes)) {
      writer.setOutput(stream);
      writer.write(null, new IIOImage(image, null, null), settings);
    }
    return bytes.toByteArray();
  }

  @Test
  void agreesWithImageIo() throws IOException {
    for (Sample sample : SAMPLES) {
      BufferedImage expected = ImageIO.read(new ByteArrayInputStream(sample.file));
      Image image = ImageDecoder.decode(sample.file, WIDTH * HEIGHT);
      assertEquals(List.of(WIDTH, HEIGHT), List.of(image.width(), image.height()));
      for (int i = 0; i < image.rgba().length; i++) {
        int rgba = Integer.rotateLeft(expected.getRGB(i / 4 % WIDTH, i / 4 / WIDTH), 8);
        assertEquals(rgba >> 24 - 8 * (i % 4) & 0xFF, image.rgba()[i] & 0xFF, (double) sample.tolerance);
      }
    }
  }

  @Test
  void refusesWhatIsTooLargeOrNoImage() {
    byte[] file = SAMPLES.get(0).file;
    assertEquals("Too many pixels",
        assertThrows(IOException.class, () -> ImageDecoder.decode(file, WIDTH * HEIGHT - 1)).getMessage());
    assertThrows(IOException.class, () -> ImageDecoder.decode(new byte[0], MOST_PIXELS));
  }

  private static byte[] corrupt(byte[] file, Random random) {
    byte[] result = Arrays.copyOf(file, random.nextInt(8) == 0 ? 1 + random.nextInt(file.length) : file.length);
    for (int changes = 1 + random.nextInt(6); changes > 0; changes--) {
      int place = random.nextInt(result.length);
      result[place] = (byte) (random.nextBoolean() ? result[place] ^ 1 << random.nextInt(8) : random.nextInt(256));
    }
    return result;
  }

  @Test
  @Tag("capability")
  void everyCorruptionGivesAnImageOrAnException() throws IOException {
    Set<Reason> bugsOfC = EnumSet.of(Reason.OUT_OF_BOUNDS, Reason.NULL_POINTER, Reason.ABORT, Reason.ARITHMETIC);
    byte[] before = ImageDecoder.decode(SAMPLES.get(2).file, MOST_PIXELS).rgba();
    Random random = new Random(1);
    int images = 0;
    int refusals = 0;
    for (int round = 0; round < 6000; round++) {
      byte[] file = corrupt(SAMPLES.get(round % SAMPLES.size()).file, random);
      byte[] copy = file.clone();
      try {
        ImageDecoder.decode(file, MOST_PIXELS);
        images++;
      } catch (IOException e) {
        refusals++;
      } catch (SandboxException e) {
        assertTrue(bugsOfC.contains(e.reason()), e::getMessage);
      }
      assertArrayEquals(copy, file);
    }
    assertTrue(images > 600 && refusals > 600, images + " images and " + refusals + " refusals");
    assertArrayEquals(before, ImageDecoder.decode(SAMPLES.get(2).file, MOST_PIXELS).rgba());
  }
}
