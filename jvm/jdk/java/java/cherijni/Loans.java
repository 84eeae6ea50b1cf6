package java.cherijni;

import java.lang.ref.WeakReference;
import java.util.HashMap;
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

  record Loan(long address, long pointer, long size, boolean isReadOnly, Owner owner) {
    long pointerFor(long place) {
      return pointer + (place - address);
    }
  }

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

    // For a table by address. The closest loan from the same allocation, and by choice one that starts no later.
    Loan near(long address) throws Throwable {
      Loan loan = find(address, 0); // This also drops the dead ones before it.
      if (loan != null || loans.isEmpty()) {
        return loan;
      }
      Map.Entry<Long, Loan> entry = loans.floorEntry(address);
      if (entry != null && Agent.isTracked(entry.getKey(), address - entry.getKey())) {
        return entry.getValue();
      }
      while ((entry = loans.higherEntry(address)) != null && !entry.getValue().owner.isAlive()) {
        loans.remove(entry.getKey(), entry.getValue());
      }
      return entry != null && Agent.isTracked(address, entry.getKey() - address + 1) ? entry.getValue() : null;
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
  private final Table bases = new Table(); // By address. An allocation has at most one.
  private final Map<Long, Long> bare = new HashMap<>(); // From an address to the allocation that has the byte before.
  private int untilBareSweep = 64;

  void add(Object segment, long pointer) throws Throwable {
    add(new Loan(Segments.addressOf(segment), pointer, Segments.sizeOf(segment), Segments.isReadOnly(segment),
        Owner.of(segment)));
  }

  void add(Loan loan) throws Throwable {
    byAddress.add(loan.address, loan);
    byPointer.add(loan.pointer, loan);
  }

  /** A larger loan that has all of the segment, with the same read-only flag. Null if there is none. */
  Loan around(Object segment) throws Throwable {
    long size = Segments.sizeOf(segment);
    Loan loan = byAddress.find(Segments.addressOf(segment), size);
    return loan != null && loan.size > size && loan.isReadOnly == Segments.isReadOnly(segment) ? loan : null;
  }

  /** A loan that has this address or ends there, or else one from the same allocation. Null if there is none. */
  Loan near(long address) throws Throwable {
    return byAddress.near(address);
  }

  /** The first loan from the same allocation that this was asked about, if that is still there. */
  synchronized Loan baseFor(Loan loan) throws Throwable {
    Loan base = bases.near(loan.address);
    if (base != null && Agent.allocationAt(base.address) == Agent.allocationAt(loan.address)) {
      boolean isSame = base.address == loan.address && base.size == loan.size && base.isReadOnly == loan.isReadOnly;
      return isSame ? loan : base;
    }
    bases.add(loan.address, loan);
    return loan;
  }

  /** The sandbox gets this address as it is, since no loan is near. */
  void noteBare(long address) {
    long allocation = Agent.allocationAt(address - 1);
    if (allocation == 0) {
      return;
    }
    synchronized (bare) {
      if (--untilBareSweep == 0) {
        bare.entrySet().removeIf(each -> Agent.allocationAt(each.getKey() - 1) != each.getValue());
        untilBareSweep = 64 + bare.size();
      }
      bare.put(address, allocation);
    }
  }

  /** Whether it was noted. It then no longer is. */
  boolean takeBare(long address) {
    synchronized (bare) {
      Long allocation = bare.remove(address);
      return allocation != null && allocation == Agent.allocationAt(address - 1);
    }
  }

  /** The pointer may be just past its end. */
  Loan atPointer(long pointer) throws Throwable {
    return byPointer.find(pointer, 0);
  }
}
