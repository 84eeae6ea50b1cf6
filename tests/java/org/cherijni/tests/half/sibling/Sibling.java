package org.cherijni.tests.half.sibling;

import org.cherijni.tests.half.helper.Helper;

/** The library's file names it. The class in its jar that uses addresses loads only when that is too late. */
public final class Sibling {
  private static final class Raw {
    static void write(long address) {
      Helper.UNSAFE.putInt(address, 1);
    }
  }

  private Sibling() {}

  public static void accept(long address) {
    Raw.write(address);
  }

  public static void accept(int number) {}
}
