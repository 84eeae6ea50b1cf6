package java.cherijni;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** A downcall into a sandbox. It checks its arguments as the JDK's own does, and keeps their arenas open. */
final class Downcall {
  /** What the program asked the linker for. {@code type} has the function as its first parameter. */
  record Request(MethodType type, Object descriptor, int firstVariadic, boolean capturesErrno, boolean allowsHeap) {
    static Request of(MethodType type, Object descriptor, Object options) throws Throwable {
      Class<?> set = Foreign.named("jdk.internal.foreign.abi.LinkerOptions");
      Object all = set.getMethod("forDowncall", Foreign.type("FunctionDescriptor"), options.getClass())
                       .invoke(null, descriptor, options);
      boolean isVariadic = Foreign.ask(set, all, "isVariadicFunction");
      return new Request(type, descriptor,
          isVariadic ? Foreign.<Integer>ask(set, all, "firstVariadicArgIndex") : Integer.MAX_VALUE,
          Foreign.ask(set, all, "hasCapturedCallState"), Foreign.ask(set, all, "allowsHeapAccess"));
    }
  }

  // As in sandbox-classes/jni/foreign.h. The results are the registers, errno, and then a structure.
  private static final int ERRNO = Convention.RESULT_REGISTERS;
  private static final int STRUCTURE = ERRNO + 1;
  private static final int NARROW = 1 << STRUCTURE;
  private static final MethodType GENERAL = methodType(long.class)
                                                .appendParameterTypes(Collections.nCopies(7, long.class))
                                                .appendParameterTypes(Collections.nCopies(8, double.class))
                                                .appendParameterTypes(long[].class, int.class, long[].class, int.class)
                                                .appendParameterTypes(int.class);

  private static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
  private static final MethodHandle CALL = Foreign.own(LOOKUP, "call");
  private static final MethodHandle POINTER_TO = Foreign.own(LOOKUP, "pointerTo");
  private static final MethodHandle SEGMENT_AT = Foreign.own(LOOKUP, "segmentAt");
  private static final MethodHandle MUST_BORROW = Foreign.own(LOOKUP, "mustBorrow");
  private static final MethodHandle IS_TRUE = Foreign.own(LOOKUP, "isTrue");
  private static final MethodHandle ACQUIRE = Foreign.own(LOOKUP, "acquire");
  private static final MethodHandle RELEASE = Foreign.own(LOOKUP, "release");

  private final ForeignSandbox sandbox;
  private final Request request;
  private final Convention convention;
  private final MethodHandle general;

  private Downcall(ForeignSandbox sandbox, Request request, Convention convention, String name) throws Throwable {
    this.sandbox = sandbox;
    this.request = request;
    this.convention = convention;
    general = sandbox.runtime.method("call", name, GENERAL, GuestRuntime.Repeated.UNDER_INITIALIZER);
  }

  /** Gives a handle of the request's type. {@code name} is for messages. */
  static MethodHandle link(ForeignSandbox sandbox, Request request, String name) throws Throwable {
    // A capability sandbox's variadic functions take those arguments in memory.
    Convention convention =
        new Convention(request.descriptor, sandbox.isCapability ? request.firstVariadic : Integer.MAX_VALUE);
    boolean mayCopy = request.allowsHeap && convention.parameters.stream().anyMatch(Convention.Value::isPointer);
    if (!convention.isSimple() || request.capturesErrno || mayCopy) {
      return linkGeneral(sandbox, request, convention, name);
    }
    MethodHandle handle = linkSimple(sandbox, request.type, convention, name);
    if (convention.parameters.stream().filter(Convention.Value::isPointer).count() < 2) {
      return handle;
    }
    // One argument may point into another's loan.
    MethodHandle general = linkGeneral(sandbox, request, convention, name);
    List<Class<?>> types = request.type.parameterList();
    for (int index = 1; index < types.size(); index++) {
      if (types.get(index) == Foreign.SEGMENT) {
        MethodHandle test = MUST_BORROW.bindTo(sandbox).asType(methodType(boolean.class, Foreign.SEGMENT));
        handle =
            MethodHandles.guardWithTest(MethodHandles.dropArguments(test, 0, types.subList(0, index)), general, handle);
      }
    }
    return handle;
  }

  private static MethodHandle linkGeneral(ForeignSandbox sandbox, Request request, Convention convention, String name)
      throws Throwable {
    return Foreign.spread(CALL.bindTo(new Downcall(sandbox, request, convention, name)), request.type);
  }

  // Most functions are such, and this allocates nothing. With three arguments or fewer, all of the native method's fit
  // in registers too.
  private static MethodHandle linkSimple(ForeignSandbox sandbox, MethodType type, Convention convention, String name)
      throws Throwable {
    int count = type.parameterCount();
    int words = count <= 4 ? 4 : 7;
    Convention.Value result = convention.result;
    Class<?> returned = result == null ? void.class : result.size == 8 ? long.class : int.class;
    MethodHandle handle = sandbox.runtime.method((returned == int.class ? "int_" : "long_") + (words - 1), name,
        methodType(returned, Collections.nCopies(words, long.class)), GuestRuntime.Repeated.UNDER_INITIALIZER);
    handle = MethodHandles.insertArguments(handle, count, Collections.nCopies(words - count, 0L).toArray());
    if (result != null && result.carrier == boolean.class) {
      handle = MethodHandles.filterReturnValue(handle, IS_TRUE);
    } else if (result != null && result.isPointer()) {
      handle = MethodHandles.filterReturnValue(
          handle, MethodHandles.insertArguments(SEGMENT_AT, 0, sandbox, result.targetSize));
    }
    for (int index = 0; index < count; index++) {
      if (!type.parameterType(index).isPrimitive()) {
        handle = MethodHandles.filterArguments(handle, index, POINTER_TO.bindTo(sandbox));
      }
    }
    handle = MethodHandles.explicitCastArguments(handle, type.erase());
    for (int index = 0; index < count; index++) {
      if (!type.parameterType(index).isPrimitive()) {
        handle = MethodHandles.foldArguments(MethodHandles.tryFinally(handle, releaser(handle, index)), index, ACQUIRE);
      }
    }
    return handle.asType(type);
  }

  // Takes what was thrown, any result, and the arguments. Releases the one at `index`, and gives the result.
  private static MethodHandle releaser(MethodHandle target, int index) {
    Class<?> result = target.type().returnType();
    MethodHandle rest =
        result == void.class ? MethodHandles.empty(methodType(void.class)) : MethodHandles.identity(result);
    int first = rest.type().parameterCount();
    rest = MethodHandles.dropArguments(rest, first, target.type().parameterList());
    return MethodHandles.dropArguments(MethodHandles.foldArguments(rest, first + index, RELEASE), 0, Throwable.class);
  }

  private static long pointerTo(ForeignSandbox sandbox, Object segment) throws Throwable {
    return sandbox.pointerTo(segment);
  }

  private static Object segmentAt(ForeignSandbox sandbox, long size, long pointer) throws Throwable {
    return sandbox.segmentAt(pointer, size);
  }

  private static boolean mustBorrow(ForeignSandbox sandbox, Object segment) {
    return sandbox.mustBorrow(segment);
  }

  private static boolean isTrue(int bits) {
    return (byte) bits != 0;
  }

  private static void acquire(Object segment) throws Throwable {
    Foreign.acquire(Objects.requireNonNull(segment));
  }

  private static void release(Object segment) throws Throwable {
    Foreign.release(segment);
  }

  // The values are the function, an allocator for a structure, a segment for errno, and the arguments.
  private Object call(Object[] values) throws Throwable {
    int acquired = 0;
    try {
      for (; acquired < values.length; acquired++) {
        if (Foreign.SEGMENT.isInstance(Objects.requireNonNull(values[acquired]))) {
          Foreign.acquire(values[acquired]);
        }
      }
      long[] results = exchange(values);
      Convention.Value result = convention.result;
      if (request.capturesErrno) {
        Foreign.write(values[values.length - convention.parameters.size() - 1], 0, results, ERRNO, Integer.BYTES);
      }
      if (convention.returnsInMemory()) {
        results = Arrays.copyOfRange(results, STRUCTURE, results.length);
      }
      return result == null ? null : result.load(sandbox, results, result.carrier == null ? values[1] : null);
    } finally {
      while (acquired-- > 0) {
        if (Foreign.SEGMENT.isInstance(values[acquired])) {
          Foreign.release(values[acquired]);
        }
      }
    }
  }

  private long[] exchange(Object[] values) throws Throwable {
    long[] words = new long[Convention.REGISTERS + convention.stackWords()];
    HeapCopies copies = null;
    Slices pointers = new Slices(sandbox);
    int next = values.length - convention.parameters.size();
    for (Convention.Value parameter : convention.parameters) {
      Object value = values[next++];
      if (request.allowsHeap && parameter.isPointer() && !Segments.isNative(value)) {
        copies = copies != null ? copies : new HeapCopies(sandbox);
        copies.add(value, parameter.places[0]);
      } else if (parameter.isPointer() && Segments.isNative(value)) {
        pointers.add(value, parameter.places[0]);
      } else {
        parameter.store(sandbox, value, words);
      }
    }
    pointers.store(words);
    if (copies == null) {
      return cross(sandbox.pointerTo(values[0]), words);
    }
    try {
      copies.lend(words);
      long[] results = cross(sandbox.pointerTo(values[0]), words);
      copies.takeBack();
      return results;
    } finally {
      copies.free();
    }
  }

  // Only what is wanted comes back, so that a repeated call can be compared with the first.
  private long[] cross(long function, long[] words) throws Throwable {
    Convention.Value result = convention.result;
    int wanted = request.capturesErrno ? 1 << ERRNO : 0;
    for (int word = 0; result != null && !result.isInMemory() && word < result.places.length; word++) {
      wanted |= 1 << result.places[word] | (result.size <= Integer.BYTES ? NARROW : 0);
    }
    long[] results = new long[STRUCTURE + (convention.returnsInMemory() ? result.places.length : 0)];
    boolean isOneWord = !request.capturesErrno && (result == null || result.places.length == 1);
    int stackWords = convention.stackWords();
    long[] stack = stackWords == 0 ? null : Arrays.copyOfRange(words, Convention.REGISTERS, words.length);
    long[] out = isOneWord ? null : results;
    long only = (long) general.invokeExact(function, words[0], words[1], words[2], words[3], words[4], words[5],
        real(words[6]), real(words[7]), real(words[8]), real(words[9]), real(words[10]), real(words[11]),
        real(words[12]), real(words[13]), stack, stackWords, out, results.length, wanted);
    if (isOneWord && result != null) {
      results[result.places[0]] = only;
    }
    return results;
  }

  private static double real(long bits) {
    return Double.longBitsToDouble(bits);
  }
}
