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

  /** These two throw, unless the half has no sandbox. */
  static native void refuseOverrun(int half, long start, long size, long length);

  static native void refuseReference(int half);

  static native void noteUnboundedSegment(int half);

  /** The name of the C library's allocation function that is at this address, if the half's pool is to replace it. */
  static native String allocatorAt(int half, long address);

  /** See jvm/agent/half/class_traits.h. */
  static native boolean hasTrait(byte[] classFile, int trait);
}
