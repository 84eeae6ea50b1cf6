package java.cherijni;

import java.util.Arrays;
import jdk.internal.misc.Unsafe;

/**
 * The addresses that a half may use without asking the agent. None is negative, so no test here can overflow.
 *
 * @param begin where the first range begins: the half's pool, or all memory while the half is not checked
 * @param heap the address of two words, which the agent keeps at the beginning and end of the sandbox's heap
 * @param sharedBegin where the addresses begin that the half may take without a loan
 */
record Bounds(long begin, long end, long heap, long sharedBegin, long sharedEnd) {
  private static final Unsafe UNSAFE = Unsafe.getUnsafe();

  // By the half's number. A thread may see old bounds until it next synchronises or makes a native call. That is safe,
  // because a pool or a heap stays mapped and is never used for anything else.
  private static Bounds[] all = new Bounds[16];

  /** Called by the agent, for one half at a time. */
  static void set(int half, long begin, long end, long heap, long sharedBegin, long sharedEnd) {
    Bounds[] next = half < all.length ? all : Arrays.copyOf(all, 2 * half);
    next[half] = new Bounds(begin, end, heap, sharedBegin, sharedEnd);
    UNSAFE.storeFence();
    all = next;
  }

  /** {@code size} is positive. The methods are small enough for every compiler to inline. */
  static boolean allow(int half, long address, long size) {
    Bounds own = all[half];
    return holds(own.begin, own.end, address, size) || own.heapHolds(address, size);
  }

  /** Whether the sandbox sees this address as it is. */
  static boolean share(int half, long address) {
    Bounds own = all[half];
    return holds(own.sharedBegin, own.sharedEnd, address, 1) || own.heapHolds(address, 1);
  }

  static boolean areChecked(int half) {
    return all[half].end != Long.MAX_VALUE;
  }

  static boolean isInOwnPool(int half, long address) {
    return holds(all[half].sharedBegin, all[half].sharedEnd, address, 1);
  }

  /** How many bytes are allowed from this address on. */
  static long room(int half, long address) {
    Bounds own = all[half];
    if (holds(own.begin, own.end, address, 1)) {
      return own.begin == 0 ? Long.MAX_VALUE : own.end - address;
    }
    long end = UNSAFE.getLong(own.heap + 8);
    return holds(UNSAFE.getLong(own.heap), end, address, 1) ? end - address : 0;
  }

  private boolean heapHolds(long address, long size) {
    return holds(UNSAFE.getLong(heap), UNSAFE.getLong(heap + 8), address, size);
  }

  private static boolean holds(long begin, long end, long address, long size) {
    return address >= begin && address <= end - size;
  }
}
