package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.WeakHashMap;

/** Says which of Java's memory has to do with a sandbox. */
final class Marks {
  /**
   * The sandbox has been lent it, or has filled it. So a pointer that is read from it is the sandbox's. That holds
   * until the memory is freed, as other segments may outlive the one that was lent.
   */
  static final Marks WRITTEN = new Marks();

  /** Java has stored one of the sandbox's pointers in it. That holds as long as the segment lives. */
  static final Marks WITH_POINTERS = new Marks();

  /** It lasts as long as the allocation, or if that is 0, as any of the owners. */
  private record Mark(long end, WeakReference<ForeignSandbox> sandbox, long allocation, List<Loans.Owner> owners) {
    boolean isAlive() throws Throwable {
      if (allocation != 0) {
        return Agent.allocationAt(end - 1) == allocation && sandbox.get() != null;
      }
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
  private volatile long handovers;
  private int untilSweep = 64;

  private Marks() {}

  /** How often one sandbox's mark has replaced another's. */
  long handovers() {
    return handovers;
  }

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
    boolean goesByAllocation = this == WRITTEN && Agent.isTracked(start, end - start);
    List<Loans.Owner> owners = new ArrayList<>(goesByAllocation ? List.of() : List.of(owner));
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
      handovers += old.getValue().sandbox.get() == sandbox ? 0 : 1;
      for (Loans.Owner each : old.getValue().owners) {
        if (each.isAlive() && each.get() != owner.get()) {
          owners.add(each);
        }
      }
    }
    long allocation = goesByAllocation ? Agent.allocationAt(last - 1) : 0;
    if (allocation == 0 && goesByAllocation) {
      owners.add(owner);
    }
    marks.put(first, new Mark(last, new WeakReference<>(sandbox), allocation, owners));
    marks.subMap(first, false, last, false).clear();
    hasAny = true;
  }

  private static long knownSizeOf(Object segment) {
    return Segments.isUnknown(Segments.sizeOf(segment)) ? 1 : Segments.sizeOf(segment);
  }

  /** The sandbox that last marked any part of the segment, or null. */
  ForeignSandbox find(Object segment) throws Throwable {
    if (!hasAny || !Foreign.SEGMENT.isInstance(segment)) {
      return null;
    }
    ForeignSandbox sandbox = find(segment, 0, knownSizeOf(segment));
    return sandbox == null && Segments.isUnknown(Segments.sizeOf(segment)) ? searchOnwards(Segments.addressOf(segment))
                                                                           : sandbox;
  }

  // To the end of the allocation.
  private synchronized ForeignSandbox searchOnwards(long start) throws Throwable {
    for (var each = marks.higherEntry(start); each != null && Agent.isTracked(start, each.getKey() - start + 1);
        each = marks.higherEntry(each.getKey())) {
      if (each.getValue().isAlive()) {
        return each.getValue().sandbox.get();
      }
    }
    return null;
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
