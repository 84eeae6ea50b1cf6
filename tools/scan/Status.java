package org.cherijni.scan;

import java.util.Locale;

/** What becomes of a library or a native method, from best to worst. */
enum Status {
  SANDBOXED,
  /** The policy lets it load outside any sandbox. */
  TRUSTED,
  /** A method whose library comes only for other platforms. */
  UNUSED,
  /** A method whose library was not found, and which the policy would not let load unsandboxed. */
  GUARDED,
  /** A pattern matches the library only if its loader gives it a certain name. */
  UNCERTAIN,
  /** A method whose library was not found. */
  UNKNOWN,
  UNSANDBOXED;

  boolean passes() {
    return compareTo(GUARDED) <= 0;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
