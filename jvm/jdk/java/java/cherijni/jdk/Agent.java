package java.cherijni.jdk;

import java.nio.ByteBuffer;

/** What adapters ask of jvm/agent/loading/jdk_calls.cc. A {@code library} or {@code function} is an address there. */
final class Agent {
  private Agent() {}

  /** Gives the number of the running instance, which it starts if need be. A later one has a greater number. */
  static native long start(long library);

  /** Finds a native method of a class that has been initialised. */
  static native Function find(long library, Class<?> owner, String name);

  /** Takes the arrays of a {@link Call}. Throws {@link Replaced} if that instance has ended. */
  static native long call(long function, long instance, Object[] objects, long[] numbers);

  /** The same, for a short call: see {@link Function}. */
  static native long callShort(long function, long instance, Object r0, Object r1, Object r2, long n0, long n1, long n2,
      long n3, long n4, long n5, long n6);

  static native long callUnconfined(long function, Object[] objects, long[] numbers);

  /** Ends the instance with a fault, and throws that or {@link Replaced}. */
  static native void end(long library, long instance, String message);

  static native void throwLost(long library, String what);

  static native boolean isReadingClassPath(long library);

  /** Gives zeroed memory that C's {@code free} takes, or 0. */
  static native long allocate(int size);

  static native ByteBuffer view(long address, int size);

  static native void setField(Object object, Class<?> owner, String name, int value);
}
