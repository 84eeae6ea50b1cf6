package java.cherijni.jdk;

import java.nio.ByteBuffer;

/** Declares the functions of sandbox-classes/jdk/, which run in the sandbox. They are called by name. */
final class Helpers {
  /** To read this initialises the class. */
  static final Class<?> CLASS = Helpers.class;

  private Helpers() {}

  static native long allocate(int size);

  static native ByteBuffer share(long memory, int size);

  static native void free(long memory);

  static native void dispose(long function, long pointer);

  /** Inflater.inflateBufferBuffer, with a {@link Zip.Progress} in the inflater's place. */
  static native long inflate(Object progress, long stream, long input, int inputSize, long output, int outputSize);

  /** JPEGImageReader.readImage, with fewer copies of its arrays. */
  static native boolean readImage(Object reader, int index, long structure, Object row, int bands, Object order,
      Object sizes, int x, int y, int width, int height, int stepX, int stepY, Object q, Object dc, Object ac,
      int firstPass, int lastPass, boolean wantsUpdates);

  /** Frees a glyph, and gives its measures followed by its pixels. */
  static native byte[] takeGlyph(long glyph);
}
