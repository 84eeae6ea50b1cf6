package java.cherijni;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.cherijni.SandboxException.Reason;

/**
 * The upcall stubs that Java has given to one sandbox. The sandbox never has the JDK's stub. It gets one of its
 * runtime's, which passes a number back, and that number means something only here.
 */
final class Upcalls {
  // As in abi/foreign.h.
  private static final int MOST = 16384;
  private static final int STUB_SIZE = 16;
  private static final int STACK_POINTER = Convention.REGISTERS;
  private static final int RESULTS = STACK_POINTER + 1;

  private static final Class<?> ARENA = Foreign.type("Arena");

  /** One that the JDK has made. It must not refer to its arena, which may be waiting to be collected. */
  private static final class Stub {
    final MethodHandle target;
    final Object descriptor;
    final Map<Upcalls, Integer> numbers = new WeakHashMap<>();
    boolean isClosed;

    Stub(MethodHandle target, Object descriptor) {
      this.target = target;
      this.descriptor = descriptor;
    }
  }

  /** {@code target} takes an array. */
  private record Given(MethodHandle target, Convention convention) {}

  private static final Map<Long, Stub> STUBS = new ConcurrentHashMap<>();
  private static final Map<MethodHandle, MethodHandle> UNGUARDED = Collections.synchronizedMap(new WeakHashMap<>());
  private static final MethodHandle FOR_JVM = Foreign.own(MethodHandles.lookup(), "forJvm");

  private final ForeignSandbox sandbox;
  private volatile AtomicReferenceArray<Given> given;
  private volatile long firstStub;
  private int lastNumber; // Numbers are used in turn, so that one whose arena has closed stays unused for long.

  Upcalls(ForeignSandbox sandbox) {
    this.sandbox = sandbox;
  }

  /** Gives the target for the JDK's stub, which only code in the JVM calls. */
  static MethodHandle guard(MethodHandle target) {
    if (target.type().returnType() != Foreign.SEGMENT) {
      return target;
    }
    MethodHandle guarded =
        MethodHandles.filterReturnValue(target, FOR_JVM.asType(methodType(Foreign.SEGMENT, Foreign.SEGMENT)));
    UNGUARDED.put(guarded, target);
    return guarded;
  }

  // A segment with a size has been checked. An exception here would end the JVM.
  private static Object forJvm(Object result) throws Throwable {
    if (Segments.sizeOf(result) != 0 || !Linking.isSandboxes(result)) {
      return result;
    }
    Origin origin = Origin.of(result);
    ForeignSandbox sandbox = origin != null ? origin.sandbox : Regions.at(Segments.addressOf(result));
    if (sandbox == null) {
      return result;
    }
    Agent.log(sandbox.half,
        "gave a pointer that an upcall returned to code that is not sandboxed, which gets NULL instead. Copy the data");
    return Foreign.segment(0, 0);
  }

  /** The JDK has made {@code segment}. */
  static void note(Object segment, MethodHandle target, Object descriptor) throws Throwable {
    long address = Segments.addressOf(segment);
    Stub stub = new Stub(Objects.requireNonNullElse(UNGUARDED.remove(target), target), descriptor);
    STUBS.put(address, stub);
    Foreign.onClose(Segments.scopeOf(segment), () -> {
      STUBS.remove(address, stub);
      synchronized (stub) {
        stub.isClosed = true;
        stub.numbers.forEach((upcalls, number) -> upcalls.given.set(number, null));
      }
    });
  }

  static boolean isStub(long address) {
    return STUBS.containsKey(address);
  }

  /** The sandbox's pointer for the stub at this address, or 0 if there is none. */
  long give(long address) throws Throwable {
    Stub stub = STUBS.isEmpty() ? null : STUBS.get(address);
    if (stub == null) {
      return 0;
    }
    if (firstStub == 0) {
      firstStub = sandbox.runtime.firstStub();
    }
    synchronized (stub) {
      if (!stub.isClosed && !stub.numbers.containsKey(this)) {
        int count = stub.target.type().parameterCount();
        MethodHandle target = stub.target.asFixedArity().asSpreader(Object[].class, count);
        stub.numbers.put(this,
            add(new Given(target.asType(methodType(Object.class, Object[].class)),
                new Convention(stub.descriptor, Integer.MAX_VALUE))));
      }
      return stub.isClosed ? 0 : firstStub + (long) STUB_SIZE * stub.numbers.get(this);
    }
  }

  // Automatic arenas close only after a collection.
  private int add(Given entry) throws InterruptedException {
    int number = tryToAdd(entry);
    for (int pause = 1; number < 0 && pause <= 256; pause *= 2) {
      System.gc();
      TimeUnit.MILLISECONDS.sleep(pause);
      number = tryToAdd(entry);
    }
    if (number < 0) {
      sandbox.refuse(Reason.LIMIT_EXCEEDED, "has " + MOST + " upcall stubs, which is the limit. Close their arenas");
    }
    return number;
  }

  private synchronized int tryToAdd(Given entry) {
    if (given == null) {
      given = new AtomicReferenceArray<>(MOST);
    }
    for (int tried = 0; tried < MOST; tried++) {
      lastNumber = (lastNumber + 1) % MOST;
      if (given.compareAndSet(lastNumber, null, entry)) {
        return lastNumber;
      }
    }
    return -1;
  }

  /** Takes the words of abi/foreign.h's frame. False if there is no such stub. */
  boolean run(int number, long[] frame) throws Throwable {
    Given entry = given == null ? null : given.get(number);
    if (entry == null) {
      return false;
    }
    Convention convention = entry.convention;
    long[] words = Arrays.copyOf(frame, Convention.REGISTERS + convention.stackWords());
    if (convention.stackWords() != 0) {
      long size = 8L * convention.stackWords();
      Foreign.read(at(frame[STACK_POINTER], size), 0, words, Convention.REGISTERS, size);
    }
    Object arena = null;
    try {
      Object[] arguments = new Object[convention.parameters.size()];
      for (int index = 0; index < arguments.length; index++) {
        Convention.Value parameter = convention.parameters.get(index);
        if (parameter.carrier == null && arena == null) {
          arena = Foreign.ask(ARENA, null, "ofConfined");
        }
        arguments[index] = parameter.load(sandbox, words, arena);
      }
      Object value = (Object) entry.target.invokeExact(arguments);
      System.arraycopy(resultsOf(convention, value, frame[0]), 0, frame, RESULTS, Convention.RESULT_REGISTERS);
      return true;
    } finally {
      if (arena != null) {
        Foreign.ask(ARENA, arena, "close");
      }
    }
  }

  private long[] resultsOf(Convention convention, Object value, long firstArgument) throws Throwable {
    Convention.Value result = convention.result;
    long[] results = new long[Math.max(Convention.RESULT_REGISTERS, result == null ? 0 : result.places.length)];
    if (result != null) {
      result.store(sandbox, Objects.requireNonNull(value), results);
    }
    if (!convention.returnsInMemory()) {
      return results;
    }
    Foreign.write(at(firstArgument, result.size), 0, results, 0, result.size);
    return new long[] {firstArgument, 0, 0, 0};
  }

  private Object at(long pointer, long size) throws Throwable {
    return sandbox.confine(Foreign.segment(pointer, size), pointer, false);
  }
}
