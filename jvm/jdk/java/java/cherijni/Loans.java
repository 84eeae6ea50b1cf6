package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;

/** The segments of Java's that one sandbox has been lent. A pointer into one stands for Java's own memory. */
final class Loans {
  /** A segment's scope, or the buffer that it was made from. */
  static final class Owner extends WeakReference<Object> {
    private Owner(Object owner) {
      super(owner);
    }

    static Owner of(Object segment) {
      Object scope = Segments.scopeOf(segment);
      Object held = Foreign.heldBy(scope);
      return new Owner(held == null || held instanceof Origin ? scope : held);
    }

    boolean isAlive() throws Throwable {
      Object known = get();
      return Foreign.isScope(known) ? Foreign.isAlive(known) : known != null;
    }
  }

  record Loan(long address, long pointer, long size, boolean isReadOnly, Owner owner) {}

  /** By where each starts. None lies within another, so the last that starts before a place also ends last. */
  private static final class Table {
    private final ConcurrentSkipListMap<Long, Loan> loans = new ConcurrentSkipListMap<>();
    private int untilSweep = 64;

    Loan find(long start, long size) throws Throwable {
      for (Map.Entry<Long, Loan> entry; !loans.isEmpty() && (entry = loans.floorEntry(start)) != null;) {
        Loan loan = entry.getValue();
        long offset = start - entry.getKey();
        if (loan.owner.isAlive()) {
          return Long.compareUnsigned(offset, loan.size) <= 0 && size <= loan.size - offset ? loan : null;
        }
        loans.remove(entry.getKey(), loan);
      }
      return null;
    }

    synchronized void add(long start, Loan loan) throws Throwable {
      if (--untilSweep == 0) {
        for (Iterator<Loan> each = loans.values().iterator(); each.hasNext();) {
          if (!each.next().owner.isAlive()) {
            each.remove();
          }
        }
        untilSweep = 64 + loans.size();
      }
      Loan known = find(start, loan.size);
      if (known == null || known.size == loan.size) {
        loans.put(start, loan);
        loans.subMap(start, false, start + loan.size, false)
            .entrySet()
            .removeIf(inner -> inner.getKey() + inner.getValue().size <= start + loan.size);
      }
    }
  }

  private final Table byAddress = new Table();
  private final Table byPointer = new Table();

  void add(Object segment, long pointer) throws Throwable {
    Loan loan = new Loan(Segments.addressOf(segment), pointer, Segments.sizeOf(segment), Segments.isReadOnly(segment),
        Owner.of(segment));
    byAddress.add(loan.address, loan);
    byPointer.add(pointer, loan);
  }

  /** For these two, the place may be just past its end. */
  Loan atAddress(long address) throws Throwable {
    return byAddress.find(address, 0);
  }

  Loan atPointer(long pointer) throws Throwable {
    return byPointer.find(pointer, 0);
  }
}
