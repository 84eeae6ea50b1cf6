package org.cherijni.scan;

import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;

/** A shared library for this platform. */
final class Library {
  final Place place;

  /** What the JVM would be asked to load: the real path of a file on disk, or an entry's file name. */
  final String loadedAs;

  /** The symbols that start with Java_. */
  final NavigableSet<String> functions = new TreeSet<>();

  /** Strings that could name a class whose methods JNI_OnLoad registers. */
  final Set<String> classNames = new TreeSet<>();

  String soname = "";
  boolean hasOnLoad;

  Library(Place place, String loadedAs) {
    this.place = place;
    this.loadedAs = loadedAs;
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

  private boolean exportsPrefix(String prefix) {
    String next = functions.ceiling(prefix);
    return next != null && next.startsWith(prefix);
  }
}
