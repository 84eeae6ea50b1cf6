package org.cherijni.examples;

import java.io.IOException;
import org.cherijni.Sandbox;

/** Decodes PNG and JPEG files that anyone may have made. Each gets a fresh sandbox, so none can affect the next. */
public final class ImageDecoder {
  /** Rows from the top, with a byte each of red, green, blue and alpha for every pixel. */
  public record Image(int width, int height, byte[] rgba) {}

  private ImageDecoder() {}

  /**
   * Decodes one file. One that makes the decoder misbehave throws {@link org.cherijni.SandboxException}.
   *
   * @param mostPixels a small file can describe a huge image
   * @throws IOException if the file is corrupt, of another format, or has too many pixels
   */
  public static Image decode(byte[] file, int mostPixels) throws IOException {
    int[] size = new int[2];
    byte[] rgba = decodePixels(file, mostPixels, size);
    // What comes out of a sandbox is no more to be trusted than what went in.
    long pixels = (long) size[0] * size[1];
    if (rgba == null || size[0] <= 0 || size[1] <= 0 || pixels > mostPixels || rgba.length != 4 * pixels) {
      throw new IOException("Corrupt image");
    }
    return new Image(size[0], size[1], rgba);
  }

  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "image")
  private static native byte[] decodePixels(byte[] file, int mostPixels, int[] size) throws IOException;
}
