package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.Arrays;

/** Finds the sandbox of an address, or of a Java half. The numbers are those of abi/region_layout.h. */
final class Regions {
  private static final long GIB = 1L << 30;
  private static final long SPAN = 512 * GIB;
  private static final long SHADOWS = 80 * SPAN;
  private static final long HIGH_POOL_BELOW = 64 * GIB;
  private static final long FIRST_HEAP = 3 * GIB / 2;

  private static final WeakReference<?>[] BY_SPAN = new WeakReference<?>[(int) (SHADOWS / SPAN) + 1];
  private static volatile WeakReference<?>[] byHalf = new WeakReference<?>[0];

  private Regions() {}

  private static boolean isInRegion(long address) {
    return address >= SPAN && address < 2 * SHADOWS;
  }

  /** Whether the address is one that Java allocates at, for a sandbox to see. */
  static boolean isInPool(long address) {
    return isInRegion(address) && address < SHADOWS
        && (address + HIGH_POOL_BELOW & SPAN - 1) < HIGH_POOL_BELOW + FIRST_HEAP;
  }

  /** Whether it is in a sandbox's heap, or is one that a sandbox has for a loan. */
  static boolean isSandboxes(long address) {
    return isInRegion(address) && !isInPool(address);
  }

  /** The binary sandbox whose region has the address, or null. */
  static ForeignSandbox at(long address) {
    if (!isInRegion(address)) {
      return null;
    }
    int span = (int) ((address % SHADOWS + HIGH_POOL_BELOW) / SPAN);
    ForeignSandbox sandbox = get(BY_SPAN, span);
    if (sandbox == null && (sandbox = (ForeignSandbox) Agent.sandboxAt(span * SPAN)) != null) {
      BY_SPAN[span] = new WeakReference<>(sandbox);
    }
    return sandbox;
  }

  /** The sandbox that the half's bare addresses are meant for, or null. */
  static ForeignSandbox ofHalf(int half) {
    if (half == Site.NO_HALF) {
      return null;
    }
    ForeignSandbox sandbox = get(byHalf, half);
    if (sandbox == null && Bounds.areChecked(half) && (sandbox = (ForeignSandbox) Agent.sandboxOf(half)) != null) {
      attach(half, sandbox);
    }
    return sandbox;
  }

  /** Also called by the agent. */
  static synchronized void attach(int half, ForeignSandbox sandbox) {
    if (half != Site.NO_HALF && get(byHalf, half) != sandbox) {
      WeakReference<?>[] next = Arrays.copyOf(byHalf, Math.max(byHalf.length, half + 1));
      next[half] = new WeakReference<>(sandbox);
      byHalf = next;
    }
  }

  private static ForeignSandbox get(WeakReference<?>[] table, int index) {
    WeakReference<?> entry = index < table.length ? table[index] : null;
    return entry == null ? null : (ForeignSandbox) entry.get();
  }
}
