package java.cherijni;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/**
 * The foreign-function API of JDK 22 and later, for code that is compiled for a JDK that has none. A segment, a scope
 * and a layout are each an Object here.
 */
final class Foreign {
  static final Class<?> SEGMENT = type("MemorySegment");

  private static final Class<?> SESSION = named("jdk.internal.foreign.MemorySessionImpl");
  private static final Class<?> ANY_SEGMENT = named("jdk.internal.foreign.AbstractMemorySegmentImpl");
  private static final Class<?> HOLDING_SCOPE = named("jdk.internal.foreign.GlobalSession$HeapSession");
  private static final long HELD = Checks.UNSAFE.objectFieldOffset(HOLDING_SCOPE, "ref");
  private static final long STATE = Checks.UNSAFE.objectFieldOffset(SESSION, "state");

  private static final MethodHandle NEW_HOLDING_SCOPE = handle(SESSION, "createHeap", Object.class);
  private static final MethodHandle ACQUIRE = handle(SESSION, "acquire0");
  private static final MethodHandle RELEASE = handle(SESSION, "release0");
  private static final MethodHandle IS_ALIVE = handle(SESSION, "isAlive");
  private static final MethodHandle IS_CLOSEABLE = handle(SESSION, "isCloseable");
  private static final MethodHandle ON_CLOSE = handle(SESSION, "addCloseAction", Runnable.class);
  private static final MethodHandle BASE = handle(ANY_SEGMENT, "unsafeGetBase");
  private static final MethodHandle OFFSET = handle(ANY_SEGMENT, "unsafeGetOffset");
  private static final MethodHandle OF_ADDRESS = handle(SEGMENT, "ofAddress", long.class);
  private static final MethodHandle OF_WORDS = handle(SEGMENT, "ofArray", long[].class);
  private static final MethodHandle AS_BUFFER = handle(SEGMENT, "asByteBuffer");
  private static final MethodHandle COPY =
      handle(SEGMENT, "copy", SEGMENT, long.class, SEGMENT, long.class, long.class);
  private static final MethodHandle ALLOCATE = handle(type("SegmentAllocator"), "allocate", type("MemoryLayout"));

  private Foreign() {}

  static Class<?> type(String simpleName) {
    return named("java.lang.foreign." + simpleName);
  }

  static Class<?> named(String name) {
    try {
      return Class.forName(name, false, null);
    } catch (ClassNotFoundException missing) {
      throw unknown(missing);
    }
  }

  private static MethodHandle handle(Class<?> owner, String name, Class<?>... parameters) {
    try {
      MethodHandle handle = MethodHandles.lookup().unreflect(owner.getMethod(name, parameters));
      return handle.asType(handle.type().erase());
    } catch (ReflectiveOperationException missing) {
      throw unknown(missing);
    }
  }

  /** A handle to the one method of this name that a class of ours declares. */
  static MethodHandle own(MethodHandles.Lookup lookup, String name) {
    try {
      for (Method method : lookup.lookupClass().getDeclaredMethods()) {
        if (method.getName().equals(name)) {
          return lookup.unreflect(method);
        }
      }
      throw new NoSuchMethodException(name);
    } catch (ReflectiveOperationException missing) {
      throw unknown(missing);
    }
  }

  /** Calls a method that takes no arguments, slowly. {@code receiver} is null if it is static. */
  @SuppressWarnings("unchecked")
  static <T> T ask(Class<?> owner, Object receiver, String name) throws Throwable {
    try {
      return (T) owner.getMethod(name).invoke(receiver);
    } catch (InvocationTargetException thrown) {
      throw thrown.getCause();
    }
  }

  private static LinkageError unknown(Exception cause) {
    return new LinkageError("this JDK's foreign-function API is not one that cheri-jni knows", cause);
  }

  /** A scope that is always alive, and keeps {@code held} alive. */
  static Object scopeHolding(Object held) throws Throwable {
    return (Object) NEW_HOLDING_SCOPE.invokeExact(held);
  }

  /** Null if it is another kind of scope. */
  static Object heldBy(Object scope) {
    return scope.getClass() == HOLDING_SCOPE ? Checks.UNSAFE.getReference(scope, HELD) : null;
  }

  /** For a scope from {@link #scopeHolding}. Compiled code may miss this, so safety must not depend on it. */
  static void markClosed(Object scope) {
    Checks.UNSAFE.putIntVolatile(scope, STATE, -1);
  }

  static boolean isScope(Object object) {
    return SESSION.isInstance(object);
  }

  static boolean isAlive(Object scope) throws Throwable {
    return (boolean) IS_ALIVE.invokeExact(scope);
  }

  static boolean isCloseable(Object scope) throws Throwable {
    return (boolean) IS_CLOSEABLE.invokeExact(scope);
  }

  static void onClose(Object scope, Runnable action) throws Throwable {
    ON_CLOSE.invokeExact(scope, (Object) action);
  }

  /** Throws as the JDK does if the segment is null, closed or another thread's. Its arena then stays open. */
  static void acquire(Object segment) throws Throwable {
    ACQUIRE.invokeExact(Origin.lifeOf(segment));
  }

  static void release(Object segment) throws Throwable {
    RELEASE.invokeExact(Origin.lifeOf(segment));
  }

  /** A new native segment, which no one has checked. */
  static Object segment(long address, long size) throws Throwable {
    Object segment = (Object) OF_ADDRESS.invokeExact(address);
    Segments.setSize(segment, size);
    return segment;
  }

  /** These two say where a segment is, as Unsafe wants to know it. */
  static Object baseOf(Object segment) throws Throwable {
    return (Object) BASE.invokeExact(segment);
  }

  static long offsetOf(Object segment) throws Throwable {
    return (long) OFFSET.invokeExact(segment);
  }

  static ByteBuffer asBuffer(Object segment) throws Throwable {
    return (ByteBuffer) (Object) AS_BUFFER.invokeExact(segment);
  }

  static Object allocate(Object allocator, Object layout) throws Throwable {
    return (Object) ALLOCATE.invokeExact(allocator, layout);
  }

  /** These two make all of the JDK's checks. {@code size} is in bytes. */
  static void read(Object segment, long offset, long[] words, int index, long size) throws Throwable {
    COPY.invokeExact(segment, offset, (Object) OF_WORDS.invokeExact((Object) words), 8L * index, size);
  }

  static void write(Object segment, long offset, long[] words, int index, long size) throws Throwable {
    COPY.invokeExact((Object) OF_WORDS.invokeExact((Object) words), 8L * index, segment, offset, size);
  }

  /** Gives a handle of this type to one that takes all of its arguments in an array. */
  static MethodHandle spread(MethodHandle target, MethodType type) {
    return target.asCollector(Object[].class, type.parameterCount()).asType(type);
  }
}
