package org.cherijni.tests.groups.three;

/** See tests/native/groups/group_plug_in.plain.c. */
public final class PlugIn {
  private PlugIn() {}

  public static native long name();
}
