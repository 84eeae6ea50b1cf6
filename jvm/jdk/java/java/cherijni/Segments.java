package java.cherijni;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;

/** The checks on memory segments. It reaches them through handles, because it is compiled for a JDK that has none. */
final class Segments {
  /** A segment is lent as a buffer. */
  static final long LARGEST_LOAN = Integer.MAX_VALUE - 8;

  private static final int PAGE = 4096;

  private static final Class<?> NATIVE_SEGMENT;
  private static final Class<?> ANY_SEGMENT;
  private static final long START;
  private static final long SIZE;
  private static final long IS_READ_ONLY;
  private static final long SCOPE;
  private static final Class<?> GLOBAL_SCOPE;
  private static final MethodHandle NEW_SCOPE;
  private static final MethodHandle AS_BUFFER;
  private static final MethodHandle OF_ADDRESS;

  static {
    try {
      Class<?> segment = Class.forName("java.lang.foreign.MemorySegment");
      NATIVE_SEGMENT = Class.forName("jdk.internal.foreign.NativeMemorySegmentImpl");
      ANY_SEGMENT = NATIVE_SEGMENT.getSuperclass();
      START = Checks.UNSAFE.objectFieldOffset(NATIVE_SEGMENT, "min");
      SIZE = Checks.UNSAFE.objectFieldOffset(ANY_SEGMENT, "length");
      IS_READ_ONLY = Checks.UNSAFE.objectFieldOffset(ANY_SEGMENT, "readOnly");
      SCOPE = Checks.UNSAFE.objectFieldOffset(ANY_SEGMENT, "scope");
      GLOBAL_SCOPE = Checks.UNSAFE.getReference(segment.getField("NULL").get(null), SCOPE).getClass();
      MethodHandles.Lookup lookup = MethodHandles.publicLookup();
      Class<?> arena = Class.forName("java.lang.foreign.Arena");
      NEW_SCOPE = MethodHandles.filterReturnValue(
          lookup.unreflect(arena.getMethod("ofAuto")), lookup.unreflect(arena.getMethod("scope")));
      AS_BUFFER = lookup.findVirtual(segment, "asByteBuffer", methodType(ByteBuffer.class))
                      .asType(methodType(ByteBuffer.class, Object.class));
      OF_ADDRESS = lookup.findStatic(segment, "ofAddress", methodType(segment, long.class));
    } catch (ReflectiveOperationException unknown) {
      throw new LinkageError("this JDK's memory segments are not ones that cheri-jni knows", unknown);
    }
  }

  /** Checks the segment that a cleanup action is given. */
  record Cleanup(int half, Consumer<?> action) implements Consumer<Object> {
    @Override
    @SuppressWarnings("unchecked")
    public void accept(Object segment) {
      ((Consumer<Object>) action).accept(confine(half, segment, true));
    }
  }

  private Segments() {}

  /** The global scope is never collected, so a segment gets an automatic one in its place, which is never closed. */
  static Object mortalScopeOf(Object segment) throws Throwable {
    if (isGlobal(scopeOf(segment))) {
      setScope(segment, NEW_SCOPE.invoke());
    }
    return scopeOf(segment);
  }

  static boolean isNative(Object segment) {
    return NATIVE_SEGMENT.isInstance(segment);
  }

  /** These two give 0 for anything but a native segment. An empty one is only a pointer, and lends nothing. */
  static long sizeOf(Object segment) {
    return isNative(segment) ? lengthOf(segment) : 0;
  }

  static long addressOf(Object segment) {
    return isNative(segment) ? Checks.UNSAFE.getLong(segment, START) : 0;
  }

  /** These three take any segment. */
  static long lengthOf(Object segment) {
    return Checks.UNSAFE.getLong(checked(segment), SIZE);
  }

  static boolean isReadOnly(Object segment) {
    return Checks.UNSAFE.getBoolean(checked(segment), IS_READ_ONLY);
  }

  static Object scopeOf(Object segment) {
    return Checks.UNSAFE.getReference(checked(segment), SCOPE);
  }

  private static Object checked(Object segment) {
    return ANY_SEGMENT.cast(Objects.requireNonNull(segment));
  }

  static boolean isGlobal(Object scope) {
    return scope.getClass() == GLOBAL_SCOPE;
  }

  /** By custom, these sizes mean that the size is not known. */
  static boolean isUnknown(long size) {
    return size == Long.MAX_VALUE || size == Integer.MAX_VALUE;
  }

  /** These four change a native segment that was just made, and that no one else has seen. */
  static void setAddress(Object segment, long address) {
    Checks.UNSAFE.putLong(NATIVE_SEGMENT.cast(segment), START, address);
  }

  static void setSize(Object segment, long size) {
    Checks.UNSAFE.putLong(NATIVE_SEGMENT.cast(segment), SIZE, size);
  }

  static void setScope(Object segment, Object scope) {
    Checks.UNSAFE.putReference(NATIVE_SEGMENT.cast(segment), SCOPE, scope);
  }

  static void show(Object segment, long address, long size, boolean isReadOnly) {
    setAddress(segment, address);
    setSize(segment, size);
    Checks.UNSAFE.putBoolean(segment, IS_READ_ONLY, isReadOnly || isReadOnly(segment));
  }

  static long lend(int half, Object segment, long address) throws Throwable {
    long size = sizeOf(segment);
    if (size == 0 || size > LARGEST_LOAN) {
      return address;
    }
    return Agent.lend(half, (ByteBuffer) AS_BUFFER.invokeExact(segment), address);
  }

  /**
   * Takes a segment that was just made from an address, and that no one else has seen. A pointer that was only read may
   * never be followed, so a bad one gives an empty segment.
   */
  static Object confine(int half, Object segment, boolean isOnlyRead) {
    long address = addressOf(segment);
    long size = sizeOf(segment);
    if (!isOnlyRead && size >= Integer.MAX_VALUE && address == 0) {
      Agent.noteUnboundedSegment(half);
    }
    if (size == 0 || Bounds.allow(half, address, size)) {
      return segment;
    }
    if (isUnknown(size)) {
      size = Math.min(size, roomAt(half, segment, address, size));
      Checks.UNSAFE.putLong(segment, SIZE, size);
      if (Bounds.room(half, address) >= size) {
        return segment;
      }
    }
    boolean isReadOnly = Checks.UNSAFE.getBoolean(segment, IS_READ_ONLY);
    long target = isOnlyRead ? Agent.tryWrap(half, segment, address, size, isReadOnly)
                             : Agent.wrap(half, segment, address, size, isReadOnly);
    Checks.UNSAFE.putLong(segment, target == Agent.REFUSED ? SIZE : START, target == Agent.REFUSED ? 0 : target);
    return segment;
  }

  // To the end of the pool or heap. Outside those, to the end of the page.
  private static long roomAt(int half, Object segment, long address, long size) {
    if (Bounds.room(half, address) == 0) {
      if (Agent.tryWrap(half, segment, address, size, true) != Agent.REFUSED) {
        return size;
      }
      Agent.tryWrap(half, segment, address, 1, true); // A new heap comes within bounds at its first access.
    }
    long room = Bounds.room(half, address);
    return room > 0 ? room : PAGE - (address & PAGE - 1);
  }

  /** A half that calls the JVM's own malloc gets memory from its pool. Pointers may be longs or segments. */
  static MethodHandle replaceAllocator(int half, MethodHandle downcall, Object function, Object descriptor)
      throws Throwable {
    String name = Agent.allocatorAt(half, addressOf(function));
    if (name != null) {
      return allocator(half, name, downcall, descriptor);
    }
    // A capability sandbox has no pool, but can be lent only what the JDK has allocated.
    name = Site.HAS_LINKER && Regions.ofHalf(half) != null ? Agent.symbolAt(addressOf(function)) : null;
    return name != null && Set.of("malloc", "calloc", "realloc", "free").contains(name)
        ? allocator(Site.NO_HALF, name, downcall, descriptor)
        : downcall;
  }

  private static MethodHandle allocator(int half, String name, MethodHandle downcall, Object descriptor)
      throws Throwable {
    MethodType type = downcall.type();
    MethodType plain = name.equals("free") ? methodType(void.class, long.class)
        : name.equals("malloc")            ? methodType(long.class, long.class)
                                           : methodType(long.class, long.class, long.class);
    if (type.parameterCount() != plain.parameterCount()) {
      return downcall;
    }
    MethodHandles.Lookup lookup = MethodHandles.lookup();
    MethodHandle handle = lookup.findStatic(Segments.class, name, plain.insertParameterTypes(0, int.class));
    handle = MethodHandles.insertArguments(handle, 0, half);
    if (!type.parameterType(0).isPrimitive()) {
      MethodHandle address = lookup.findStatic(Segments.class, "addressOf", methodType(long.class, Object.class));
      handle = MethodHandles.filterArguments(handle, 0, address);
    }
    if (!type.returnType().isPrimitive()) {
      long size = Site.HAS_LINKER ? new Convention(descriptor, Integer.MAX_VALUE).result.targetSize : 0;
      MethodHandle block =
          lookup.findStatic(Segments.class, "block", methodType(Object.class, int.class, long.class, long.class));
      handle = MethodHandles.filterReturnValue(handle, MethodHandles.insertArguments(block, 0, half, size));
    }
    if (!Site.HAS_LINKER || type.parameterType(0).isPrimitive()) {
      return handle.asType(type);
    }
    MethodHandle test = MethodHandles.insertArguments(
        lookup.findStatic(Segments.class, "isOthers", methodType(boolean.class, int.class, Object.class)), 0, half);
    return MethodHandles.guardWithTest(
        test.asType(methodType(boolean.class, type.parameterType(0))), downcall, handle.asType(type));
  }

  private static Object block(int half, long size, long address) throws Throwable {
    Object segment = OF_ADDRESS.invoke(address);
    setSize(segment, address == 0 ? 0 : size);
    return half == Site.NO_HALF ? Origin.trust(segment) : confine(half, segment, true);
  }

  // The downcall passes such a pointer on to the allocator that it came from.
  private static boolean isOthers(int half, Object segment) {
    long address = addressOf(segment);
    return Linking.isSandboxes(segment) && !Regions.isInPool(address)
        || half == Site.NO_HALF && address != 0 && !Agent.isTracked(address, 1);
  }

  // The handle may be called from outside the half.
  private static long realloc(int half, long address, long size) {
    try {
      if (address == 0) {
        return size < 0 ? 0 : Agent.allocate(half, Math.max(size, 1));
      }
      return Checks.UNSAFE.reallocateMemory(freed(half, address), size);
    } catch (OutOfMemoryError | IllegalArgumentException tooLarge) {
      return 0;
    }
  }

  private static long malloc(int half, long size) {
    return realloc(half, 0, size);
  }

  private static long calloc(int half, long count, long size) {
    long address = (count | size) < 0 || Math.multiplyHigh(count, size) != 0 ? 0 : malloc(half, count * size);
    if (address != 0) {
      Checks.UNSAFE.setMemory(address, count * size, (byte) 0);
    }
    return address;
  }

  private static void free(int half, long address) {
    Checks.UNSAFE.freeMemory(freed(half, address));
  }

  private static long freed(int half, long address) {
    return half == Site.NO_HALF ? address : Checks.freed(half, address);
  }
}
