package org.cherijni;

/** Hears of faults and restarts, for instance to reopen a pool. See {@link Sandboxes#addListener}. */
@FunctionalInterface
public interface SandboxListener {
  /**
   * Is called for one event after another, on a thread that is in no native call. So it may use the library.
   *
   * @param event what happened
   */
  void onEvent(SandboxEvent event);
}
