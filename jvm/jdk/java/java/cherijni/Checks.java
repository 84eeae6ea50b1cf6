package java.cherijni;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import jdk.internal.misc.Unsafe;

/**
 * The steps of {@link Site}. Each takes the number of the caller's half and a value, and gives the value to use in its
 * place or throws SandboxException. An address within the half's {@link Bounds} passes here. Any other goes to
 * the agent.
 */
public final class Checks {
  static final Unsafe UNSAFE = Unsafe.getUnsafe();

  private static final long ADDRESS = UNSAFE.objectFieldOffset(Buffer.class, "address");
  private static final long CAPACITY = UNSAFE.objectFieldOffset(Buffer.class, "capacity");
  private static final long LIMIT = UNSAFE.objectFieldOffset(Buffer.class, "limit");

  // A heap buffer's address is where its array's elements start. Unsafe's own method for that differs between JDKs.
  private static final long ARRAY_START = UNSAFE.getLong(ByteBuffer.allocate(0), ADDRESS);
  private static final long WIDE_ARRAY_START = UNSAFE.getLong(LongBuffer.allocate(0), ADDRESS);

  private Checks() {}

  public static long load(int half, long address, long size) {
    return Bounds.allow(half, address, size) ? address : Agent.resolve(half, address, size, false);
  }

  public static long store(int half, long address, long size) {
    return Bounds.allow(half, address, size) ? address : Agent.resolve(half, address, size, true);
  }

  // Honest code reads an array's last bytes as a whole word, and masks off the rest.
  public static long load(int half, long offset, Object base, long size) {
    return base != null ? inArray(half, offset, base, 1) : load(half, offset, size);
  }

  public static long store(int half, long offset, Object base, long size) {
    return base != null ? inArray(half, offset, base, size) : store(half, offset, size);
  }

  // The JDK touches nothing if the size is 0, and refuses one that is negative.
  public static long source(int half, long address, long size) {
    return size <= 0 ? address : load(half, address, size);
  }

  public static long target(int half, long address, long size) {
    return size <= 0 ? address : store(half, address, size);
  }

  public static long source(int half, long offset, Object base, long size) {
    return base == null ? source(half, offset, size) : inArray(half, offset, base, size);
  }

  public static long target(int half, long offset, Object base, long size) {
    return base == null ? target(half, offset, size) : inArray(half, offset, base, size);
  }

  // An index or a size often comes from C, so it must fit the array too.
  private static long inArray(int half, long offset, Object base, long size) {
    if (base instanceof byte[] bytes) {
      fit(half, offset - ARRAY_START, size, bytes.length);
    } else if (base.getClass().isArray()) {
      long scale = scaleOf(base);
      fit(half, offset - (scale == 8 ? WIDE_ARRAY_START : ARRAY_START), size, scale * Array.getLength(base));
    }
    return offset;
  }

  private static void fit(int half, long start, long size, long length) {
    if (size > 0 && (start < 0 || start > length - size)) {
      Agent.refuseOverrun(half, start, size, length);
    }
  }

  // Unsafe's own method for this is a native call.
  private static long scaleOf(Object array) {
    if (array instanceof long[] || array instanceof double[]) {
      return 8;
    }
    if (array instanceof int[] || array instanceof float[]) {
      return 4;
    }
    if (array instanceof char[] || array instanceof short[]) {
      return 2;
    }
    return array instanceof boolean[] ? 1 : Unsafe.ARRAY_OBJECT_INDEX_SCALE;
  }

  // A sandbox could forge a reference that is kept in its memory.
  public static long reference(int half, long address) {
    Agent.refuseReference(half);
    return address;
  }

  public static long reference(int half, long offset, Object base) {
    return base != null ? offset : reference(half, offset);
  }

  public static long freed(int half, long address) {
    return address == 0 ? 0 : Agent.freed(half, address);
  }

  public static long read(int half, long value, Object base, long offset) {
    return offset == ADDRESS ? addressOf(half, value, base) : value;
  }

  public static long written(int half, long value, Object base, long offset) {
    return offset == ADDRESS ? poked(half, value, base) : value;
  }

  public static int written(int half, int value, Object base, long offset) {
    return offset == CAPACITY || offset == LIMIT ? poked(half, value, base) : value;
  }

  public static long addressOf(int half, long address, Object object) {
    if (!(object instanceof Buffer buffer) || !buffer.isDirect() || buffer.capacity() == 0) {
      return address;
    }
    return Bounds.share(half, address) ? address : Agent.lend(half, buffer, address);
  }

  public static Object addressOf(int half, Object value, Object object) {
    return value instanceof Long address ? (Object) addressOf(half, address.longValue(), object) : value;
  }

  // The JDK's code uses a buffer without our checks, so all of it must be valid at all times. Its address is set before
  // its capacity. If the old capacity does not fit at the new address, the buffer is empty in between.
  public static long poked(int half, long address, Object object) {
    if (!(object instanceof Buffer buffer) || !buffer.isDirect()) {
      return address;
    }
    long size = sizeOf(buffer, Math.max(buffer.capacity(), buffer.limit()));
    if (size <= 0 || Bounds.allow(half, address, size)) {
      return address;
    }
    if (address != 0) {
      long target = Agent.tryWrap(half, buffer, address, size, buffer.isReadOnly());
      if (target != Agent.REFUSED) {
        return target;
      }
      load(half, address, 1);
    }
    buffer.limit(0);
    UNSAFE.putInt(buffer, CAPACITY, 0);
    return address;
  }

  public static int poked(int half, int count, Object object) {
    if (object instanceof Buffer buffer && buffer.isDirect() && count > buffer.capacity()) {
      cover(half, buffer, Math.max(count, buffer.limit()));
    }
    return count;
  }

  public static Object made(int half, Object object) {
    if (object instanceof Buffer buffer && buffer.capacity() > 0) {
      cover(half, buffer, buffer.capacity());
    }
    return object;
  }

  private static void cover(int half, Buffer buffer, int count) {
    long address = addressIn(buffer);
    long size = sizeOf(buffer, count);
    if (!Bounds.allow(half, address, size)) {
      UNSAFE.putLong(buffer, ADDRESS, Agent.wrap(half, buffer, address, size, buffer.isReadOnly()));
    }
  }

  private static long sizeOf(Buffer buffer, long count) {
    if (buffer instanceof ByteBuffer) {
      return count;
    }
    boolean isShort = buffer instanceof CharBuffer || buffer instanceof ShortBuffer;
    return count * (isShort ? 2 : buffer instanceof LongBuffer || buffer instanceof DoubleBuffer ? 8 : 4);
  }

  public static long fieldRead(int half, long value, Object field, Object object) {
    return isBuffers(field, long.class) ? addressOf(half, value, object) : value;
  }

  public static Object fieldRead(int half, Object value, Object field, Object object) {
    return isBuffers(field, long.class) ? addressOf(half, value, object) : value;
  }

  public static long fieldWritten(int half, long value, Object field, Object object) {
    return isBuffers(field, long.class) ? poked(half, value, object) : value;
  }

  public static int fieldWritten(int half, int value, Object field, Object object) {
    fieldWritten(half, (Object) value, field, object);
    return value;
  }

  public static Object fieldWritten(int half, Object value, Object field, Object object) {
    if (value instanceof Number number && isBuffers(field, long.class)) {
      return poked(half, number.longValue(), object);
    }
    if (value instanceof Number number && isBuffers(field, int.class)) {
      poked(half, number.intValue(), object);
    }
    return value;
  }

  private static boolean isBuffers(Object field, Class<?> type) {
    return field instanceof Field known && known.getDeclaringClass() == Buffer.class && known.getType() == type;
  }

  public static Object arguments(int half, Object arguments, Object method, Object receiver) throws Exception {
    return Indirect.before(half, (Executable) method, receiver, (Object[]) arguments);
  }

  public static Object returned(int half, Object result, Object method, Object receiver, Object arguments)
      throws Exception {
    return Indirect.after(half, (Executable) method, receiver, (Object[]) arguments, result);
  }

  public static Object constructed(int half, Object result, Object constructor, Object arguments) throws Exception {
    return returned(half, result, constructor, null, arguments);
  }

  public static Object handle(int half, Object handle) throws Exception {
    return Indirect.guard(half, (MethodHandle) handle);
  }

  public static Object boundHandle(int half, Object handle, Object receiver, Object name) throws Exception {
    return Indirect.guardBound(half, (MethodHandle) handle, receiver, (String) name);
  }

  public static Object hiddenClass(int half, Object file) {
    byte[] rewritten = file == null ? null : Rewriter.rewrite((byte[]) file, half);
    return rewritten == null ? file : rewritten;
  }

  static long addressIn(Buffer buffer) {
    return UNSAFE.getLong(buffer, ADDRESS);
  }

  public static long segmentAddress(int half, long address, Object segment) throws Throwable {
    if (Site.HAS_LINKER) {
      return Pointers.address(half, address, segment);
    }
    return Bounds.share(half, address) ? address : Segments.lend(half, segment, address);
  }

  public static Object segment(int half, Object segment, Object original) throws Throwable {
    return Site.HAS_LINKER ? Pointers.reinterpreted(half, segment, original) : Segments.confine(half, segment, false);
  }

  // The JDK gives it a segment of its own making, even if the check on the result has failed.
  public static Object cleanup(int half, Object cleanup, Object original) throws Throwable {
    if (Site.HAS_LINKER) {
      return Pointers.cleanup(half, cleanup, original);
    }
    return cleanup == null ? null : new Segments.Cleanup(half, (Consumer<?>) cleanup);
  }

  public static Object pointer(int half, Object segment, Object memory, long offset) throws Throwable {
    return Site.HAS_LINKER ? Pointers.loaded(half, segment, memory, offset) : Segments.confine(half, segment, true);
  }

  public static Object pointer(int half, Object segment, Object memory) throws Throwable {
    return pointer(half, segment, memory, -1);
  }

  public static Object pointerAtIndex(int half, Object segment, Object memory, long index) throws Throwable {
    return pointer(half, segment, memory, Long.BYTES * index);
  }

  public static Object holder(int half, Object memory, Object segment) throws Throwable {
    return Pointers.noteStored(memory, segment);
  }

  public static Object storedPointer(int half, Object segment, Object memory) throws Throwable {
    return Pointers.stored(half, segment, memory);
  }

  public static Object storedPointer(int half, Object segment) throws Throwable {
    return Pointers.stored(half, segment, null);
  }

  public static Object pointerHandle(int half, Object handle) throws Exception {
    return Indirect.guardAccess(half, (MethodHandle) handle);
  }

  public static Object downcall(int half, Object handle, Object function, Object descriptor) throws Throwable {
    return Segments.replaceAllocator(half, (MethodHandle) handle, function, descriptor);
  }

  public static Object upcallTarget(int half, Object target) {
    if (target == null) {
      return null;
    }
    MethodHandle handle = (MethodHandle) target;
    return Upcalls.guard(half == Site.NO_HALF ? handle : Linking.trustingArguments(handle));
  }

  // The rest are hooks in the JDK's own classes.

  public static Object found(Object segment) throws Throwable {
    return Linking.found((Optional<?>) segment);
  }

  public static Object linked(Object handle, Object function, Object descriptor, Object options) throws Throwable {
    return Linking.bound((MethodHandle) handle, function, descriptor, options);
  }

  public static Object linked(Object handle, Object descriptor, Object options) {
    return Linking.unbound((MethodHandle) handle, descriptor, options);
  }

  // A layout's path follows a pointer. The JDK takes it to have no bounds.
  public static Object resized(Object segment, Object original) {
    Origin origin = Origin.of(original);
    return origin != null && origin.sandbox != null ? original : segment;
  }

  // A segment with a size may show a sandbox's memory at another address than the empty one for the same pointer has.
  public static boolean compared(boolean isEqual, Object segment, Object other) {
    return Segments.isNative(segment) && Segments.isNative(other)
        ? Origin.identityOf(segment) == Origin.identityOf(other)
        : isEqual;
  }

  public static int hashed(int hash, Object segment) {
    long identity = Origin.identityOf(segment);
    return identity == Segments.addressOf(segment) ? hash : Objects.hash(identity, null); // As the JDK does.
  }

  public static Object madeStub(Object stub, Object target, Object descriptor) throws Throwable {
    Upcalls.note(stub, (MethodHandle) target, descriptor);
    return stub;
  }
}
