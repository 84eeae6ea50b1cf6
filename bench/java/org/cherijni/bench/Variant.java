package org.cherijni.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A way to run the same native code. {@code @Sandbox} can be turned off, so the Java is the same too. */
enum Variant {
  PLAIN("plain"),
  /** Plain JNI, with inputs and outputs copied once more: what a sandbox with no other cost would have to do. */
  COPY("plain"),
  XCHECK("plain"),
  CAPABILITY("capability"),
  PROCESS("plain"),
  TRANSLATED("plain"),
  WASM2C("wasm2c"),
  ASAN("asan");

  private final String folder;

  Variant(String folder) {
    this.folder = folder;
  }

  static Variant current() {
    return valueOf(System.getProperty("bench.variant"));
  }

  private boolean isSandboxed() {
    return this == CAPABILITY || this == PROCESS || this == TRANSLATED;
  }

  List<String> flags() {
    String own = "-Dbench.variant=" + this;
    String sandboxes = "-Xsandbox-jni:path=build/bench/" + folder + ",path=build/examples/" + folder;
    if (isSandboxed()) {
      return List.of(own, this == TRANSLATED ? sandboxes + ",isolation=translated" : sandboxes);
    }
    String unconfined = "-Dorg.cherijni.unconfined=true";
    return this == XCHECK ? List.of(own, unconfined, "-Xcheck:jni") : List.of(own, unconfined);
  }

  /** Makes a sandbox class's functions available. */
  static void load(String name) {
    Variant variant = current();
    if (!variant.isSandboxed()) {
      Path own = Path.of("build/bench", variant.folder, "lib" + name + ".so");
      System.load((Files.exists(own) ? own : Path.of("build/examples/plain").resolve(own.getFileName()))
              .toAbsolutePath()
              .toString());
    }
  }
}
