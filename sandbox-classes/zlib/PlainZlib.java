package org.cherijni.examples;

import java.io.IOException;
import java.nio.ByteBuffer;

/** The same C as {@link Zlib}, built by plain clang and run without a sandbox, to compare with. */
final class PlainZlib {
  static {
    System.loadLibrary("plainzlib");
  }

  private PlainZlib() {}

  static native int gzip(ByteBuffer input, int length, ByteBuffer output) throws IOException;

  static native int gunzip(ByteBuffer input, int length, ByteBuffer output) throws IOException;
}
