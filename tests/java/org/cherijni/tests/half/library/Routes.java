package org.cherijni.tests.half.library;

import static java.lang.invoke.MethodType.methodType;
import static org.cherijni.tests.half.helper.Helper.UNSAFE;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.function.LongToIntFunction;
import org.cherijni.tests.half.helper.Helper;
import sun.misc.Unsafe;

/** Every way in which a Java half may come by an address, or use one. */
final class Routes {
  interface Reader {
    int read(long address) throws Throwable;
  }

  interface Writer {
    void write(long address, int value) throws Throwable;
  }

  interface Taker {
    long addressOf(ByteBuffer buffer) throws Throwable;
  }

  interface Allocator {
    long allocate() throws Throwable;
  }

  interface WithDefault {
    default int read(long address) {
      return UNSAFE.getInt(address);
    }
  }

  private static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
  private static final long INTS = Unsafe.ARRAY_INT_BASE_OFFSET;
  private static ByteBuffer kept;

  static final List<Reader> READERS = List.of(
      address -> UNSAFE.getInt(address),
      address -> UNSAFE.getInt(null, address),
      address -> UNSAFE.getIntVolatile(null, address),
      address -> UNSAFE.getByte(address) | UNSAFE.getByte(address + 1) << 8 | UNSAFE.getShort(address + 2) << 16,
      address -> Float.floatToRawIntBits(UNSAFE.getFloat(address)),
      address -> ((LongToIntFunction) UNSAFE::getInt).applyAsInt(address),
      address -> new WithDefault() {}.read(address),
      address -> afterSwitches(address, 3),
      address -> {
        int[] copy = new int[1];
        UNSAFE.copyMemory(null, address, copy, INTS, 4);
        return copy[0];
      },
      address -> (int) Unsafe.class.getMethod("getInt", long.class).invoke(UNSAFE, address),
      address -> (int) unsafeHandle("getInt", int.class, long.class).invokeExact(UNSAFE, address),
      address -> (int) LOOKUP.bind(UNSAFE, "getInt", methodType(int.class, long.class)).invokeExact(address),
      address -> {
        Class<?> internal = Class.forName("jdk.internal.misc.Unsafe");
        Object unsafe = internal.getMethod("getUnsafe").invoke(null);
        return (int) LOOKUP.unreflect(internal.getMethod("getIntUnaligned", Object.class, long.class, boolean.class))
            .invoke(unsafe, null, address, false);
      },
      address -> ordered(constructor().newInstance(address, 4)).getInt(0),
      address -> ordered(LOOKUP.unreflectConstructor(constructor()).invoke(address, 4)).getInt(0),
      address -> poked(address).getInt(0),
      address -> {
        ByteBuffer buffer = ByteBuffer.allocateDirect(0);
        field("address").set(buffer, address);
        field("capacity").setInt(buffer, 4);
        return ordered(buffer.clear()).getInt(0);
      });

  static final List<Writer> WRITERS = List.of((address, value)
                                                  -> UNSAFE.putInt(address, value),
      (address, value)
          -> UNSAFE.putOrderedInt(null, address, value),
      (address, value)
          -> UNSAFE.getAndSetInt(null, address, value),
      (address, value)
          -> UNSAFE.compareAndSwapInt(null, address, UNSAFE.getInt(address), value),
      (address, value)
          -> UNSAFE.copyMemory(new int[] {value}, INTS, null, address, 4),
      (address, value)
          -> {
        UNSAFE.setMemory(address, 4, (byte) 0);
        UNSAFE.getAndAddInt(null, address, value);
      },
      (address, value)
          -> Unsafe.class.getMethod("putInt", long.class, int.class).invoke(UNSAFE, address, value),
      (address, value)
          -> unsafeHandle("putInt", void.class, Object.class, long.class, int.class)
              .invoke(UNSAFE, null, address, value),
      (address, value) -> poked(address).putInt(0, value));

  static final List<Taker> TAKERS = List.of(buffer
      -> UNSAFE.getLong(buffer, UNSAFE.objectFieldOffset(field("address"))),
      buffer
      -> field("address").getLong(buffer),
      buffer
      -> (long) field("address").get(buffer),
      buffer
      -> (long) Class.forName("sun.nio.ch.DirectBuffer").getMethod("address").invoke(buffer),
      buffer
      -> (long) LOOKUP.unreflectGetter(field("address")).invoke(buffer),
      buffer
      -> (long) MethodHandles.privateLookupIn(Buffer.class, LOOKUP)
          .findVarHandle(Buffer.class, "address", long.class)
          .get(buffer));

  static final List<Allocator> ALLOCATORS = List.of(()
                                                        -> UNSAFE.allocateMemory(4),
      ()
          -> UNSAFE.reallocateMemory(UNSAFE.allocateMemory(1), 100_000),
      ()
          -> (long) Unsafe.class.getMethod("allocateMemory", long.class).invoke(UNSAFE, 4),
      () -> (long) unsafeHandle("allocateMemory", long.class, long.class).invokeExact(UNSAFE, 4L), () -> {
        kept = ByteBuffer.allocateDirect(4);
        long address = field("address").getLong(kept);
        kept.putInt(0, 0x05050505);
        Expect.equal(0x05050505, Helper.read(address)); // So it is the buffer's own address, and not a loan's.
        return address;
      });

  private Routes() {}

  // Switches are padded, and a large increment has a prefix. The rewriter must find the call behind them.
  private static int afterSwitches(long address, int choice) {
    int sum = switch (choice) {
      case 1 -> 5;
      case 2 -> 6;
      case 3 -> 0;
      default -> 7;
    };
    sum += 1000;
    sum += switch (choice * 1000) {
      case 3000 -> -1000;
      case 1_000_000 -> 8;
      default -> 9;
    };
    return sum + UNSAFE.getInt(address);
  }

  private static MethodHandle unsafeHandle(String name, Class<?> result, Class<?>... parameters) throws Exception {
    return LOOKUP.findVirtual(Unsafe.class, name, methodType(result, parameters));
  }

  private static Field field(String name) throws Exception {
    Field field = Buffer.class.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  private static Constructor<?> constructor() throws Exception {
    Constructor<?> constructor =
        Class.forName("java.nio.DirectByteBuffer")
            .getDeclaredConstructor(long.class, Runtime.version().feature() < 21 ? int.class : long.class);
    constructor.setAccessible(true);
    return constructor;
  }

  private static ByteBuffer ordered(Object buffer) {
    return ((ByteBuffer) buffer).order(ByteOrder.nativeOrder());
  }

  static ByteBuffer poke(ByteBuffer buffer, long address, int capacity) throws Exception {
    UNSAFE.putLong(buffer, UNSAFE.objectFieldOffset(field("address")), address);
    UNSAFE.putInt(buffer, UNSAFE.objectFieldOffset(field("capacity")), capacity);
    return ordered(buffer.clear());
  }

  private static ByteBuffer poked(long address) throws Exception {
    return poke(ByteBuffer.allocateDirect(64), address, 4);
  }
}
