package org.cherijni.tests.support;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What this JVM's process uses. Memory is resident pages and page tables. */
public record Footprint(long kibibytes, int descriptors, int mappings) {
  /** Makes the Java heap's share constant. */
  public static final String[] FLAGS = {"-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:+UseG1GC"};

  /** Whether a process could run this library's code. A translated sandbox maps it too, but only to read it. */
  public static boolean hasCodeOf(String library, Path maps) throws IOException {
    return Files.readAllLines(maps).stream().anyMatch(line -> line.contains(library) && line.contains(" r-xp "));
  }

  public static Footprint now() {
    try {
      long kibibytes = Files.readAllLines(Path.of("/proc/self/status"))
                           .stream()
                           .filter(line -> line.startsWith("VmRSS:") || line.startsWith("VmPTE:"))
                           .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                           .sum();
      return new Footprint(
          kibibytes, new File("/proc/self/fd").list().length, Files.readAllLines(Path.of("/proc/self/maps")).size());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
