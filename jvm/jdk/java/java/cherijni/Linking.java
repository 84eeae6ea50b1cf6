package java.cherijni;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import org.cherijni.SandboxException.Reason;

/**
 * Sees each symbol, downcall handle and upcall stub that the JDK makes: see {@link Site#hookOf}. The JDK's own handle
 * never gets a function or a pointer that is a sandbox's.
 */
final class Linking {
  private record Symbol(ForeignSandbox sandbox, long pointer, String name) {}

  private record Linked(ForeignSandbox sandbox, MethodHandle handle) {}

  // From the agent's answer to a look-up, until the JDK has made a segment of it.
  private static final ThreadLocal<Symbol> FOUND = new ThreadLocal<>();

  private static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
  private static final MethodHandle IS_SANDBOXED = Foreign.own(LOOKUP, "isSandboxed");
  private static final MethodHandle SELECT = Foreign.own(LOOKUP, "select");
  private static final MethodHandle IS_UNFIT = Foreign.own(LOOKUP, "isUnfitForJvm");
  private static final MethodHandle DIVERT = Foreign.own(LOOKUP, "divert");
  private static final MethodHandle TRUST = Foreign.own(LOOKUP, "trust");

  private final int half = Agent.callingHalf();
  private final MethodType type;
  private final Object descriptor;
  private final Object options;
  private volatile Linked latest;
  private volatile long lastInJvm;

  private Linking(MethodType type, Object descriptor, Object options) {
    this.type = type;
    this.descriptor = descriptor;
    this.options = ((Object[]) options).clone();
  }

  /** These two are called by the agent, for the JDK. {@code path} is as for Instance::find_data. */
  static long find(ForeignSandbox sandbox, byte[] path) throws Throwable {
    return sandbox.runtime.find(path);
  }

  static void expect(ForeignSandbox sandbox, byte[] path, long pointer) {
    String name = new String(path, StandardCharsets.UTF_8);
    FOUND.set(new Symbol(sandbox, pointer, name.substring(name.lastIndexOf('/') + 1)));
  }

  static Object found(Optional<?> segment) throws Throwable {
    Symbol symbol = FOUND.get();
    FOUND.remove();
    // An earlier look-up may have thrown before it got here, and this one have found a symbol of the JVM's.
    if (symbol != null && segment.isPresent() && Agent.symbolAt(Segments.addressOf(segment.get())) == null) {
      symbol.sandbox.confine(segment.get(), symbol.pointer, true, symbol.name);
    }
    return segment;
  }

  static MethodHandle bound(MethodHandle plain, Object function, Object descriptor, Object options) throws Throwable {
    Linking linking = new Linking(plain.type().insertParameterTypes(0, Foreign.SEGMENT), descriptor, options);
    ForeignSandbox sandbox = linking.sandboxOf(function);
    if (sandbox == null) {
      return linking.guard(plain, function);
    }
    Origin origin = Origin.of(function);
    return linking.link(sandbox, origin == null ? null : origin.name).bindTo(function);
  }

  static MethodHandle unbound(MethodHandle plain, Object descriptor, Object options) {
    Linking linking = new Linking(plain.type(), descriptor, options);
    MethodType test = MethodType.methodType(boolean.class, Foreign.SEGMENT);
    MethodHandle sandboxed = MethodHandles.foldArguments(MethodHandles.exactInvoker(plain.type()),
        SELECT.bindTo(linking).asType(test.changeReturnType(MethodHandle.class)));
    return MethodHandles.guardWithTest(
        IS_SANDBOXED.bindTo(linking).asType(test), sandboxed, linking.guard(plain, null));
  }

  /**
   * For an upcall's target in a Java half. A sandbox's pointers come with their origin, and the others are the JVM's.
   */
  static MethodHandle trustingArguments(MethodHandle target) {
    MethodHandle filtered = target;
    for (int index = 0; index < target.type().parameterCount(); index++) {
      if (target.type().parameterType(index) == Foreign.SEGMENT) {
        filtered = MethodHandles.filterArguments(filtered, index, trusting());
      }
    }
    return filtered;
  }

  private static MethodHandle trusting() {
    return TRUST.asType(MethodType.methodType(Foreign.SEGMENT, Foreign.SEGMENT));
  }

  private static Object trust(Object segment) {
    return Origin.trust(segment);
  }

  // In a half, an address may have been kept as a number. So there, the JVM runs only what it is known to have given.
  private ForeignSandbox sandboxOf(Object function) {
    long address = Segments.addressOf(function);
    if (address == 0) {
      return null; // The JDK refuses it.
    }
    Origin origin = Origin.of(function);
    if (origin != null) {
      return origin.sandbox;
    }
    ForeignSandbox sandbox = Regions.at(address);
    if (sandbox != null || address == lastInJvm) {
      return sandbox;
    }
    sandbox = Regions.ofHalf(half);
    if (sandbox != null && (Upcalls.isStub(address) || Agent.symbolAt(address) != null)) {
      lastInJvm = address;
      return null;
    }
    return sandbox;
  }

  private boolean isSandboxed(Object function) {
    return sandboxOf(function) != null;
  }

  private MethodHandle select(Object function) throws Throwable {
    return linkLatest(sandboxOf(function));
  }

  private MethodHandle linkLatest(ForeignSandbox sandbox) throws Throwable {
    Linked linked = latest;
    if (linked == null || linked.sandbox != sandbox) {
      linked = new Linked(sandbox, link(sandbox, null));
      latest = linked;
    }
    return linked.handle;
  }

  private MethodHandle link(ForeignSandbox sandbox, String name) throws Throwable {
    return Downcall.link(sandbox, Downcall.Request.of(type, descriptor, options),
        name != null ? name : "function_" + Integer.toHexString(descriptor.hashCode()));
  }

  // `function` is what the JDK's handle is bound to, or null.
  private MethodHandle guard(MethodHandle plain, Object function) {
    MethodType own = plain.type();
    MethodHandle guarded = half != Site.NO_HALF && own.returnType() == Foreign.SEGMENT
        ? MethodHandles.filterReturnValue(plain, trusting())
        : plain;
    MethodHandle diverted = null;
    for (int index = function == null ? 1 : 0; index < own.parameterCount(); index++) {
      if (own.parameterType(index) == Foreign.SEGMENT) {
        diverted = diverted != null
            ? diverted
            : Foreign.spread(MethodHandles.insertArguments(DIVERT, 0, this, plain, function), own);
        MethodHandle test = IS_UNFIT.asType(MethodType.methodType(boolean.class, Foreign.SEGMENT));
        guarded = MethodHandles.guardWithTest(
            MethodHandles.dropArguments(test, 0, own.parameterList().subList(0, index)), diverted, guarded);
      }
    }
    return guarded;
  }

  // The JVM's code would follow or call a sandbox's pointer that it found there.
  private static boolean isUnfitForJvm(Object segment) throws Throwable {
    return isSandboxes(segment) || Marks.WITH_POINTERS.find(segment) != null;
  }

  static boolean isSandboxes(Object segment) {
    long address = Segments.addressOf(segment);
    if (address == 0) {
      return false;
    }
    Origin origin = Origin.of(segment);
    return origin != null ? origin.sandbox != null : Regions.isSandboxes(address);
  }

  // Programs give a library's pointers to free and strlen. The sandbox has a C library too, so that one gets the call.
  private Object divert(MethodHandle plain, Object function, Object[] given) throws Throwable {
    Object[] values = new Object[type.parameterCount()];
    values[0] = function;
    System.arraycopy(given, 0, values, values.length - given.length, given.length);
    ForeignSandbox sandbox = null;
    for (int index = 1; index < values.length; index++) {
      ForeignSandbox owner = Marks.WITH_POINTERS.find(values[index]);
      if (owner != null && !isSandboxes(values[index])) {
        owner.refuse(Reason.INVALID_POINTER,
            "Java stored a pointer for this sandbox, and then passed that memory to a function that is not "
                + "sandboxed. If it was not meant for the sandbox, do both in a jar that is no Java half");
      }
      if (sandbox == null && isSandboxes(values[index])) {
        Origin origin = Origin.of(values[index]);
        sandbox = origin != null ? origin.sandbox : Regions.at(Segments.addressOf(values[index]));
      }
    }
    if (sandbox == null) {
      return plain.invokeWithArguments(given); // No sandbox has that region.
    }
    long pointer = sandbox.runtime.counterpartOf(Segments.addressOf(values[0]));
    if (pointer == 0) {
      sandbox.refuse(Reason.INVALID_POINTER,
          "Java passed a pointer of this sandbox's to a function that is not sandboxed. Copy the data first, or put "
              + "that function's library in the same sandbox");
    }
    values[0] = sandbox.segmentAt(pointer, 0);
    return linkLatest(sandbox).invokeWithArguments(values);
  }
}
