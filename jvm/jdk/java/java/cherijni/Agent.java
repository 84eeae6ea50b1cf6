package java.cherijni;

/** What the checks ask of the agent. See jvm/agent/half_api.cc. */
final class Agent {
  static final long REFUSED = -1;

  private Agent() {}

  static native long resolve(int half, long address, long size, boolean isWrite);

  static native long freed(int half, long address);

  static native long lend(int half, Object buffer, long address);

  static native long wrap(int half, Object owner, long address, long size, boolean isReadOnly);

  /** Gives {@link #REFUSED} where {@link #wrap} would throw. */
  static native long tryWrap(int half, Object owner, long address, long size, boolean isReadOnly);

  /**
   * Keeps that memory for as long as the segment's scope lives. False if the JDK did not allocate it, or has freed it.
   */
  static native boolean hold(int half, Object segment, long address, long size);

  /** Whether the JDK has allocated or mapped all of that memory, and not freed it. */
  static native boolean isTracked(long address, long size);

  /**
   * A number for the JDK's allocation or mapping that has this address, which no other ever gets. 0 if there is none.
   */
  static native long allocationAt(long address);

  /** These two throw, unless the half has no sandbox. */
  static native void refuseOverrun(int half, long start, long size, long length);

  static native void refuseReference(int half);

  static native void noteUnboundedSegment(int half);

  /** The name of the C library's allocation function that is at this address, if the half's pool is to replace it. */
  static native String allocatorAt(int half, long address);

  /** The number of the half that the nearest caller outside the JDK is in, or {@link Site#NO_HALF}. */
  static native int callingHalf();

  /** These two give a {@link ForeignSandbox}, or null. {@code origin} is a region's. */
  static native Object sandboxAt(long origin);

  static native Object sandboxOf(int half);

  /**
   * For an address that the JVM has given to a look-up: the name if it is the C library's, and otherwise an empty
   * string. Null for any other address.
   */
  static native String symbolAt(long address);

  /** Has this function of the runtime in the half's sandbox serve the class's one method. */
  static native void bind(int half, Class<?> declaring, String function, int repeated);

  /** As Unsafe's, from the half's pool if it has one. */
  static native long allocate(int half, long size);

  /** The first throws SandboxException. Both write to the log. */
  static native void refuse(int half, int reason, String message);

  static native void log(int half, String message);

  /** See jvm/agent/half/class_traits.h. */
  static native boolean hasTrait(byte[] classFile, int trait);
}
