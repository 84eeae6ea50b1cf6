package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.WeakHashMap;

/** Says which of Java's memory has to do with a sandbox. A mark lasts as long as any segment that was marked there. */
final class Marks {
  /** The sandbox has been lent it, or has filled it. So a pointer that is read from it is the sandbox's. */
  static final Marks WRITTEN = new Marks();

  /** Java has stored one of the sandbox's pointers in it. */
  static final Marks WITH_POINTERS = new Marks();

  private record Mark(long end, WeakReference<ForeignSandbox> sandbox, List<Loans.Owner> owners) {
    boolean isAlive() throws Throwable {
      for (Loans.Owner owner : owners) {
        if (owner.isAlive()) {
          return sandbox.get() != null;
        }
      }
      return false;
    }
  }

  private final TreeMap<Long, Mark> marks = new TreeMap<>(); // By where each starts. They do not overlap.
  private final Map<Object, ForeignSandbox> arrays = Collections.synchronizedMap(new WeakHashMap<>());
  private volatile boolean hasAny;
  private int untilSweep = 64;

  private Marks() {}

  void addArray(Object array, ForeignSandbox sandbox) {
    arrays.put(array, sandbox);
    hasAny = true;
  }

  void add(Object segment, ForeignSandbox sandbox) throws Throwable {
    if (!Segments.isNative(segment)) {
      addArray(Foreign.baseOf(segment), sandbox);
    } else if (Segments.sizeOf(segment) != 0) {
      long start = Segments.addressOf(segment);
      merge(start, start + knownSizeOf(segment), sandbox, Loans.Owner.of(segment));
    }
  }

  private synchronized void merge(long start, long end, ForeignSandbox sandbox, Loans.Owner owner) throws Throwable {
    if (--untilSweep == 0) {
      for (Iterator<Mark> each = marks.values().iterator(); each.hasNext();) {
        if (!each.next().isAlive()) {
          each.remove();
        }
      }
      untilSweep = 64 + marks.size();
    }
    List<Loans.Owner> owners = new ArrayList<>(List.of(owner));
    long first = start;
    long last = end;
    for (var old = marks.lowerEntry(end); old != null && old.getValue().end > start;
        old = marks.lowerEntry(old.getKey())) {
      if (!old.getValue().isAlive()) {
        marks.remove(old.getKey());
        continue;
      }
      first = Math.min(first, old.getKey());
      last = Math.max(last, old.getValue().end);
      for (Loans.Owner each : old.getValue().owners) {
        if (each.isAlive() && each.get() != owner.get()) {
          owners.add(each);
        }
      }
    }
    marks.put(first, new Mark(last, new WeakReference<>(sandbox), owners));
    marks.subMap(first, false, last, false).clear();
    hasAny = true;
  }

  private static long knownSizeOf(Object segment) {
    return Segments.isUnknown(Segments.sizeOf(segment)) ? 1 : Segments.sizeOf(segment);
  }

  /** The sandbox that last marked any part of the segment, or null. */
  ForeignSandbox find(Object segment) throws Throwable {
    return hasAny && Foreign.SEGMENT.isInstance(segment) ? find(segment, 0, knownSizeOf(segment)) : null;
  }

  ForeignSandbox find(Object segment, long offset, long size) throws Throwable {
    if (!hasAny) {
      return null;
    }
    if (!Segments.isNative(segment)) {
      return arrays.get(Foreign.baseOf(segment));
    }
    return search(Segments.addressOf(segment) + offset, size);
  }

  private synchronized ForeignSandbox search(long start, long size) throws Throwable {
    for (var each = marks.lowerEntry(start + size); each != null && each.getValue().end > start;
        each = marks.lowerEntry(each.getKey())) {
      if (each.getValue().isAlive()) {
        return each.getValue().sandbox.get();
      }
    }
    return null;
  }
}
