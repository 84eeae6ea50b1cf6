package org.cherijni.tests.groups.three;

/** See tests/native/groups/group_maker.plain.c. */
public final class Third {
  private Third() {}

  public static native long make();

  public static native String take(long pointer);

  public static native boolean canOpen(String path);
}
