package org.cherijni;

/**
 * Something that a sandbox asks for.
 *
 * @param sandbox the sandbox class's name
 * @param kind what sort of thing it wants
 * @param target which one, in the form that the kind gives
 */
public record SandboxRequest(String sandbox, Kind kind, String target) {
  /** What sort of thing a sandbox wants. Later releases may add kinds. */
  public enum Kind {
    // In the order of Request::Kind in libcheri-jni/policy/request.h.
    /** A system call, by name. */
    SYSTEM_CALL,
    /** To read an absolute path. */
    READ_PATH,
    /** To write, create or delete an absolute path. */
    WRITE_PATH,
    /** To read a descriptor, by the sandbox's number for it. */
    READ_DESCRIPTOR,
    /** To write a descriptor, by the sandbox's number for it. */
    WRITE_DESCRIPTOR,
    /** To connect to {@code ADDRESS:PORT}. */
    CONNECT,
    /** To listen on {@code ADDRESS:PORT}. */
    LISTEN,
    /** To use a Java member, such as {@code java.lang.System.getenv}. */
    JAVA_MEMBER
  }
}
