package org.cherijni.scan;

import java.util.function.IntPredicate;

/** Quotes names from an archive, which may hold anything. */
final class Text {
  private Text() {}

  /** Cannot start a line, move the cursor or reorder what a terminal shows. */
  static String printable(Object value) {
    return escape(
        value.toString(), letter -> Character.isISOControl(letter) || Character.getType(letter) == Character.FORMAT);
  }

  static String json(Object value) {
    if (value == null) {
      return "null";
    }
    return '"' + escape(value.toString(), letter -> letter < ' ' || letter > '~' || letter == '"' || letter == '\\')
        + '"';
  }

  static String shellWord(String word) {
    return word.matches("[\\w:=,./+-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
  }

  static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }

  private static String escape(String text, IntPredicate isUnsafe) {
    StringBuilder result = new StringBuilder();
    text.chars().forEach(
        letter -> result.append(isUnsafe.test(letter) ? String.format("\\u%04x", letter) : (char) letter));
    return result.toString();
  }
}
