package org.cherijni.tests.half.second;

/** The natives of tests/native/half/neighbour.plain.c. */
public final class Neighbour {
  static {
    System.loadLibrary("neighbour");
  }

  private Neighbour() {}

  public static native long secretAddress();

  public static native int secret();
}
