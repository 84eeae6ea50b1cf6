package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The segments of Java's that one sandbox has been lent, or has filled. A pointer that is read from one is that
 * sandbox's, and a pointer into one stands for Java's own memory.
 */
final class Loans {
  /** {@code owner} is the segment's scope, or the buffer that it was made from. */
  record Loan(long address, long pointer, long size, boolean isReadOnly, WeakReference<Object> owner) {
    boolean isAlive() throws Throwable {
      Object known = owner.get();
      return Foreign.isScope(known) ? Foreign.isAlive(known) : known != null;
    }
  }

  /** By where each starts. None lies within another, so the last that starts before a place also ends last. */
  private static final class Table {
    private final ConcurrentSkipListMap<Long, Loan> loans = new ConcurrentSkipListMap<>();
    private int untilSweep = 64;

    Loan find(long start, long size) throws Throwable {
      Map.Entry<Long, Loan> entry = loans.isEmpty() ? null : loans.floorEntry(start);
      Loan loan = entry == null ? null : entry.getValue();
      return loan != null && Long.compareUnsigned(start - entry.getKey(), loan.size) <= 0
              && size <= loan.size - (start - entry.getKey()) && loan.isAlive()
          ? loan
          : null;
    }

    synchronized void add(long start, Loan loan) throws Throwable {
      if (--untilSweep == 0) {
        for (Iterator<Loan> each = loans.values().iterator(); each.hasNext();) {
          if (!each.next().isAlive()) {
            each.remove();
          }
        }
        untilSweep = 64 + loans.size();
      }
      loans.put(start, loan);
      loans.subMap(start, false, start + loan.size, false)
          .entrySet()
          .removeIf(inner -> inner.getKey() + inner.getValue().size <= start + loan.size);
    }
  }

  private static final List<WeakReference<Loans>> ALL = new CopyOnWriteArrayList<>();

  private final ForeignSandbox sandbox;
  private final Table byAddress = new Table();
  private final Table byPointer = new Table();

  Loans(ForeignSandbox sandbox) {
    this.sandbox = sandbox;
    ALL.removeIf(each -> each.get() == null);
    ALL.add(new WeakReference<>(this));
  }

  /** A sandbox that has the byte at this address of Java's, or null. */
  static ForeignSandbox borrowerOf(long address) throws Throwable {
    if (!ALL.isEmpty()) {
      for (WeakReference<Loans> each : ALL) {
        Loans loans = each.get();
        if (loans != null && loans.atAddress(address, 1) != null) {
          return loans.sandbox;
        }
      }
    }
    return null;
  }

  /** {@code pointer} is 0 if the sandbox has none to it. */
  void add(Object segment, long pointer) throws Throwable {
    long address = Segments.addressOf(segment);
    long size = Segments.sizeOf(segment);
    Loan known = atAddress(address, size);
    boolean isNew = known == null || known.pointer == 0 && pointer != 0;
    boolean hasNewPointer = pointer != 0 && byPointer.find(pointer, size) == null;
    if (isNew || hasNewPointer) {
      Object scope = Segments.scopeOf(segment);
      Object held = Foreign.heldBy(scope);
      Loan loan = new Loan(address, pointer, size, Segments.isReadOnly(segment),
          new WeakReference<>(held == null || held instanceof Origin ? scope : held));
      if (isNew) {
        byAddress.add(address, loan);
      }
      if (hasNewPointer) {
        byPointer.add(pointer, loan);
      }
    }
  }

  Loan atAddress(long address, long size) throws Throwable {
    return byAddress.find(address, size);
  }

  /** The pointer may be just past its end. */
  Loan atPointer(long pointer) throws Throwable {
    return byPointer.find(pointer, 0);
  }
}
