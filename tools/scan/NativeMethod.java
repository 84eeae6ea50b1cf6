package org.cherijni.scan;

import java.util.List;

/** {@code owner} has slashes. {@code sandboxClass} and {@code scope} are null unless the method is annotated. */
record NativeMethod(Place place, String owner, String name, String descriptor, String sandboxClass, String scope) {
  String className() {
    return owner.replace('/', '.');
  }

  /** Its package's words. */
  List<String> packageWords() {
    List<String> words = List.of(owner.split("/", -1));
    return words.subList(0, words.size() - 1);
  }

  /** How many leading words its package has in common with that of a class. */
  int closenessTo(String otherOwner) {
    String[] other = otherOwner.split("/", -1);
    List<String> own = packageWords();
    int count = 0;
    while (count < Math.min(own.size(), other.length - 1) && own.get(count).equals(other[count])) {
      count++;
    }
    return otherOwner.equals(owner) ? Integer.MAX_VALUE : count;
  }

  /** The C function's name. An overloaded one adds two underscores and its parameters. */
  String symbol() {
    return "Java_" + mangle(owner + "/" + name);
  }

  /** What the C names of its package's native methods start with. */
  String packagePrefix() {
    return "Java_" + mangle(owner.contains("/") ? owner.substring(0, owner.lastIndexOf('/') + 1) : owner + "/");
  }

  static String mangle(String name) {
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
