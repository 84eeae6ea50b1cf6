package org.cherijni.tests.half.client;

import org.cherijni.tests.half.helper.Helper;

/** Its jar loads no library, and has no Java_ symbol. Only RegisterNatives ties it to one. */
public final class Registered {
  private Registered() {}

  public static native long pointerTo(long address);

  public static int read(long address) {
    return Helper.UNSAFE.getInt(pointerTo(address));
  }
}
