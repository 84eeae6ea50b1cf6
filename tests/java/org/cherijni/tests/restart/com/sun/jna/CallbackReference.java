package org.cherijni.tests.restart.com.sun.jna;

import java.util.HashMap;
import java.util.Map;

/** Has one of the caches that JNA's profile names. */
public final class CallbackReference {
  public static final Map<Object, Long> callbackMap = new HashMap<>();

  private CallbackReference() {}
}
