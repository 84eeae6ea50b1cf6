package org.cherijni.tests.groups;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.cherijni.tests.support.Environment;

/** Loads libraries as jars do: each from a new folder, which is then deleted. */
public final class Unpacker {
  private Unpacker() {}

  /** Loads the first, with the others beside it. */
  public static void load(String... names) {
    try {
      Path folder = Files.createTempDirectory("unpacked");
      for (String name : names) {
        Files.copy(Environment.plainLibrary(name), folder.resolve("lib" + name + ".so"));
      }
      System.load(folder.resolve("lib" + names[0] + ".so").toString());
      for (String name : names) {
        Files.delete(folder.resolve("lib" + name + ".so"));
      }
      Files.delete(folder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
