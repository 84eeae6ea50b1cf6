package org.cherijni.tests.groups.two;

/** See tests/native/groups/group_inner.plain.c. */
public final class Second {
  private Second() {}

  public static native String diary();
}
