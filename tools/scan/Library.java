package org.cherijni.scan;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** A shared library for this platform. */
final class Library {
  private static final Pattern OTHER_SYSTEM =
      Pattern.compile("(?i)(?<![a-z])(sunos|solaris|illumos|(free|net|open)bsd|dragonfly(bsd)?|android)(?![a-z])");

  /** For one that is only named, the class that names it. */
  final Place place;

  /** What the JVM would be asked to load: the real path of a file on disk, or an entry's file name. */
  final String loadedAs;

  /** The symbols that start with Java_. */
  final NavigableSet<String> functions = new TreeSet<>();

  /** Strings that could name a class whose methods JNI_OnLoad registers. */
  final Set<String> classNames = new TreeSet<>();

  final String soname;
  private final boolean hasOnLoad;

  private Library(Place place, String loadedAs, List<String> description) {
    this.place = place;
    this.loadedAs = loadedAs;
    soname = description.get(1);
    List<String> names = description.subList(2, description.size());
    functions.addAll(names.subList(0, names.indexOf("")));
    hasOnLoad = functions.remove("JNI_OnLoad");
    classNames.addAll(names.subList(names.indexOf(""), names.size()));
  }

  /** One that a class asks the system for, and that is not among the files. */
  static Library named(Inventory.Load load) {
    return new Library(load.place(), load.fileName(), List.of("", "", ""));
  }

  /** Adds an ELF file to the inventory. describe.cc reads it, and says what its output means. */
  static void read(Place place, Path file, Inventory inventory) throws IOException, ScanException {
    Process describe = new ProcessBuilder(System.getProperty("scan.describe"), file.toString())
                           .redirectError(ProcessBuilder.Redirect.INHERIT)
                           .start();
    List<String> description =
        List.of(new String(describe.getInputStream().readAllBytes(), StandardCharsets.UTF_8).split("\0", -1));
    switch (describe.onExit().join().exitValue() == 0 ? description.get(0) : "damaged") {
      case "library", "any-unix" -> {
        // Where the content does not tell, a jar's loader goes by the entry's name too.
        if (description.get(0).equals("any-unix") && place.isPacked() && OTHER_SYSTEM.matcher(place.name()).find()) {
          inventory.otherPlatforms.add(place);
        } else {
          String loadedAs = place.isPacked() ? place.fileName() : file.toRealPath().toString();
          inventory.libraries.add(new Library(place, loadedAs, description));
        }
      }
      case "other-platform" -> inventory.otherPlatforms.add(place);
      case "no-library" -> {
      }
      default -> throw new ScanException(place, "it is a damaged shared library");
    }
  }

  boolean usesJni() {
    return hasOnLoad || !functions.isEmpty();
  }

  boolean exports(NativeMethod method) {
    return functions.contains(method.symbol()) || exportsPrefix(method.symbol() + "__");
  }

  /** Whether the method is likely to be this library's, though it has no symbol here. */
  boolean isRelatedTo(NativeMethod method) {
    return classNames.contains(method.owner()) || exportsPrefix(method.packagePrefix());
  }

  /** Whether it has methods of classes whose names start so. */
  boolean serves(String prefix) {
    return exportsPrefix("Java_" + NativeMethod.mangle(prefix))
        || classNames.stream().anyMatch(name -> name.startsWith(prefix));
  }

  boolean isCalled(String fileName) {
    return place.fileName().equals(fileName) || soname.equals(fileName);
  }

  private boolean exportsPrefix(String prefix) {
    String next = functions.ceiling(prefix);
    return next != null && next.startsWith(prefix);
  }
}
