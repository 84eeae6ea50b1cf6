package org.cherijni.scan;

/** {@code owner} has slashes. {@code sandboxClass} and {@code scope} are null unless the method is annotated. */
record NativeMethod(Place place, String owner, String name, String descriptor, String sandboxClass, String scope) {
  String className() {
    return owner.replace('/', '.');
  }

  /** The C function's name. An overloaded one adds two underscores and its parameters. */
  String symbol() {
    return "Java_" + mangle(owner + "/" + name);
  }

  /** What the C names of its package's native methods start with. */
  String packagePrefix() {
    return "Java_" + mangle(owner.contains("/") ? owner.substring(0, owner.lastIndexOf('/') + 1) : owner + "/");
  }

  private static String mangle(String name) {
    StringBuilder result = new StringBuilder();
    for (char letter : name.toCharArray()) {
      if (letter == '/' || letter == '_') {
        result.append(letter == '/' ? "_" : "_1");
      } else if (letter < 128 && Character.isLetterOrDigit(letter)) {
        result.append(letter);
      } else {
        result.append(String.format("_0%04x", (int) letter));
      }
    }
    return result.toString();
  }
}
