package org.cherijni.scan;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.Manifest;

/** The jars that a manifest's Class-Path adds. */
final class ClassPathAttribute {
  private ClassPathAttribute() {}

  /** Leaves out what is missing, as the JVM does, and folders, which could be the whole disk. */
  static List<Path> jars(Path jar, byte[] manifest) throws IOException {
    String value =
        new Manifest(new ByteArrayInputStream(manifest)).getMainAttributes().getValue(Attributes.Name.CLASS_PATH);
    List<Path> jars = new ArrayList<>();
    for (String url : value == null ? new String[0] : value.trim().split("\\s+")) {
      String escaped = url.replaceFirst("^file:", "").replace("+", "%2B");
      try {
        Path path = jar.resolveSibling(URLDecoder.decode(escaped, StandardCharsets.UTF_8));
        if (Files.isRegularFile(path)) {
          jars.add(path);
        }
      } catch (IllegalArgumentException expected) {
        // It names no file, so the JVM finds none either.
      }
    }
    return jars;
  }
}
