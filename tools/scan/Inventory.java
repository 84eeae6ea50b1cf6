package org.cherijni.scan;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The native code that an application holds. */
final class Inventory {
  /** Those that a JVM on x86-64 Linux with glibc could load. */
  final List<Library> libraries = new ArrayList<>();

  final List<Place> otherPlatforms = new ArrayList<>();
  final List<Place> sandboxFiles = new ArrayList<>();
  final List<NativeMethod> methods = new ArrayList<>();

  /** Jars, or loose class files, that call C through the foreign-function API. */
  final Set<Place> foreignFunctionUsers = new LinkedHashSet<>();
}
