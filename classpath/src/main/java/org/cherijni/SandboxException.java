package org.cherijni;

import java.nio.charset.StandardCharsets;
import java.util.Objects;

/**
 * A sandboxed native method did not finish.
 *
 * <p>Unless the reason is {@link Reason#UNAVAILABLE}, the sandbox has lost its state and given back all that it
 * borrowed, and the next call gets a fresh one. The stack trace starts with the native frames. A Java exception that
 * was pending in the native code is the cause.
 */
public class SandboxException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** What went wrong. Later releases may add reasons. */
  public enum Reason {
    // In the order of Reason in libcheri-jni/fault.h.
    /** An access outside an object, array or buffer. */
    OUT_OF_BOUNDS,
    /** An access through a null pointer, or a null where JNI needs a value. */
    NULL_POINTER,
    /** An access to freed memory, a released or revoked buffer, or a local whose function has returned. */
    USE_AFTER_FREE,
    /** A second {@code free}, or one of something that {@code malloc} did not return. */
    INVALID_FREE,
    /** An access through a pointer that is forged, sealed or another thread's. */
    INVALID_POINTER,
    /** A write to read-only memory, or a pointer loaded from or stored in a Java buffer. */
    PERMISSION,
    /** A call through something that is not a function of that signature. */
    BAD_INDIRECT_CALL,
    /** The stack ran out. */
    STACK_OVERFLOW,
    /** An integer division by zero, or one that overflows. */
    ARITHMETIC,
    /** A trap, or code that was declared unreachable. */
    UNDEFINED_BEHAVIOR,
    /** {@code abort}, a failed assertion, or JNI's {@code FatalError}. */
    ABORT,
    /** {@code exit}. */
    EXIT,
    /** An access to a mapped file that was truncated. */
    BUS_ERROR,
    /** A reference, field ID or method ID that is forged, of the wrong kind, someone else's, or ended. */
    INVALID_HANDLE,
    /** A JNI call or a result that would break Java's types. */
    TYPE_MISMATCH,
    /** Any other breach of JNI's rules. */
    JNI_MISUSE,
    /** The use of a Java member that the policy does not grant. */
    ACCESS_DENIED,
    /** A limit on memory, references or instances was reached. */
    LIMIT_EXCEEDED,
    /** The call took longer than its limit. */
    TIMEOUT,
    /** Java ended the call, or another call in the same sandbox faulted. */
    TERMINATED,
    /** The sandbox died of a signal, or broke the protocol. In a capability sandbox, that is a bug in cheri-jni. */
    CRASH,
    /** The sandbox class or the method's function could not be loaded, or restarts are backing off. */
    UNAVAILABLE
  }

  /** The sandbox class's name. */
  private final String sandbox;

  /** What went wrong. */
  private final Reason reason;

  /**
   * Makes an exception without native frames.
   *
   * @param sandbox the sandbox class's name
   * @param reason what went wrong
   * @param detail the message, which follows the sandbox's name
   * @param cause the cause, or null
   */
  public SandboxException(String sandbox, Reason reason, String detail, Throwable cause) {
    super("sandbox \"" + sandbox + "\": " + detail, cause);
    this.sandbox = Objects.requireNonNull(sandbox);
    this.reason = Objects.requireNonNull(reason);
  }

  /**
   * Called by the agent. Text comes as bytes because JNI's own string functions trust their input. {@code text} has a
   * line each for the sandbox and the detail, then for each frame's function and file.
   */
  private SandboxException(byte[] text, int reason, int[] lines, Throwable cause) {
    this(new String(text, StandardCharsets.UTF_8).split("\n", -1), Reason.values()[reason], lines, cause);
  }

  private SandboxException(String[] text, Reason reason, int[] lines, Throwable cause) {
    this(text[0], reason, text[1], cause);
    StackTraceElement[] java = super.getStackTrace();
    StackTraceElement[] all = new StackTraceElement[lines.length + java.length];
    for (int i = 0; i < lines.length; i++) {
      String file = text[3 + 2 * i];
      all[i] = new StackTraceElement(sandbox, text[2 + 2 * i], file.isEmpty() ? null : file, lines[i]);
    }
    System.arraycopy(java, 0, all, lines.length, java.length);
    super.setStackTrace(all);
  }

  /**
   * Says which sandbox failed.
   *
   * @return the sandbox class's name
   */
  public String sandbox() {
    return sandbox;
  }

  /**
   * Says what went wrong.
   *
   * @return the reason
   */
  public Reason reason() {
    return reason;
  }
}
