package org.cherijni.scan;

/** Quotes names from an archive, which may hold anything. */
final class Text {
  private Text() {}

  /** Cannot start a line, move the cursor or reorder what a terminal shows. */
  static String printable(Object value) {
    StringBuilder result = new StringBuilder();
    for (char letter : value.toString().toCharArray()) {
      boolean isUnsafe = Character.isISOControl(letter) || Character.getType(letter) == Character.FORMAT;
      result.append(isUnsafe ? String.format("\\u%04x", (int) letter) : letter);
    }
    return result.toString();
  }

  static String shellWord(String word) {
    return word.matches("[\\w:=,./+-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
  }

  static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }
}
