package org.cherijni.tests.jni;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;

/**
 * Makes random sequences of JNI calls. Most arguments are valid, so that a sequence gets somewhere; the rest are stale,
 * forged or of the wrong type. Usage: Generator SEED CALLS.
 */
final class Generator {
  private static final List<String> TYPES =
      List.of("Boolean", "Byte", "Char", "Short", "Int", "Long", "Float", "Double");
  private static final String LETTERS = "ZBCSIJFD";
  private static final String TEXT = "Ljava/lang/CharSequence;";
  private static final long[] EXTREMES = {0, -1, 1, 2, 255, 4096, Integer.MAX_VALUE, Integer.MIN_VALUE, Long.MIN_VALUE};
  private static final int STEPS = 40;

  private final Random random;
  private final Fixture fixture = new Fixture.Derived();
  private final Object[] arrays = {
      new boolean[4], new byte[4], new char[4], new short[4], new int[4], new long[4], new float[4], new double[4]};
  private final CharSequence[] texts = new CharSequence[4];
  private final ByteBuffer counter = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder());
  private final ByteBuffer direct = ByteBuffer.allocateDirect(16);
  private final List<Object> oddities =
      List.of(fixture, texts, direct, Fixture.class, int.class, Runnable.class, Reachable.Named.class, new Error(), 2.5,
          new StringBuilder("text"), direct.asReadOnlyBuffer(), ByteBuffer.allocate(4));
  private final long[] stale = new long[64];
  private final Map<Reason, Integer> faults = new java.util.EnumMap<>(Reason.class);
  private final Set<String> unused = new TreeSet<>(Script.functions());

  private Script script;
  private final List<Value> values = new ArrayList<>();
  private double hostility;

  private Generator(long seed) {
    random = new Random(seed);
  }

  public static void main(String[] arguments) {
    Generator generator = new Generator(Long.parseLong(arguments[0]));
    while (generator.counter.getLong(0) < Long.parseLong(arguments[1])) {
      generator.runSequence();
    }
    System.out.println("survived " + generator.counter.getLong(0) + " calls; never tried " + generator.unused + "; "
        + generator.faults);
  }

  private void runSequence() {
    script = new Script();
    values.clear();
    hostility = pick(List.of(0.0, 0.003, 0.01, 0.03));
    script.call("countCallsIn", script.call("GetDirectBufferAddress", counter));
    for (int step = 0; step < STEPS; step++) {
      addStep();
      if (step < STEPS - 1 ? random.nextInt(8) != 0 : random.nextDouble() >= hostility) {
        call("ExceptionClear");
      }
    }
    call("NewLocalRef", 2.5);
    try {
      Object result = script.runForNumber();
      require(result == null || Number.class.isInstance(result), "a result of the wrong type");
      IntStream.range(0, 8).forEach(i -> stale[random.nextInt(stale.length)] = pick(values).get());
    } catch (SandboxException e) {
      require(hostility > 0, "a valid sequence faulted: " + e);
      require(oddities.stream().noneMatch(Thread::holdsLock), "a monitor held after a fault");
      faults.merge(e.reason(), 1, Integer::sum);
    } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
      require(hostility > 0, "a valid sequence threw: " + e);
    } catch (Exception e) {
      require(hostility > 0 && e instanceof ReflectiveOperationException, "an unexpected exception: " + e);
    } catch (Error e) {
      require(e.getClass() == Error.class, "an unexpected error: " + e);
    }
    checkJavaIsIntact();
  }

  /** Class.isInstance, because javac and the JIT trust a declared type. */
  private void checkJavaIsIntact() {
    for (Object text : Arrays.asList(fixture.lField, Fixture.lStatic, texts[0], texts[1], texts[2], texts[3])) {
      require(text == null || CharSequence.class.isAssignableFrom(text.getClass()), "a value of the wrong type");
    }
    require(!Reachable.EVENTS.contains("danger"), "a call that access control should refuse");
    if (oddities.stream().anyMatch(Thread::holdsLock)) {
      require(hostility > 0, "a monitor held after a valid sequence");
      Sandboxes.revokeGlobalSandbox(Script.SANDBOX);
      require(oddities.stream().noneMatch(Thread::holdsLock), "a monitor held after a revocation");
    }
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new AssertionError("found " + otherwise);
    }
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  private Value call(String function, Object... arguments) {
    Object[] chosen = arguments.clone();
    for (int i = 0; i < chosen.length; i++) {
      chosen[i] = random.nextDouble() < hostility ? spoil(chosen[i]) : chosen[i];
    }
    unused.remove(function);
    Value result = script.call(function, chosen);
    values.add(result);
    return result;
  }

  /** The name of a type, which a hostile sequence may swap for another. */
  private String spoilType(String valid) {
    return random.nextDouble() < 4 * hostility ? pick(List.of(pick(TYPES), pick(TYPES), "Object")) : valid;
  }

  private Object spoil(Object valid) {
    return switch (random.nextInt(7)) {
      case 0 -> stale[random.nextInt(stale.length)];
      case 1 -> script.call("xor", valid, 1L << random.nextInt(Long.SIZE));
      case 2 -> random.nextLong() >>> 8 | 0x7FL << 56;
      case 3 -> EXTREMES[random.nextInt(EXTREMES.length)];
      case 4 -> script.reference(pick(oddities));
      case 5 -> arrays[random.nextInt(arrays.length)];
      default -> values.isEmpty() ? null : pick(values);
    };
  }

  /** Any kind of reference to the object. */
  private Value refer(Object object) {
    Value local = script.reference(object);
    return random.nextInt(4) != 0 ? local
                                  : call(pick(List.of("NewLocalRef", "NewGlobalRef", "NewWeakGlobalRef")), local);
  }

  private void addStep() {
    switch (random.nextInt(10)) {
      case 0, 1 -> useField();
      case 2, 3 -> useMethod();
      case 4, 5 -> useArray();
      case 6 -> useString();
      case 7 -> useReferences();
      case 8 -> useClasses();
      default -> useTheRest();
    }
  }

  private void useField() {
    int type = random.nextInt(TYPES.size() + 1);
    boolean isObject = type == TYPES.size();
    String form = pick(List.of("", "Static"));
    String signature = isObject ? TEXT : LETTERS.substring(type, type + 1);
    String name = Character.toLowerCase(signature.charAt(0)) + (form.isEmpty() ? "Field" : form);
    Value field = call("Get" + form + "FieldID", refer(Fixture.class), name, signature);
    Value target = refer(form.isEmpty() ? fixture : Fixture.class);
    String accessor = form + spoilType(isObject ? "Object" : TYPES.get(type)) + "Field";
    call("Set" + accessor, target, field, isObject ? refer("text") : (Object) random.nextInt(4));
    call("Get" + accessor, target, field);
    if (random.nextInt(8) == 0) {
      call("FromReflectedField", call("ToReflectedField", Fixture.class, field, form.length() / 6));
    }
  }

  private void useMethod() {
    int type = random.nextInt(TYPES.size() + 2);
    String result = type < TYPES.size() ? TYPES.get(type) : type == TYPES.size() ? "Object" : "Void";
    String parameter = type < TYPES.size() ? LETTERS.substring(type, type + 1)
        : type == TYPES.size()             ? "Ljava/lang/Object;"
                                           : "I";
    String form = pick(List.of("", "Static", "Nonvirtual"));
    String suffix = form.equals("Static") ? form : "";
    boolean isVoid = result.equals("Void");
    Value method = call("Get" + suffix + "MethodID", refer(Fixture.class), (isVoid ? "store" : "method") + suffix,
        "(" + parameter + ")" + (isVoid ? "V" : parameter));
    Object argument = result.equals("Object") ? refer(pick(oddities)) : (Object) random.nextInt();
    boolean asArray = random.nextBoolean();
    if (asArray) {
      Value array = script.call("malloc", 8);
      script.call("storeWord", array, argument);
      argument = array;
    }
    String function = "Call" + form + spoilType(result) + (asArray ? "MethodA" : "Method");
    switch (form) {
      case "" -> call(function, refer(fixture), method, argument);
      case "Static" -> call(function, refer(Fixture.class), method, argument);
      default -> call(function, refer(fixture), refer(Fixture.class), method, argument);
    }
    if (random.nextInt(8) == 0) {
      call("FromReflectedMethod", call("ToReflectedMethod", Fixture.class, method, suffix.length() / 6));
    }
  }

  private void useArray() {
    int index = random.nextInt(TYPES.size());
    String type = TYPES.get(index);
    Value array = random.nextBoolean() ? refer(arrays[index]) : call("New" + type + "Array", 4);
    String kind = random.nextBoolean() ? type + "ArrayElements" : "PrimitiveArrayCritical";
    Value elements = call("Get" + kind, array, Script.zeros(1));
    if (random.nextInt(3) == 0) {
      addStep();
      call("ExceptionClear");
    }
    call("store", elements, random.nextInt());
    call("GetArrayLength", array);
    call("Get" + type + "ArrayRegion", array, 1, 2, elements);
    call("Set" + type + "ArrayRegion", array, 0, random.nextInt(6), Script.zeros(48));
    call("Release" + kind, array, elements, random.nextInt(3));
  }

  private void useString() {
    Script.Memory text = Script.bytes('t', 0x80 + random.nextInt(0x80), 1 + random.nextInt(0xFF), 0x80, 'x', 't', 0);
    Value string = random.nextBoolean() ? call("NewStringUTF", text) : call("NewString", Script.bytes(1, 2, 3, 4), 2);
    String kind = pick(List.of("StringChars", "StringUTFChars", "StringCritical"));
    Value chars = call("Get" + kind, string, null);
    call("load", chars);
    call(pick(List.of("GetStringLength", "GetStringUTFLength")), string);
    call(pick(List.of("GetStringRegion", "GetStringUTFRegion")), string, 0, random.nextInt(4), Script.zeros(16));
    call("Release" + kind, string, chars);
  }

  private void useReferences() {
    String kind = pick(List.of("Local", "Global", "WeakGlobal"));
    call("EnsureLocalCapacity", 4);
    call("PushLocalFrame", 4);
    Value reference = call("New" + kind + "Ref", refer(fixture));
    call("MonitorEnter", reference);
    call("GetObjectRefType", reference);
    Value survivor = call("NewLocalRef", reference);
    call("MonitorExit", reference);
    call("Delete" + kind + "Ref", reference);
    call("IsSameObject", call("PopLocalFrame", survivor), fixture);
  }

  private void useClasses() {
    Value type = call("FindClass", "org/cherijni/tests/jni/Fixture");
    Value constructor = call("GetMethodID", type, "<init>", "()V");
    Value made = call(pick(List.of("AllocObject", "NewObject", "NewObjectA")), type, constructor, null);
    call("IsInstanceOf", made, call("GetSuperclass", call("GetObjectClass", made)));
    call("IsAssignableFrom", type, Runnable.class);
    call("GetModule", type);
    call("GetFieldID", type, Script.bytes(1 + random.nextInt(0xFF), 0xE0, 0), "I");
    call("GetStaticMethodID", Reachable.Named.class, "unnamedDanger", "()V");
    call("GetObjectArrayElement", call("NewObjectArray", 2, type, made), random.nextInt(3));
  }

  private void useTheRest() {
    switch (random.nextInt(hostility == 0 ? 7 : 8)) {
      case 0 -> call("SetObjectArrayElement", refer(texts), random.nextInt(5), refer(pick(oddities)));
      case 1 -> call("store", call("GetDirectBufferAddress", refer(direct)), call("GetDirectBufferCapacity", direct));
      case 2 ->
        call("GetDirectBufferAddress", call("NewDirectByteBuffer", script.call("malloc", 16), random.nextInt(17)));
      case 3 -> {
        call("ThrowNew", IllegalStateException.class, "thrown");
        Value thrown = call("ExceptionOccurred");
        call("ExceptionClear");
        call("Throw", thrown);
        call("ExceptionCheck");
      }
      case 4 ->
        call(pick(List.of("GetEnv", "GetVersion", "DetachCurrentThread", "ExceptionDescribe")), Script.zeros(8),
            0x10008);
      case 5 -> call("AttachCurrentThread", Script.zeros(8), null);
      case 6 -> call(pick(List.of("RegisterNatives", "UnregisterNatives")), Fixture.class, Script.zeros(24), 0);
      default -> call(pick(Script.functions()), spoil(0), spoil(0), spoil(0), spoil(0));
    }
  }
}
