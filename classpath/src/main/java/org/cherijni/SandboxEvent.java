package org.cherijni;

import java.nio.charset.StandardCharsets;
import java.util.Optional;

/** What a {@link SandboxListener} is told. */
public final class SandboxEvent {
  /** What happened. Later releases may add kinds. */
  public enum Kind {
    // In the order of Notice in jvm/agent/reporting/listeners.h.
    /** An instance has failed, and lost its state. */
    FAULT,
    /** A new Global instance has been set up, after a fault or a reset. */
    RESTART,
    /** The library has failed so many times in a row that it is now restarted less often. */
    BACK_OFF
  }

  private final Kind kind;
  private final SandboxException.Reason reason;
  private final String sandbox;
  private final String message;

  SandboxEvent(byte[] text) {
    String[] lines = new String(text, StandardCharsets.UTF_8).split("\n", -1);
    kind = Kind.values()[Integer.parseInt(lines[0])];
    reason = SandboxException.Reason.values()[Integer.parseInt(lines[1])];
    sandbox = lines[2];
    message = lines[3];
  }

  /** {@return what happened} */
  public Kind kind() {
    return kind;
  }

  /** {@return the sandbox class's name} */
  public String sandbox() {
    return sandbox;
  }

  /** {@return the reason for a fault, and nothing for another event} */
  public Optional<SandboxException.Reason> reason() {
    return kind == Kind.FAULT ? Optional.of(reason) : Optional.empty();
  }

  /** {@return the details: for a restart, which set-up was not as before, and so usually the empty string} */
  public String message() {
    return message;
  }

  @Override
  public String toString() {
    return kind + " of sandbox \"" + sandbox + (message.isEmpty() ? "\"" : "\": " + message);
  }
}
