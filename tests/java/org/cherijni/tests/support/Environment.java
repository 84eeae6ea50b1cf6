package org.cherijni.tests.support;

import java.nio.file.Path;

/** Where this test JVM came from. scripts/java-tests sets the properties, and child JVMs inherit them. */
public final class Environment {
  /** The build directory. */
  public static final Path BUILD = Path.of(System.getProperty("tests.build"));

  /** The checkout. */
  public static final Path SOURCE = Path.of(System.getProperty("tests.source"));

  /** The kind of sandbox that {@code @Sandbox} methods run in. */
  public static final Kind KIND = Kind.valueOf(System.getProperty("tests.kind"));

  /** The JDK's feature release. */
  public static final int JDK = Runtime.version().feature();

  /** A kind of sandbox, and where the classes in tests/native are built for it. */
  public enum Kind {
    CAPABILITY("capability"),
    PROCESS("plain"),
    TRANSLATED("plain");

    private final String folder;

    Kind(String folder) {
      this.folder = folder;
    }

    public Path classes() {
      return BUILD.resolve("tests").resolve(folder);
    }
  }

  private Environment() {}

  public static boolean isCapability() {
    return KIND == Kind.CAPABILITY;
  }

  /** The build of tests/native/AREA/NAME.c that System.load takes. */
  public static Path plainLibrary(String name) {
    return Kind.PROCESS.classes().resolve("lib" + name + ".so");
  }
}
