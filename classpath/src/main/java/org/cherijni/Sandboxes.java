package org.cherijni;

import java.util.Objects;

/**
 * Controls sandboxes, by the names of their classes.
 *
 * <p>Every method but {@link #isEnabled} throws {@link IllegalStateException} if the JVM was started without {@code
 * -Xsandbox-jni}, and {@link IllegalArgumentException} for a name that no sandbox class has.
 */
public final class Sandboxes {
  private static final boolean ENABLED = findAgent();

  private Sandboxes() {}

  /**
   * Says whether {@link Sandbox} has any effect in this JVM.
   *
   * @return whether it was started with {@code -Xsandbox-jni}
   */
  public static boolean isEnabled() {
    return ENABLED;
  }

  /**
   * Puts a Global sandbox back in its initial state. Calls in progress finish with the old state.
   *
   * @param sandbox the sandbox class's name
   * @throws SecurityException without {@code RuntimePermission("resetSandbox")}
   */
  public static void resetGlobalSandbox(String sandbox) {
    require("resetSandbox");
    reset(name(sandbox));
  }

  /**
   * Takes every Java reference and buffer from a Global sandbox. It keeps its C state, and faults if it uses one.
   *
   * @param sandbox the sandbox class's name
   * @throws SecurityException without {@code RuntimePermission("revokeSandbox")}
   */
  public static void revokeGlobalSandbox(String sandbox) {
    require("revokeSandbox");
    revoke(name(sandbox));
  }

  /**
   * Ends a sandbox class's calls in progress, in every scope, and resets its Global sandbox. Does not wait for the
   * calls, which throw {@link SandboxException} as soon as they are not running Java code.
   *
   * @param sandbox the sandbox class's name
   * @throws SecurityException without {@code RuntimePermission("resetSandbox")}
   */
  public static void terminate(String sandbox) {
    require("resetSandbox");
    end(name(sandbox));
  }

  /**
   * Frees an object's sandboxes without waiting for it to be collected. Calls in progress finish first, and a later
   * call gets a fresh sandbox.
   *
   * @param owner the receiver of methods in Object scope; if it has no sandbox, nothing happens
   * @throws SecurityException without {@code RuntimePermission("resetSandbox")}
   */
  public static void close(Object owner) {
    require("resetSandbox");
    release(Objects.requireNonNull(owner, "owner"));
  }

  /**
   * Reports on a sandbox class.
   *
   * @param sandbox the sandbox class's name
   * @return the figures of this moment, over all scopes
   */
  public static SandboxStatistics statistics(String sandbox) {
    requireAgent();
    return new SandboxStatistics(measure(name(sandbox)));
  }

  /**
   * Installs the application's policy, in place of any earlier one.
   *
   * @param policy the policy, or null for none
   * @throws SecurityException without {@code RuntimePermission("setSandboxPolicy")}
   */
  public static void setPolicy(SandboxPolicy policy) {
    require("setSandboxPolicy");
    install(policy == null ? null : new RequestChecker(policy));
  }

  /**
   * Has a listener told of every sandbox's faults and restarts from now on. While there is one, a Global sandbox
   * restarts as soon as it has failed, and not only at its next call.
   *
   * @param listener the listener
   * @throws SecurityException without {@code RuntimePermission("monitorSandbox")}
   */
  public static void addListener(SandboxListener listener) {
    require("monitorSandbox");
    Listeners.ALL.add(Objects.requireNonNull(listener, "listener"));
  }

  /**
   * Undoes one {@link #addListener}. The listener may still be told of an event that is being delivered.
   *
   * @param listener the listener; if it was not added, nothing happens
   * @throws SecurityException without {@code RuntimePermission("monitorSandbox")}
   */
  public static void removeListener(SandboxListener listener) {
    require("monitorSandbox");
    Listeners.ALL.remove(listener);
  }

  static void require(String permission) {
    RequestChecker.check(permission);
    requireAgent();
  }

  private static void requireAgent() {
    if (!ENABLED) {
      throw new IllegalStateException("this JVM has no sandboxes. Start it with -Xsandbox-jni.");
    }
  }

  private static String name(String sandbox) {
    return Objects.requireNonNull(sandbox, "sandbox");
  }

  // The JVM looks for native methods in its agents, so there is no library to load.
  private static boolean findAgent() {
    try {
      return isPresent();
    } catch (UnsatisfiedLinkError absent) {
      return false;
    }
  }

  private static native boolean isPresent();

  private static native void reset(String sandbox);

  private static native void revoke(String sandbox);

  private static native void end(String sandbox);

  private static native void release(Object owner);

  private static native long[] measure(String sandbox);

  private static native void install(RequestChecker checker);
}
