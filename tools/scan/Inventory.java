package org.cherijni.scan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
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

  /** A class that loads a library by a constant name, such as libhadoop.so. */
  record Load(Place place, String owner, String fileName, boolean isForeign) {}

  final List<Load> loads = new ArrayList<>();

  /** For a class that has its native methods registered by another class, that other class. */
  final Map<String, String> registrars = new HashMap<>();
}
