package org.cherijni;

/**
 * The application's say on what sandboxes do. It sees only requests that the options and policy files allow, so it can
 * refuse more but never grant more.
 *
 * @see Sandboxes#setPolicy
 */
@FunctionalInterface
public interface SandboxPolicy {
  /**
   * Decides on a request. It may be called on any thread, and on many at once. An exception counts as a refusal.
   *
   * @param request what the sandbox asks for
   * @return whether it may go ahead
   */
  boolean permits(SandboxRequest request);
}
