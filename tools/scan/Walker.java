package org.cherijni.scan;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Visits every file of an application, and tells what each is by its content. What it cannot read is an error, since
 * native code could be there.
 */
final class Walker {
  private static final int DEEPEST_NESTING = 8;

  private final Inventory inventory;
  private final Set<Path> visited = new HashSet<>();
  private Allowance allowance;

  Walker(Inventory inventory) {
    this.inventory = inventory;
  }

  /** Takes what the user named. */
  void walk(Path input) throws ScanException {
    if (!visitPath(input)) {
      throw new ScanException(Place.onDisk(input), "it is not a jar, a folder, a class file or a native library");
    }
  }

  /** These all say whether the file was of a kind that matters. */
  private boolean visitPath(Path path) throws ScanException {
    try {
      if (!visited.add(path.toRealPath())) {
        return true;
      }
      if (Files.isDirectory(path)) {
        visitFolder(path);
        return true;
      }
      if (!Files.isRegularFile(path)) {
        return false;
      }
      allowance = new Allowance(Files.size(path));
      try (InputStream content = Files.newInputStream(path)) {
        return visitContent(Place.onDisk(path), content);
      }
    } catch (IOException | UncheckedIOException e) {
      throw new ScanException(Place.onDisk(path), describe(e));
    }
  }

  private void visitFolder(Path folder) throws IOException, ScanException {
    try (Stream<Path> children = Files.list(folder)) {
      // A dangling link holds nothing.
      for (Path child : children.filter(entry -> !Files.notExists(entry)).sorted().toList()) {
        visitPath(child);
      }
    }
  }

  private boolean visitContent(Place place, InputStream unbuffered) throws IOException, ScanException {
    InputStream content = new BufferedInputStream(unbuffered, Kind.SIGNATURE_SIZE);
    content.mark(Kind.SIGNATURE_SIZE);
    Kind kind =
        Kind.of(place.fileName(), new String(content.readNBytes(Kind.SIGNATURE_SIZE), StandardCharsets.ISO_8859_1));
    content.reset();
    switch (kind) {
      case CLASS -> ClassFile.read(place, allowance.readAll(content), inventory);
      case SANDBOX -> inventory.sandboxFiles.add(place);
      case OTHER_PLATFORM -> inventory.otherPlatforms.add(place);
      case ARCHIVE, ELF -> visitAsFile(place, kind, content);
      default -> {
        return false;
      }
    }
    return true;
  }

  // An archive is read from its directory, as the JVM reads it, and that needs a file.
  private void visitAsFile(Place place, Kind kind, InputStream content) throws IOException, ScanException {
    Path file = place.isPacked() ? Files.createTempFile("cheri-jni-scan", null) : Path.of(place.name());
    try {
      if (place.isPacked()) {
        try (OutputStream copy = Files.newOutputStream(file)) {
          allowance.copy(content, copy);
        }
      }
      if (kind == Kind.ELF) {
        Library.read(place, file, inventory);
      } else {
        for (Path neighbour : visitArchive(place, file)) {
          visitPath(neighbour);
        }
      }
    } finally {
      if (place.isPacked()) {
        Files.delete(file);
      }
    }
  }

  /** Gives the files that its manifest adds to the class path. */
  private List<Path> visitArchive(Place place, Path file) throws ScanException {
    if (place.depth() > DEEPEST_NESTING) {
      throw new ScanException(place, "archives are nested more than " + DEEPEST_NESTING + " deep");
    }
    List<Path> classPath = List.of();
    // Names that are not marked as UTF-8 need not be valid as that. Jars mark theirs.
    try (ZipFile archive = new ZipFile(file.toFile(), StandardCharsets.ISO_8859_1)) {
      // Each is opened as it is enumerated, which is the only way to tell apart entries of one name.
      for (var entries = archive.entries(); entries.hasMoreElements();) {
        ZipEntry entry = entries.nextElement();
        Place inner = new Place(place, entry.getName());
        try (InputStream content = archive.getInputStream(entry)) {
          allowance.countEntry();
          if (!place.isPacked() && entry.getName().equalsIgnoreCase(JarFile.MANIFEST_NAME)) {
            classPath = ClassPathAttribute.jars(file, allowance.readAll(content));
          } else {
            visitContent(inner, content);
          }
        } catch (IOException e) {
          throw new ScanException(inner, describe(e));
        }
      }
    } catch (IOException | IllegalArgumentException e) {
      throw new ScanException(place, "it is a damaged archive (" + e.getMessage() + ")");
    }
    return classPath;
  }

  private static String describe(Exception problem) {
    if (problem instanceof NoSuchFileException) {
      return "there is no such file";
    }
    return problem instanceof AccessDeniedException ? "permission denied" : problem.getMessage();
  }
}
