package java.cherijni;

import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.cherijni.SandboxException.Reason;

/**
 * A sandbox, as the foreign-function API sees it. This is where a segment becomes a pointer of the sandbox's, and where
 * a pointer becomes a segment. See docs/foreign-functions.md.
 */
final class ForeignSandbox {
  private record Recent(WeakReference<Object> segment, WeakReference<ByteBuffer> buffer, long pointer, long handovers) {
  }

  /** Below this, a number is no address of anyone's. */
  private static final long LEAST_ADDRESS = 64 << 10;

  /** The number of a Java half that has no classes, and is attached to this sandbox alone. */
  final int half;

  /** Whether it is a capability sandbox. It then has no region, and its pointers are not addresses. */
  final boolean isCapability;

  final GuestRuntime runtime = new GuestRuntime(this);
  final Upcalls upcalls = new Upcalls(this);
  final Loans loans = new Loans();

  /** For pointers that are as the sandbox gave them. */
  final Origin origin = new Origin(this, null, null);

  private final AtomicBoolean hasEmptied = new AtomicBoolean();
  private final Recent[] recent = new Recent[64];
  private final Map<Object, Set<Object>> tied = new WeakHashMap<>(); // By an arena's scope.

  /** Called by the agent. */
  ForeignSandbox(int half, boolean isCapability) {
    this.half = half;
    this.isCapability = isCapability;
  }

  /** Called by the agent. */
  boolean upcall(int number, long[] frame) throws Throwable {
    return upcalls.run(number, frame);
  }

  /** Throws SandboxException, and logs it. The sandbox carries on. */
  void refuse(Reason reason, String message) {
    Agent.refuse(half, reason.ordinal(), message);
  }

  /** The pointer that this sandbox is to have for a native segment. Lends it if need be. */
  long pointerTo(Object segment) throws Throwable {
    Origin source = Origin.of(segment);
    if (source != null && source.sandbox == this) {
      return Segments.addressOf(segment) + source.displacement;
    }
    if (!Segments.isNative(segment)) {
      throw new IllegalArgumentException("Heap segment not allowed: " + segment);
    }
    long address = Segments.addressOf(segment);
    return address == 0 || !isCapability && Regions.at(address) == this ? address : pointerToOthers(segment, source);
  }

  private long pointerToOthers(Object segment, Origin source) throws Throwable {
    long address = Segments.addressOf(segment);
    if (Segments.sizeOf(segment) != 0) {
      return lendAndNote(segment);
    }
    // Another sandbox must not get at what Java has by guessing its address.
    if (source != null && source.sandbox != null) {
      return address + source.displacement;
    }
    if (address < LEAST_ADDRESS) {
      return address;
    }
    long pointer = upcalls.give(address);
    if (pointer != 0) {
      return pointer;
    }
    Loans.Loan loan = loans.near(address);
    if (loan != null) {
      return loan.pointerFor(address);
    }
    pointer = runtime.counterpartOf(address);
    if (pointer != 0) {
      return pointer;
    }
    loans.noteBare(address);
    return address;
  }

  // The boundary knows a buffer that it has seen before, and then asks Java nothing.
  private long lendAndNote(Object segment) throws Throwable {
    int place = (int) (Segments.addressOf(segment) >>> 4) & recent.length - 1;
    Recent last = recent[place];
    ByteBuffer known = last != null && last.segment.get() == segment ? last.buffer.get() : null;
    ByteBuffer buffer = known != null ? known : bufferOf(segment);
    long handovers = Marks.WRITTEN.handovers();
    if (known == null || handovers != last.handovers) {
      Marks.WRITTEN.add(segment, this);
    }
    long pointer = lend(buffer);
    if (known == null || handovers != last.handovers || pointer != last.pointer) {
      loans.add(segment, pointer);
      recent[place] = new Recent(new WeakReference<>(segment), new WeakReference<>(buffer), pointer, handovers);
      if (loans.takeBare(Segments.addressOf(segment) + Segments.sizeOf(segment))) {
        refuse(Reason.INVALID_POINTER,
            "was given a pointer to the end of a segment before it was lent any of that memory, so the two do not "
                + "match. Pass or store the segment first, and then its end");
      }
    }
    return pointer;
  }

  /**
   * What {@code address()} gives the half. Each loan to a capability sandbox is an object of its own. So all numbers
   * for one allocation count from one loan, and can be subtracted. C faults if it follows one that lies outside that.
   */
  long numberFor(Object segment) throws Throwable {
    long pointer = pointerTo(segment);
    if (!isCapability) {
      return pointer;
    }
    Loans.Loan loan = loans.atPointer(pointer);
    long address = loan != null ? loan.address() + (pointer - loan.pointer()) : Segments.addressOf(segment);
    if (loan == null && (Linking.isSandboxes(segment) || (loan = loans.near(address)) == null)) {
      return pointer;
    }
    Loans.Loan base = loans.baseFor(loan);
    return base == loan || !Agent.isTracked(base.address(), base.size()) ? pointer : pointerFrom(base, address);
  }

  /**
   * As {@link #pointerTo}. A structure often has several pointers into one buffer, so a slice shares that one's loan.
   */
  long pointerToStore(Object segment) throws Throwable {
    Loans.Loan outer = isCapability && mustBorrow(segment) ? loans.around(segment) : null;
    return outer == null || !Agent.isTracked(outer.address(), outer.size())
        ? pointerTo(segment)
        : pointerFrom(outer, Segments.addressOf(segment));
  }

  // After a restart, the loan has a new pointer.
  private long pointerFrom(Loans.Loan loan, long address) throws Throwable {
    Object view = Foreign.segment(0, 0);
    Segments.show(view, loan.address(), loan.size(), loan.isReadOnly());
    long pointer = lend(bufferOf(view));
    if (loans.atPointer(pointer) == null) {
      loans.add(new Loans.Loan(loan.address(), pointer, loan.size(), loan.isReadOnly(), loan.owner()));
    }
    return pointer + (address - loan.address());
  }

  /** The loan has the buffer's bounds and its read-only flag, and ends when the memory is freed. */
  long lend(ByteBuffer buffer) throws Throwable {
    return isCapability ? runtime.lend(buffer) : Agent.lend(half, buffer, Checks.addressIn(buffer));
  }

  ByteBuffer bufferOf(Object segment) throws Throwable {
    if (Segments.sizeOf(segment) > Segments.LARGEST_LOAN) {
      refuse(Reason.LIMIT_EXCEEDED,
          "cannot be lent a segment of " + Segments.sizeOf(segment) + " bytes. Pass a slice of under 2 GiB");
    }
    if (!isLendable(segment)) {
      refuse(Reason.ACCESS_DENIED,
          "cannot be lent memory that the JDK did not allocate, as that could be freed unseen. Copy it into an arena");
    }
    return Foreign.asBuffer(segment);
  }

  /** Whether its end will be noticed. A buffer or another sandbox's segment keeps its own memory. */
  static boolean isLendable(Object segment) {
    Object held = Foreign.heldBy(Segments.scopeOf(segment));
    return held instanceof Buffer || held instanceof Origin origin && origin.sandbox != null
        || Agent.isTracked(Segments.addressOf(segment), Segments.sizeOf(segment));
  }

  /** Whether {@link #pointerTo} would lend it. */
  boolean mustBorrow(Object segment) {
    if (Segments.sizeOf(segment) == 0) {
      return false;
    }
    Origin source = Origin.of(segment);
    return (source == null || source.sandbox != this)
        && (isCapability || Regions.at(Segments.addressOf(segment)) != this);
  }

  /** For a pointer that the sandbox gives with a layout whose target has this size. */
  Object segmentAt(long pointer, long size) throws Throwable {
    return confine(Foreign.segment(pointer, size), pointer, true);
  }

  /**
   * Takes a segment that was just made, and that no one else has seen. Makes it show what {@code pointer} points to, or
   * throws. A pointer that was only read may never be followed, so a bad one gives an empty segment.
   */
  Object confine(Object segment, long pointer, boolean isOnlyRead) throws Throwable {
    return confine(segment, pointer, isOnlyRead, null);
  }

  Object confine(Object segment, long pointer, boolean isOnlyRead, String name) throws Throwable {
    Origin inherited = Origin.of(segment);
    Object scope = Segments.scopeOf(segment);
    Object life = inherited != null ? inherited.life : Segments.isGlobal(scope) ? null : scope;
    if (isOnlyRead && pointer < LEAST_ADDRESS && (pointer >= 0 || !isCapability)) {
      Segments.setSize(segment, 0);
    }
    long size = Segments.sizeOf(segment);
    boolean isPlain = !isCapability && Bounds.allow(half, pointer, 1);
    Loans.Loan loan = isPlain ? null : loans.atPointer(pointer);
    Segments.setAddress(segment, pointer);
    if (size == 0 && loan == null && life == null && name == null) {
      Segments.setScope(segment, origin.scope);
      return segment;
    }
    Origin own = new Origin(this, life, name);
    Segments.setScope(segment, own.scope);
    if (loan != null && (size == 0 || Segments.isUnknown(size))) {
      Segments.setSize(segment, Math.min(size, loan.pointer() + loan.size() - pointer));
    }
    long identity = loan == null ? pointer : loan.address() + (pointer - loan.pointer());
    if (Segments.sizeOf(segment) == 0) {
      Segments.setAddress(segment, identity);
    } else if (!isCapability) {
      Segments.confine(half, segment, isOnlyRead);
    } else if (loan == null) {
      showOwnMemory(segment, own, isOnlyRead);
    } else {
      showLoan(segment, loan, isOnlyRead);
    }
    if (size != 0 && Segments.sizeOf(segment) == 0 && loan == null) {
      noteEmptied(pointer);
    }
    own.displacement = pointer - Segments.addressOf(segment);
    own.identityOffset = identity - Segments.addressOf(segment);
    if (life != null) {
      tie(segment, own);
    }
    return segment;
  }

  // Libraries also use pointers for functions and for numbers, so this is only about what looks like an address.
  private void noteEmptied(long pointer) {
    if (pointer >>> 32 != 0 && pointer >>> 47 == 0 && !hasEmptied.getAndSet(true)) {
      String advice = "If code in the JVM stored that pointer, have it write to memory that the sandbox never sees.";
      Agent.log(half, "has no memory at 0x" + Long.toHexString(pointer) + ". So its segment is empty. " + advice);
    }
  }

  private void showOwnMemory(Object segment, Origin own, boolean isOnlyRead) throws Throwable {
    long size = Segments.sizeOf(segment);
    ByteBuffer buffer = runtime.show(Segments.addressOf(segment), size);
    if (buffer == null || buffer.capacity() < size && !Segments.isUnknown(size)) {
      refuseOrEmpty(segment, buffer == null ? -1 : buffer.capacity(), isOnlyRead);
    } else if (buffer.capacity() == 0) {
      Segments.setSize(segment, 0);
    } else {
      own.keeper = buffer;
      Segments.show(segment, Checks.addressIn(buffer), buffer.capacity(), buffer.isReadOnly());
    }
  }

  // The order matters. If the loan is alive afterwards, what is held is its memory, and not a later allocation.
  private void showLoan(Object segment, Loans.Loan loan, boolean isOnlyRead) throws Throwable {
    long offset = Segments.addressOf(segment) - loan.pointer();
    long size = Segments.sizeOf(segment);
    if (size > loan.size() - offset) {
      refuseOrEmpty(segment, loan.size() - offset, isOnlyRead);
    } else if (!Agent.hold(half, segment, loan.address() + offset, size) || !loan.owner().isAlive()) {
      refuseOrEmpty(segment, -1, isOnlyRead);
    } else {
      Segments.show(segment, loan.address() + offset, size, loan.isReadOnly());
    }
  }

  // `room` is negative if the pointer is not valid.
  private void refuseOrEmpty(Object segment, long room, boolean isOnlyRead) {
    long pointer = Segments.addressOf(segment);
    if (!isOnlyRead) {
      refuse(room >= 0       ? Reason.OUT_OF_BOUNDS
              : pointer == 0 ? Reason.NULL_POINTER
                             : Reason.INVALID_POINTER,
          "Java's " + Segments.sizeOf(segment) + "-byte segment at 0x" + Long.toHexString(pointer)
              + (room >= 0 ? " overruns an object that has " + room + " bytes from there on"
                           : " is at no object that the sandbox has now"));
    }
    Segments.setSize(segment, 0);
  }

  // A segment can have the arena's own scope if its address says whose it is. Otherwise its scope closes with that.
  private void tie(Object segment, Origin own) throws Throwable {
    if (!Foreign.isCloseable(own.life)) {
      return;
    }
    boolean isEvident = !isCapability && own.displacement == 0 && own.name == null && Segments.sizeOf(segment) != 0
        && Regions.at(Segments.addressOf(segment)) == this;
    synchronized (tied) {
      Set<Object> scopes = tied.get(own.life);
      if (scopes == null) {
        Set<Object> all = Collections.newSetFromMap(new WeakHashMap<>());
        Foreign.onClose(own.life, () -> closeAll(all)); // Until then, this also keeps the region mapped.
        tied.put(own.life, all);
        scopes = all;
      }
      if (isEvident) {
        Segments.setScope(segment, own.life);
      } else {
        scopes.add(own.scope);
      }
    }
  }

  private void closeAll(Set<Object> scopes) {
    synchronized (tied) {
      scopes.forEach(Foreign::markClosed);
    }
  }
}
