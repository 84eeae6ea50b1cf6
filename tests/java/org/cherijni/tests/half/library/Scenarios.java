package org.cherijni.tests.half.library;

import static org.cherijni.SandboxException.Reason.INVALID_FREE;
import static org.cherijni.SandboxException.Reason.INVALID_POINTER;
import static org.cherijni.SandboxException.Reason.NULL_POINTER;
import static org.cherijni.SandboxException.Reason.OUT_OF_BOUNDS;
import static org.cherijni.SandboxException.Reason.PERMISSION;
import static org.cherijni.SandboxException.Reason.USE_AFTER_FREE;
import static org.cherijni.tests.half.helper.Helper.UNSAFE;
import static org.cherijni.tests.half.library.Expect.equal;
import static org.cherijni.tests.half.library.Expect.refused;

import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Function;
import java.util.function.LongToIntFunction;
import java.util.stream.Stream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.half.client.Registered;
import org.cherijni.tests.half.helper.Helper;
import org.cherijni.tests.half.second.Neighbour;
import sun.misc.Unsafe;

/** Runs in the library's jar, so all of it is part of the Java half. Each argument names a method to run. */
public final class Scenarios {
  private static long earlyMemory;
  private static long earlyLoan;
  private static ByteBuffer earlyBuffer;

  private Scenarios() {}

  public static void main(String[] names) throws Exception {
    for (String name : names) {
      Scenarios.class.getDeclaredMethod(name).invoke(null);
    }
  }

  static void beforeLoad() throws Throwable {
    earlyMemory = UNSAFE.allocateMemory(4);
    UNSAFE.putInt(earlyMemory, 11);
    earlyBuffer = Helper.buffer(4).order(ByteOrder.nativeOrder());
    earlyLoan = Routes.TAKERS.get(0).addressOf(earlyBuffer);
    UNSAFE.putInt(earlyLoan, 12);
    equal(12, earlyBuffer.getInt(0));
    equal(11, Pointers.peek(earlyMemory));
    equal(12, Pointers.peek(earlyLoan));
  }

  static void honestAddresses() throws Throwable {
    assertShared(Pointers.allocate(4));
    for (Routes.Allocator allocator : Routes.ALLOCATORS) {
      assertShared(allocator.allocate());
    }
    UNSAFE.freeMemory(UNSAFE.allocateMemory(4));
    for (Routes.Reader reader : Routes.READERS) {
      equal(ByteBuffer.wrap("No s".getBytes()).order(ByteOrder.nativeOrder()).getInt(),
          reader.read(Pointers.constantText()));
    }
  }

  static void loans() throws Throwable {
    for (Routes.Taker taker : Routes.TAKERS) {
      ByteBuffer buffer = Helper.buffer(12).order(ByteOrder.nativeOrder());
      long address = taker.addressOf(buffer);
      Pointers.fill(address + 4, 4, 1);
      equal(0x01010101, buffer.getInt(4));
      buffer.putInt(8, 9);
      equal(9, Pointers.peek(address + 8));
    }
    ByteBuffer buffer = Helper.buffer(4).order(ByteOrder.nativeOrder());
    assertShared(Routes.TAKERS.get(0).addressOf(buffer));
    int last = buffer.getInt(0);
    equal(100 + Routes.WRITERS.size(), last);

    ByteBuffer readOnly = Helper.buffer(4).asReadOnlyBuffer();
    long address = Routes.TAKERS.get(0).addressOf(readOnly);
    equal(0, UNSAFE.getInt(address));
    refused(PERMISSION, () -> UNSAFE.putInt(address, 1));
    equal(0, readOnly.getInt(0));
  }

  static void wildAddresses() throws Throwable {
    int[] array = {41};
    long inHeap = Helper.elementsOf(array);
    equal(41, Helper.read(inHeap));
    assertRefused(INVALID_POINTER, Pointers.pointerTo(inHeap));
    equal(41, array[0]);

    long others = Helper.allocate(4);
    int before = Helper.read(others);
    assertRefused(INVALID_POINTER, Pointers.pointerTo(others));
    refused(INVALID_FREE, () -> UNSAFE.freeMemory(Pointers.pointerTo(others)));
    equal(before, Helper.read(others));

    long secret = Neighbour.secretAddress();
    equal(77, Helper.read(secret));
    assertRefused(INVALID_POINTER, Pointers.pointerTo(secret));
    equal(77, Neighbour.secret());

    assertRefused(NULL_POINTER, Pointers.pointerTo(0));
    assertRefused(INVALID_POINTER, Pointers.pointerTo(-4096));
    assertShared(Pointers.allocate(4));
  }

  static void wildSizes() throws Throwable {
    long own = Pointers.allocate(64);
    refused(INVALID_POINTER, () -> UNSAFE.setMemory(own, Long.MAX_VALUE, (byte) 0));
    refused(OUT_OF_BOUNDS, () -> UNSAFE.copyMemory(null, own, new byte[63], Unsafe.ARRAY_BYTE_BASE_OFFSET, 64));
    UNSAFE.copyMemory(null, own, new long[8], Unsafe.ARRAY_LONG_BASE_OFFSET, 64);
    refused(PERMISSION, () -> UNSAFE.getObject(null, own));
    refused(INVALID_FREE, () -> UNSAFE.freeMemory(own));
    equal(0, Routes.poke(ByteBuffer.allocateDirect(8), 0, 0).capacity());
  }

  static void wildIndices() throws Throwable {
    byte[] bytes = new byte[9];
    long start = Unsafe.ARRAY_BYTE_BASE_OFFSET;
    refused(OUT_OF_BOUNDS, () -> UNSAFE.putInt(bytes, start + Pointers.pointerTo(-4), 1000));
    equal(9, bytes.length);
    refused(OUT_OF_BOUNDS, () -> UNSAFE.putShort(bytes, start + 8, (short) 1));
    refused(OUT_OF_BOUNDS, () -> UNSAFE.getByte(bytes, start + 9));
    refused(OUT_OF_BOUNDS, () -> UNSAFE.getAndAddLong(new long[1], Unsafe.ARRAY_LONG_BASE_OFFSET + 8L, 1));
    refused(OUT_OF_BOUNDS, () -> UNSAFE.getInt(new char[2], Unsafe.ARRAY_CHAR_BASE_OFFSET + 4L));
    UNSAFE.putByte(bytes, start + 8, (byte) 7);
    equal((byte) 7, (byte) UNSAFE.getInt(bytes, start + 8));
  }

  // Java gets a copy of the C library's text. A slice must keep that, after its parent has moved on or gone.
  static void slicesOfViews() throws Throwable {
    long text = Pointers.constantText();
    ByteBuffer reused = ByteBuffer.allocateDirect(0);
    ByteBuffer[] slices = {Routes.poke(reused, text, 16).slice(), Routes.poke(reused, text, 16).slice(),
        Routes.poke(Helper.buffer(2).slice(1, 0), text, 16).slice()};
    for (int round = 0; round < 200; round++) {
      if (round == 1) {
        System.gc();
      }
      Routes.poke(reused, text + 1, 16);
    }
    for (ByteBuffer slice : slices) {
      equal(ByteBuffer.wrap("No such file or ".getBytes()), slice);
    }
  }

  // Without libs=*, nothing says that the library will be sandboxed, so the half gets the JVM's own addresses.
  static void earlyAddresses() throws Throwable {
    ByteBuffer whole = Helper.buffer(12).order(ByteOrder.nativeOrder());
    long writable = Routes.TAKERS.get(0).addressOf(whole.slice(0, 4));
    long readOnly = Routes.TAKERS.get(0).addressOf(whole.slice(4, 4).asReadOnlyBuffer());
    refused(PERMISSION, () -> UNSAFE.putInt(Pointers.pointerTo(readOnly), 1));
    assertRefused(INVALID_POINTER, Pointers.pointerTo(writable + 8));
    equal(0L, whole.getLong(4));
    equal(0, UNSAFE.getInt(readOnly));
    UNSAFE.putInt(writable, 5);
    equal(5, whole.getInt(0));
  }

  static void restart() throws Throwable {
    long old = Pointers.allocate(4);
    assertShared(old);
    try {
      Pointers.crash();
      throw new AssertionError("it did not crash");
    } catch (SandboxException fault) {
      equal(Reason.ABORT, fault.reason());
    }
    assertRefused(USE_AFTER_FREE, old);
    assertShared(Pointers.allocate(4));
    assertRefused(USE_AFTER_FREE, old);
    equal(11, Pointers.peek(earlyMemory));
    equal(12, Pointers.peek(earlyLoan));
  }

  /** What the half defines at run time. */
  public static final class Generated implements LongToIntFunction {
    @Override
    public int applyAsInt(long address) {
      return UNSAFE.getInt(address);
    }
  }

  static void generatedClasses() throws Throwable {
    byte[] file;
    try (InputStream in = Scenarios.class.getResourceAsStream("Scenarios$Generated.class")) {
      file = in.readAllBytes();
    }
    Class<?> defined = new ClassLoader(Scenarios.class.getClassLoader()) {
      Class<?> define() {
        return defineClass(null, file, 0, file.length);
      }
    }.define();
    for (Class<?> type : new Class<?>[] {defined, MethodHandles.lookup().defineHiddenClass(file, true).lookupClass()}) {
      LongToIntFunction reader = (LongToIntFunction) type.getConstructor().newInstance();
      equal(0, reader.applyAsInt(Pointers.allocate(4)));
      refused(NULL_POINTER, () -> reader.applyAsInt(0));
    }
  }

  static void addedMethods() throws Throwable {
    Generated.class.getDeclaredMethod("checked$getInt$0", Unsafe.class, long.class);
    refused(Reason.ACCESS_DENIED, () -> Pointers.callCheckedMethod(Generated.class, UNSAFE, Pointers.allocate(4)));
    assertShared(Pointers.allocate(4));

    Function<Stream<StackWalker.StackFrame>, String> top = frames -> frames.findFirst().orElseThrow().getMethodName();
    Object name = StackWalker.class.getMethod("walk", Function.class).invoke(StackWalker.getInstance(), top);
    equal(0, "addedMethods".compareTo((String) name));
  }

  static void registeredNatives() throws Throwable {
    Pointers.register(Registered.class);
    refused(INVALID_POINTER, () -> Registered.read(Helper.allocate(4)));
    equal(0, Registered.read(Pointers.allocate(4)));
  }

  static void siblingJar() throws Throwable {
    int[] array = {41};
    refused(Reason.ACCESS_DENIED, () -> Pointers.callSibling(Helper.elementsOf(array), true));
    equal(41, array[0]);
    Pointers.callSibling(0, false);
  }

  static void helperIsLeftAlone() {
    equal(false, Arrays.stream(Helper.class.getDeclaredMethods()).anyMatch(method -> method.isSynthetic()));
  }

  // In the JVM, the library may use and return any address.
  static void unconfined() throws Throwable {
    beforeLoad();
    assertShared(Pointers.pointerTo(Helper.allocate(4)));
    assertShared(Pointers.allocate(4));
  }

  static void throughHelper() throws Throwable {
    long memory = Helper.allocate(4);
    Pointers.fill(memory, 4, 2);
    equal(0x02020202, Helper.read(memory));
    equal(0, Helper.read(Pointers.allocate(4)));
    refused(NULL_POINTER, () -> Helper.read(Pointers.pointerTo(0)));
  }

  private static void assertShared(long address) throws Throwable {
    Pointers.fill(address, 4, 3);
    for (Routes.Reader reader : Routes.READERS) {
      equal(0x03030303, reader.read(address));
    }
    int value = 100;
    for (Routes.Writer writer : Routes.WRITERS) {
      writer.write(address, ++value);
      equal(value, Pointers.peek(address));
    }
  }

  private static void assertRefused(Reason reason, long address) throws Throwable {
    for (Routes.Reader reader : Routes.READERS) {
      refused(reason, () -> reader.read(address));
    }
    for (Routes.Writer writer : Routes.WRITERS) {
      refused(reason, () -> writer.write(address, 1));
    }
  }
}
