package org.cherijni.tests.restart.com.sun.jna;

import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import org.cherijni.Sandbox;

/** Its name makes it a shaded copy of JNA's, with that profile's initialisers. See tests/native/restart/forgetful.c. */
public final class Native {
  private static final String NAME = "forgetful";

  private Native() {}

  @Sandbox(SandboxClass = NAME) public static native long findSymbol(String name);
  @Sandbox(SandboxClass = NAME) public static native long registerMethod(Object argument);
  @Sandbox(SandboxClass = NAME) public static native int invokeInt(long function, int flags, Object[] arguments);

  /** As JNA's interface mapping. */
  public static <T> T load(Class<T> type) {
    Map<String, Long> functions = new HashMap<>();
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
        (proxy, method,
            arguments) -> invokeInt(functions.computeIfAbsent(method.getName(), Native::findSymbol), 0, arguments)));
  }
}
