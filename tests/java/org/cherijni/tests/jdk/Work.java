package org.cherijni.tests.jdk;

import java.awt.Color;
import java.awt.Font;
import java.awt.Graphics2D;
import java.awt.Image;
import java.awt.RenderingHints;
import java.awt.Shape;
import java.awt.Toolkit;
import java.awt.color.ColorSpace;
import java.awt.color.ICC_ColorSpace;
import java.awt.color.ICC_Profile;
import java.awt.font.FontRenderContext;
import java.awt.font.GlyphVector;
import java.awt.font.TextAttribute;
import java.awt.font.TextLayout;
import java.awt.geom.AffineTransform;
import java.awt.geom.PathIterator;
import java.awt.image.BufferedImage;
import java.awt.image.ColorConvertOp;
import java.awt.image.PixelGrabber;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.Checksum;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.Inflater;
import javax.imageio.IIOImage;
import javax.imageio.ImageIO;
import javax.imageio.ImageReadParam;
import javax.imageio.ImageReader;
import javax.imageio.ImageWriteParam;
import javax.imageio.ImageWriter;
import javax.imageio.stream.ImageOutputStream;
import javax.imageio.stream.MemoryCacheImageInputStream;
import javax.imageio.stream.MemoryCacheImageOutputStream;

/** Uses the JDK's four libraries in many ways, and prints what each use gave. */
final class Work {
  static final Path FONT = Path.of("/usr/share/fonts/truetype/dejavu/DejaVuSerif.ttf");
  static final FontRenderContext CONTEXT = new FontRenderContext(null, true, false);

  private Work() {}

  public static void main(String[] libraries) throws Exception {
    for (String library : libraries) {
      switch (library) {
        case "jpeg" -> jpeg();
        case "lcms" -> lcms();
        case "fonts" -> fonts();
        default -> zip();
      }
    }
  }

  private static void show(String what, Callable<Object> use) {
    try {
      System.out.println(what + ": " + use.call());
    } catch (Exception failure) {
      System.out.println(what + " threw " + failure);
    }
  }

  static String digest(byte[] bytes) {
    return bytes.length + "/" + Arrays.hashCode(bytes);
  }

  static String digest(BufferedImage image) {
    int width = image.getWidth();
    return width + "/" + Arrays.hashCode(image.getRaster().getPixels(0, 0, width, image.getHeight(), (int[]) null));
  }

  static String digest(Shape shape) {
    int hash = 0;
    float[] points = new float[6];
    for (PathIterator path = shape.getPathIterator(null); !path.isDone(); path.next()) {
      hash = 31 * (31 * hash + path.currentSegment(points)) + Arrays.hashCode(points);
    }
    return shape.getBounds2D() + "/" + hash;
  }

  static BufferedImage picture(int width, int type) {
    BufferedImage image = new BufferedImage(width, 48, type);
    Random random = new Random(width);
    for (int at = 0; at < width * 48; at++) {
      for (int band = 0; band < image.getRaster().getNumBands(); band++) {
        image.getRaster().setSample(at % width, at / width, band, at % width * (band + 1) % 200 + random.nextInt(56));
      }
    }
    return image;
  }

  static byte[] encode(ImageWriter writer, BufferedImage image, int progressiveMode) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ImageOutputStream stream = new MemoryCacheImageOutputStream(bytes)) {
      ImageWriteParam parameters = writer.getDefaultWriteParam();
      parameters.setProgressiveMode(progressiveMode);
      writer.setOutput(stream);
      writer.write(null, new IIOImage(image, null, null), parameters);
    }
    return bytes.toByteArray();
  }

  static ImageReader on(ImageReader reader, byte[] bytes) {
    reader.setInput(new MemoryCacheImageInputStream(new ByteArrayInputStream(bytes)));
    return reader;
  }

  private static void jpeg() throws IOException {
    ImageWriter writer = ImageIO.getImageWritersByFormatName("jpeg").next();
    ImageReader reader = ImageIO.getImageReadersByFormatName("jpeg").next();
    reader.addIIOReadWarningListener((source, warning) -> System.out.println("warning: " + warning));
    for (int type : new int[] {BufferedImage.TYPE_3BYTE_BGR, BufferedImage.TYPE_BYTE_GRAY}) {
      for (int mode : new int[] {ImageWriteParam.MODE_DISABLED, ImageWriteParam.MODE_DEFAULT}) {
        byte[] file = encode(writer, picture(301, type), mode);
        show("written", () -> digest(file));
        show("read", () -> digest(on(reader, file).read(0)));
        show("subsampled", () -> {
          ImageReadParam parameters = reader.getDefaultReadParam();
          parameters.setSourceSubsampling(3, 2, 1, 1);
          return digest(reader.read(0, parameters));
        });
        show("cut short", () -> digest(on(reader, Arrays.copyOf(file, file.length / 2)).read(0)));
        show("no header", () -> digest(on(reader, Arrays.copyOfRange(file, 40, 900)).read(0)));
        show("toolkit", () -> {
          Image image = Toolkit.getDefaultToolkit().createImage(file);
          int[] pixels = new int[301 * 48];
          return new PixelGrabber(image, 0, 0, 301, 48, pixels, 0, 301).grabPixels() + " " + Arrays.hashCode(pixels);
        });
      }
    }
    byte[] file = encode(writer, picture(900, BufferedImage.TYPE_INT_RGB), ImageWriteParam.MODE_DISABLED);
    byte[] twice = ByteBuffer.allocate(2 * file.length).put(file).put(file).array();
    show("one after another", () -> digest(on(reader, twice).read(0)) + digest(reader.read(1)));
    InputStream nesting = new ByteArrayInputStream(file) {
      @Override
      public int read(byte[] bytes, int offset, int size) {
        show("within another", () -> digest(ImageIO.read(new ByteArrayInputStream(file))));
        if (available() < 4000) {
          throw new IllegalStateException("the stream failed");
        }
        return super.read(bytes, offset, size);
      }
    };
    reader.setInput(new MemoryCacheImageInputStream(nesting));
    show("around others", () -> digest(reader.read(0)));
    reader.dispose();
    show("disposed of", () -> on(reader, new byte[1]));
  }

  static ICC_Profile copyOf(int colorSpace) {
    return ICC_Profile.getInstance(ICC_Profile.getInstance(colorSpace).getData());
  }

  private static void lcms() {
    BufferedImage image = picture(64, BufferedImage.TYPE_INT_RGB);
    for (int space : new int[] {ColorSpace.CS_GRAY, ColorSpace.CS_LINEAR_RGB, ColorSpace.CS_CIEXYZ}) {
      show("converted", () -> digest(new ColorConvertOp(ColorSpace.getInstance(space), null).filter(image, null)));
      show("colour", () -> Arrays.toString(ColorSpace.getInstance(space).fromRGB(new float[] {.2f, .5f, .7f})));
    }
    ICC_Profile profile = copyOf(ColorSpace.CS_LINEAR_RGB);
    profile.setData(ICC_Profile.icSigRedTRCTag, copyOf(ColorSpace.CS_sRGB).getData(ICC_Profile.icSigRedTRCTag));
    show("edited", () -> digest(new ColorConvertOp(new ICC_ColorSpace(profile), null).filter(image, null)));
    show("tag", () -> digest(profile.getData(ICC_Profile.icSigRedTRCTag)));
    show("whole", () -> digest(copyOf(ColorSpace.CS_GRAY).getData()));
    show("no such tag", () -> profile.getData(42));
    show("bad tag", () -> {
      profile.setData(ICC_Profile.icSigRedTRCTag, new byte[16]);
      return "";
    });
    byte[] damaged = profile.getData();
    Arrays.fill(damaged, 128, damaged.length, (byte) 0x7f);
    show("bad profile", () -> digest(ICC_Profile.getInstance(damaged).getData()));
  }

  static BufferedImage draw(Font font, Object antialiasing, String text) {
    BufferedImage image = new BufferedImage(200, 60, BufferedImage.TYPE_INT_RGB);
    Graphics2D graphics = image.createGraphics();
    graphics.setColor(Color.ORANGE);
    graphics.setRenderingHint(RenderingHints.KEY_TEXT_ANTIALIASING, antialiasing);
    graphics.setFont(font);
    graphics.drawString(text, 3, 40);
    return image;
  }

  private static void fonts() throws Exception {
    List<Font> fonts = new ArrayList<>(List.of(new Font(Font.SANS_SERIF, Font.PLAIN, 1)));
    fonts.add(Font.createFont(Font.TRUETYPE_FONT, FONT.toFile()).deriveFont(Font.BOLD | Font.ITALIC));
    try (InputStream stream = Files.newInputStream(FONT)) {
      Font font = Font.createFont(Font.TRUETYPE_FONT, stream);
      fonts.add(font.deriveFont(Map.of(TextAttribute.KERNING, 1, TextAttribute.LIGATURES, 1)));
    }
    for (Font each : fonts) {
      Font font = each.deriveFont(17f);
      for (Object antialiasing :
          List.of(RenderingHints.VALUE_TEXT_ANTIALIAS_OFF, RenderingHints.VALUE_TEXT_ANTIALIAS_ON,
              RenderingHints.VALUE_TEXT_ANTIALIAS_LCD_HRGB, RenderingHints.VALUE_TEXT_ANTIALIAS_LCD_VBGR)) {
        show("drawn", () -> digest(draw(font, antialiasing, "AVA office, été")));
      }
      Object smooth = RenderingHints.VALUE_TEXT_ANTIALIAS_ON;
      show("turned", () -> digest(draw(font.deriveFont(AffineTransform.getRotateInstance(-.2)), smooth, "Turned")));
      show("large", () -> digest(draw(font.deriveFont(150f), smooth, "g")));
      show("flat", () -> digest(draw(font.deriveFont(AffineTransform.getScaleInstance(1e6, 1e-6)), smooth, "g")));
      show("not a number", () -> digest(draw(font.deriveFont(Float.NaN), smooth, "g")));
      show("shaped", () -> digest(new TextLayout("سلام e\u0301 fi", font, CONTEXT).getOutline(null)));
      GlyphVector glyphs = font.createGlyphVector(CONTEXT, "Quartz ");
      show("measured", () -> glyphs.getVisualBounds() + " " + font.getMaxCharBounds(CONTEXT) + font.getNumGlyphs());
    }
    byte[] file = Files.readAllBytes(FONT);
    for (int at = 12; at < 12 + 16 * file[5]; at += 16) {
      file[at] = new String(file, at, 4).equals("hhea") ? (byte) 'x' : file[at];
    }
    show("bad font",
        ()
            -> digest(draw(Font.createFont(Font.TRUETYPE_FONT, new ByteArrayInputStream(file)).deriveFont(9f),
                RenderingHints.VALUE_TEXT_ANTIALIAS_ON, "bad")));
  }

  static byte[] text(int size) {
    Random random = new Random(size);
    byte[] bytes = new byte[size];
    for (int at = 0; at < size; at++) {
      bytes[at] = at > 300 && at % 4096 < 3000 ? bytes[at - 300] : (byte) ('a' + random.nextInt(20));
    }
    return bytes;
  }

  static byte[] gzip(byte[] bytes) throws IOException {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (GZIPOutputStream stream = new GZIPOutputStream(packed)) {
      stream.write(bytes);
    }
    return packed.toByteArray();
  }

  static byte[] gunzip(byte[] packed) throws IOException {
    return new GZIPInputStream(new ByteArrayInputStream(packed)).readAllBytes();
  }

  private static ByteBuffer buffer(boolean isDirect, int size) {
    return (isDirect ? ByteBuffer.allocateDirect(size + 3) : ByteBuffer.allocate(size + 3)).position(3).slice();
  }

  private static ByteBuffer buffer(boolean isDirect, byte[] bytes) {
    return buffer(isDirect, bytes.length).put(bytes).flip();
  }

  private static byte[] deflate(Deflater deflater, ByteBuffer input, ByteBuffer output, int flush) {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    deflater.setInput(input);
    int size;
    do {
      size = deflater.deflate(output.clear(), flush);
      byte[] piece = new byte[size];
      output.get(0, piece);
      packed.writeBytes(piece);
    } while (!deflater.finished() && (size == output.capacity() || !deflater.needsInput()));
    return packed.toByteArray();
  }

  private static String inflate(byte[] packed, byte[] words, boolean isDirect, ByteBuffer output) {
    Inflater inflater = new Inflater();
    inflater.setInput(buffer(isDirect, packed));
    int hash = 0;
    String ending = "";
    try {
      while (!inflater.finished() && !inflater.needsInput()) {
        inflater.inflate(output.clear());
        hash = 31 * hash + output.flip().hashCode() + inflater.getRemaining();
        if (inflater.needsDictionary()) {
          inflater.setDictionary(buffer(isDirect, words));
        }
      }
    } catch (DataFormatException error) {
      ending = error.getMessage() + output.flip().hashCode();
    }
    ending += List.of(hash, inflater.getAdler(), inflater.getBytesRead(), inflater.getBytesWritten());
    inflater.end();
    return ending;
  }

  private static void zip() {
    byte[] text = text(700_000);
    byte[] words = text(1000);
    show("gzip", () -> digest(gzip(text)) + Arrays.equals(text, gunzip(gzip(text))));
    Random random = new Random(1);
    Deflater deflater = new Deflater();
    for (int round = 0; round < 12; round++) {
      ByteBuffer output = buffer(round % 2 == 0, new int[] {700, 70_000, 1 << 20}[round % 3]);
      boolean isDirect = round % 4 < 2;
      int cut = random.nextInt(text.length);
      deflater.reset();
      deflater.setLevel(new int[] {0, 1, 6, 0}[round / 3]);
      if (round % 5 == 1) {
        deflater.setDictionary(buffer(isDirect, words));
      }
      ByteArrayOutputStream packed = new ByteArrayOutputStream();
      ByteBuffer input = buffer(isDirect, text);
      packed.writeBytes(deflate(deflater, input.limit(cut), output, new int[] {0, 2, 3, 0}[round % 4]));
      deflater.setLevel(round > 9 ? 2 : new int[] {0, 1, 6, 0}[round / 3]);
      deflater.finish();
      while (!deflater.finished()) {
        packed.writeBytes(deflate(deflater, input.limit(text.length), output, Deflater.NO_FLUSH));
      }
      byte[] bytes = packed.toByteArray();
      show("deflated", () -> digest(bytes) + " " + deflater.getAdler());
      show("inflated", () -> inflate(bytes, words, isDirect, output));
      bytes[bytes.length * 3 / 4] ^= 0x55;
      show("damaged", () -> inflate(bytes, words, isDirect, output));
    }
    show("bad level", () -> new Deflater(77));
    for (Checksum sum : List.of(new Adler32(), new CRC32())) {
      sum.update(7);
      sum.update(text, 5, text.length - 9);
      sum.update(buffer(true, words).position(4));
      show("sum", sum::getValue);
    }
  }
}
