package org.cherijni.tests.groups.one;

import org.cherijni.tests.groups.Unpacker;

/** See tests/native/groups. Each class is in a package of its own, so that no two share a Java half. */
public final class First {
  static {
    Unpacker.load("group_diary");
    Unpacker.load("group_first");
    initIDs();
  }

  private First() {}

  private static native void initIDs();

  public static native String diary();

  public static native void abort();
}
