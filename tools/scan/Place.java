package org.cherijni.scan;

import java.nio.file.Path;

/**
 * Where something was found: a file on disk, or the entry {@code name} of {@code archive}. An entry's name is only ever
 * printed and compared, never opened.
 */
record Place(Place archive, String name) {
  static Place onDisk(Path file) {
    return new Place(null, file.toString());
  }

  boolean isPacked() {
    return archive != null;
  }

  int depth() {
    return isPacked() ? archive.depth() + 1 : 0;
  }

  /** The archive that holds it, or else itself. */
  Place container() {
    return isPacked() ? archive : this;
  }

  String fileName() {
    return name.substring(name.lastIndexOf('/') + 1);
  }

  /** With its last slash, or empty. */
  String folder() {
    return name.substring(0, name.lastIndexOf('/') + 1);
  }

  @Override
  public String toString() {
    return isPacked() ? archive + "!/" + name : name;
  }
}
