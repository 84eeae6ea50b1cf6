package org.cherijni.tests.lifecycle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;

/** Loads its own copy of the diary's library, as an application that a server redeploys does. */
public final class PlugIn implements Consumer<String> {
  static {
    try {
      Path copy = Files.createTempFile("libdiary", ".so");
      Files.write(copy, Files.readAllBytes(Path.of(System.getProperty("tests.build"), "tests/plain/libdiary.so")));
      System.load(copy.toString());
      Files.delete(copy);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static native void begin(String file);

  @Override
  public void accept(String file) {
    begin(file);
  }
}
