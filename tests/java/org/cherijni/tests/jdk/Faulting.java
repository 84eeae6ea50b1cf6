package org.cherijni.tests.jdk;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.awt.Font;
import java.awt.RenderingHints;
import java.awt.color.ColorSpace;
import java.awt.color.ICC_ColorSpace;
import java.awt.color.ICC_Profile;
import java.awt.font.GlyphVector;
import java.awt.image.BufferedImage;
import java.awt.image.ColorConvertOp;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.jar.JarFile;
import java.util.zip.Adler32;
import java.util.zip.Deflater;
import java.util.zip.Inflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import javax.imageio.ImageIO;
import javax.imageio.ImageReader;
import javax.imageio.ImageWriteParam;
import javax.imageio.ImageWriter;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.junit.jupiter.api.function.Executable;

/** Runs under jdk=all on a JDK whose libraries have the bugs in tests/jdk/faulty.c. Each would end a plain JVM. */
final class Faulting {
  private Faulting() {}

  /** Is loaded from an archive. */
  static final class Packed {}

  static final class Eager {
    static final long CALLS = callsToInflate();
  }

  public static void main(String[] arguments) throws Exception {
    jpeg();
    lcms();
    fonts();
    zip();
    archives(Path.of(arguments[0]));
    collectGarbage();
    System.out.println("done");
  }

  private static void fails(String sandbox, Reason reason, String words, Executable use) {
    SandboxException thrown = assertThrows(SandboxException.class, use);
    assertEquals(reason, thrown.reason(), thrown::toString);
    assertTrue(thrown.getMessage().contains("\"jdk-" + sandbox + '"'), thrown::toString);
    assertTrue(thrown.getMessage().contains(words), thrown::toString);
  }

  private static void crashes(String sandbox, Executable use) {
    fails(sandbox, Reason.NULL_POINTER, "", use);
  }

  private static void jpeg() throws IOException {
    ImageWriter writer = ImageIO.getImageWritersByFormatName("jpeg").next();
    byte[][] files = new byte[16][];
    for (int width = 13; width < files.length; width++) {
      files[width] =
          Work.encode(writer, Work.picture(width, BufferedImage.TYPE_INT_RGB), ImageWriteParam.MODE_DISABLED);
    }
    ImageReader reader = ImageIO.getImageReadersByFormatName("jpeg").next();
    String right = Work.digest(Work.on(reader, files[15]).read(0));
    ImageReader begun = Work.on(ImageIO.getImageReadersByFormatName("jpeg").next(), files[15]);
    begun.getWidth(0);
    ImageReader waiting = Work.on(ImageIO.getImageReadersByFormatName("jpeg").next(), files[15]);

    crashes("jpeg", () -> Work.on(reader, files[13]).read(0));
    assertEquals(right, Work.digest(Work.on(reader, files[15]).read(0)));
    assertEquals(right, Work.digest(waiting.read(0)));
    fails("jpeg", Reason.USE_AFTER_FREE, "the picture that this reader had begun was lost", () -> begun.read(0));
    begun.dispose();

    fails("jpeg", Reason.ACCESS_DENIED, "structPointer", () -> Work.on(reader, files[14]).read(0));
    assertEquals(right, Work.digest(ImageIO.read(new ByteArrayInputStream(files[15]))));
    assertArrayEquals(
        files[15], Work.encode(writer, Work.picture(15, BufferedImage.TYPE_INT_RGB), ImageWriteParam.MODE_DISABLED));
  }

  private static void lcms() {
    ICC_Profile profile = Work.copyOf(ColorSpace.CS_LINEAR_RGB);
    BufferedImage image = Work.picture(9, BufferedImage.TYPE_INT_RGB);
    ColorConvertOp before = new ColorConvertOp(new ICC_ColorSpace(profile), null);
    String unedited = Work.digest(before.filter(image, null));
    profile.setData(ICC_Profile.icSigRedTRCTag, Work.copyOf(ColorSpace.CS_sRGB).getData(ICC_Profile.icSigRedTRCTag));
    String edited = Work.digest(new ColorConvertOp(new ICC_ColorSpace(profile), null).filter(image, null));
    assertNotEquals(unedited, edited);
    float[] colour = {.2f, .5f, .7f};
    float[] gray = ColorSpace.getInstance(ColorSpace.CS_GRAY).fromRGB(colour);

    crashes("lcms", () -> profile.getData(13));
    assertEquals(unedited, Work.digest(before.filter(image, null)));
    assertEquals(edited, Work.digest(new ColorConvertOp(new ICC_ColorSpace(profile), null).filter(image, null)));

    fails("lcms", Reason.ACCESS_DENIED, "sun.java2d.Disposer.addRecord", () -> profile.getData(14));
    assertArrayEquals(gray, ColorSpace.getInstance(ColorSpace.CS_GRAY).fromRGB(colour));
  }

  private static Font load(byte[] file) throws Exception {
    return Font.createFont(Font.TRUETYPE_FONT, new ByteArrayInputStream(file)).deriveFont(20f);
  }

  private static String drawn(Font font, String text) {
    GlyphVector shaped = font.layoutGlyphVector(Work.CONTEXT, text.toCharArray(), 0, text.length(), 0);
    return Work.digest(Work.draw(font, RenderingHints.VALUE_TEXT_ANTIALIAS_ON, text))
        + Work.digest(shaped.getOutline());
  }

  private static void drawGlyph(Font font, int code) {
    Work.picture(30, BufferedImage.TYPE_INT_RGB)
        .createGraphics()
        .drawGlyphVector(font.createGlyphVector(Work.CONTEXT, new int[] {code}), 2, 20);
  }

  private static void fonts() throws Exception {
    byte[] file = Files.readAllBytes(Work.FONT);
    Font font = load(file);
    String cached = drawn(font, "abc");
    Font reference = load(file);
    List<Runnable> faults = new ArrayList<>();
    faults.add(() -> crashes("fonts", () -> drawGlyph(font, 113)));
    faults.add(() -> fails("fonts", Reason.OUT_OF_BOUNDS, "a glyph of 60000 by", () -> drawGlyph(font, 114)));
    faults.add(() -> crashes("fonts", () -> drawGlyph(font, 115)));
    GlyphVector odd = font.createGlyphVector(Work.CONTEXT, new int[] {116});
    faults.add(() -> fails("fonts", Reason.OUT_OF_BOUNDS, "a malformed outline", odd::getOutline));
    faults.add(() -> crashes("fonts", () -> drawn(font, "thirteenchars")));
    faults.add(() -> crashes("fonts", () -> drawn(load(Arrays.copyOf(file, 1_300_000)), "abc")));
    char letter = 'd';
    for (Runnable fault : faults) {
      String fresh = "a" + letter++; // With a glyph that this font's cache does not have.
      String right = drawn(reference, fresh);
      fault.run();
      assertEquals(cached, drawn(font, "abc"));
      assertEquals(right, drawn(font, fresh));
    }
  }

  private static void inflate(Inflater inflater, String input) throws Exception {
    inflater.reset();
    inflater.setInput(input.getBytes());
    inflater.inflate(new byte[64]);
  }

  private static byte[] finish(Deflater deflater, byte[] input) {
    byte[] output = new byte[input.length + 64];
    deflater.reset();
    deflater.setInput(input);
    deflater.finish();
    int size = 0;
    while (!deflater.finished()) {
      size += deflater.deflate(output, size, output.length - size);
    }
    return Arrays.copyOf(output, size);
  }

  private static void zip() throws Exception {
    byte[] text = Work.text(20_000);
    Deflater deflater = new Deflater();
    deflater.setLevel(1);
    byte[] packed = finish(deflater, text);
    byte[] restored = new byte[text.length];
    Inflater begun = new Inflater();
    begun.setInput(packed);
    begun.inflate(restored, 0, 10);
    Inflater inflater = new Inflater();

    crashes("zip", () -> inflate(inflater, "crash"));
    fails("zip", Reason.USE_AFTER_FREE, "the stream that this Inflater had begun was lost",
        () -> begun.inflate(restored));
    begun.end();
    fails("zip", Reason.OUT_OF_BOUNDS, "counts of 0 and 65 bytes for buffers of 4 and 64",
        () -> inflate(inflater, "long"));
    fails("zip", Reason.OUT_OF_BOUNDS, "counts of -9 and 0 bytes", () -> inflate(inflater, "back"));
    crashes("zip", () -> finish(deflater, "crash".getBytes()));
    crashes("zip", () -> new Adler32().update("crash".getBytes()));

    assertArrayEquals(packed, finish(deflater, text));
    inflater.reset();
    inflater.setInput(packed);
    assertEquals(text.length, inflater.inflate(restored));
    assertArrayEquals(text, restored);
  }

  private static long callsOf(Executable use) {
    long before = Sandboxes.statistics("jdk-zip").calls();
    assertDoesNotThrow(use);
    return Sandboxes.statistics("jdk-zip").calls() - before;
  }

  private static long callsToInflate() {
    Inflater inflater = new Inflater();
    inflater.setInput(finish(new Deflater(), new byte[9]));
    return callsOf(() -> assertEquals(9, inflater.inflate(new byte[9])));
  }

  private static byte[] contents(ZipFile archive, String entry) throws IOException {
    try (InputStream stream = archive.getInputStream(archive.getEntry(entry))) {
      return stream.readAllBytes();
    }
  }

  private static void archives(Path jar) throws Exception {
    String name = Packed.class.getName();
    String entry = name.replace('.', '/') + ".class";
    byte[] code = ClassLoader.getSystemResourceAsStream(entry).readAllBytes();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream archive = new ZipOutputStream(bytes)) {
      archive.putNextEntry(new ZipEntry(entry));
      archive.write(code);
    }
    Files.write(jar, bytes.toByteArray());

    JarFile shared = new JarFile(jar.toFile());
    assertNotEquals(0, callsOf(() -> assertArrayEquals(code, contents(shared, entry))));
    URL inside = URI.create("jar:" + jar.toUri() + "!/" + entry).toURL();
    assertNotEquals(0, callsOf(() -> inside.openStream().readAllBytes()));

    URLClassLoader standard = new URLClassLoader(new URL[] {jar.toUri().toURL()}, null);
    assertEquals(0, callsOf(() -> standard.loadClass(name)));
    assertEquals(0, callsOf(() -> assertArrayEquals(code, standard.getResourceAsStream(entry).readAllBytes())));

    // This one gets the inflater that the application has just used, and hands it back.
    class Own extends ClassLoader {
      Own() {
        super(null);
      }

      @Override
      protected Class<?> findClass(String wanted) throws ClassNotFoundException {
        try {
          byte[] file = contents(shared, entry);
          return defineClass(wanted, file, 0, file.length);
        } catch (IOException failure) {
          throw new ClassNotFoundException(wanted, failure);
        }
      }

      byte[] doOtherWork() throws IOException {
        return contents(shared, entry);
      }
    }
    assertEquals(0, callsOf(() -> assertNotNull(new Own().loadClass(name))));
    assertNotEquals(0, callsOf(() -> assertArrayEquals(code, new Own().doOtherWork())));

    ClassLoader initializing = new ClassLoader(null) {
      @Override
      protected Class<?> findClass(String wanted) throws ClassNotFoundException {
        return Class.forName(wanted);
      }
    };
    initializing.loadClass(Eager.class.getName());
    assertNotEquals(0, Eager.CALLS);
  }

  // What is left from ended instances goes to the JDK's Disposer and Cleaner, and each must then serve what comes next.
  private static void collectGarbage() throws Exception {
    for (int round = 0; round < 2; round++) {
      CountDownLatch served = new CountDownLatch(1);
      Class<?> record = Class.forName("sun.java2d.DisposerRecord");
      Object counting = Proxy.newProxyInstance(null, new Class<?>[] {record}, (proxy, method, arguments) -> {
        served.countDown();
        return null;
      });
      Class.forName("sun.java2d.Disposer")
          .getMethod("addRecord", Object.class, record)
          .invoke(null, new Object(), counting);
      do {
        System.gc();
      } while (!served.await(10, TimeUnit.MILLISECONDS));
    }
    for (String name : new String[] {"jdk-jpeg", "jdk-lcms", "jdk-fonts", "jdk-zip"}) {
      System.out.println(name + " " + Sandboxes.statistics(name).faults());
    }
  }
}
