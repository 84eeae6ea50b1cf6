package org.cherijni.tests.libraries;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntSupplier;

/** Unpacks its library, loads it and deletes it, as jars from Maven Central do. */
public final class Unannotated implements IntSupplier {
  static {
    try {
      Path copy = Files.createTempFile("libunannotated", ".so");
      Files.write(
          copy, Files.readAllBytes(Path.of(System.getProperty("tests.build"), "tests/plain/libunannotated.so")));
      System.load(copy.toString());
      Files.delete(copy);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    initIDs();
  }

  private static native void initIDs();
  static native int named();
  static native int registered();
  static native int absent();
  static native void abort();

  @Override
  public int getAsInt() {
    return named() + registered();
  }
}
