package org.cherijni;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a native method in a sandbox. The JVM must be started with {@code -Xsandbox-jni}. Without that the method fails
 * with {@link UnsatisfiedLinkError}, unless {@code -Dorg.cherijni.unconfined=true} lets it run as plain JNI.
 *
 * <p>Two calls share C state only if they name the same sandbox class and the same scope, and that scope says so.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Sandbox {
  /** Which calls share a sandbox. */
  enum Scope {
    /** One sandbox for the whole JVM. */
    Global,
    /** One sandbox for each receiver, freed when that is collected. A static method's receiver is its class. */
    Object,
    /** A fresh sandbox for each call. */
    Method
  }

  /**
   * Which calls share a sandbox.
   *
   * @return the scope
   */
  Scope scope() default Scope.Global;

  /**
   * The code to run: {@code NAME.sandbox} or else {@code libNAME.so}, in a {@code path=} directory.
   *
   * @return {@code NAME}
   */
  String SandboxClass();
}
