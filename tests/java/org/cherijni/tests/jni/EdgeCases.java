package org.cherijni.tests.jni;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.cherijni.tests.jni.Script.Memory;
import org.cherijni.tests.jni.Script.Value;

/** Calls at or over the edge of JNI's rules that HotSpot survives. `main` prints what they give as plain JNI. */
final class EdgeCases {
  private static final String OBJECT_TO_OBJECT = "(Ljava/lang/Object;)Ljava/lang/Object;";
  private static final Memory LATIN_1 = new Memory("caf\u00e9 \u00ff\0".getBytes(StandardCharsets.ISO_8859_1));

  /** Each gives a line of ASCII. */
  final Map<String, Supplier<String>> cases = new LinkedHashMap<>();

  private Fixture fixture;

  /** Hides an instance field behind a static one. */
  private static final class Hiding extends Fixture {
    static int iField;
  }

  EdgeCases() {
    addText();
    addPendingExceptions();
    addNulls();
    addSizes();
    addInstantiation();
    addMethods();
    addFields();
    addReferences();
    addStringsAndArrays();
    addMonitors();
    addRegistration();
    addMissingMembers();
  }

  public static void main(String[] arguments) {
    System.load(arguments[0]);
    new EdgeCases().cases.values().forEach(each -> System.out.println(each.get()));
  }

  private static String escape(Object value) {
    return String.valueOf(value)
        .chars()
        .mapToObj(c -> c >= ' ' && c <= '~' ? Character.toString(c) : "\\" + Integer.toHexString(c) + ";")
        .collect(Collectors.joining());
  }

  private static String describe(Throwable thrown) {
    return thrown + " from " + thrown.getCause();
  }

  private void add(String name, Supplier<Object> body) {
    cases.put(name, () -> {
      fixture = new Fixture(7, 0.5f);
      Fixture.iStatic = 0;
      Object result = body.get();
      return escape(
          result + "; " + fixture + " " + fixture.jField + " " + fixture.zField + " " + Fixture.iStatic + ".");
    });
  }

  /** The outcome is the value that the steps name, which is a number or null, and what they throw. */
  private void word(String name, Function<Script, Value> steps) {
    add(name, () -> wordOf(steps));
  }

  private static String wordOf(Function<Script, Value> steps) {
    Script script = new Script();
    Value value = steps.apply(script);
    try {
      script.run();
      return "" + value.get();
    } catch (Throwable thrown) {
      return value.get() + ", " + describe(thrown);
    }
  }

  /** The outcome is the last step's object. */
  private void object(String name, Function<Script, Value> steps) {
    add(name, () -> Script.of(steps::apply).runForObject());
  }

  private static void raise(Script script) {
    script.call("ThrowNew", IllegalStateException.class, "first");
  }

  private static Value method(Script script, String letter) {
    return script.method(Fixture.class, "method", "(" + letter + ")" + letter);
  }

  private static Value field(Script script, String letter) {
    return script.field(Fixture.class, letter.toLowerCase() + "Field", letter);
  }

  private void addText() {
    for (String hex : List.of("80", "e282", "c181", "c080", "e08080", "f09f9880e9", "f08f8080", "f4908080", "f09f98",
             "eda0bdedb880", "eda0bd", "f888808080", "61e920ff", "c3", "e282ac8041")) {
      object("NewStringUTF " + hex, s -> s.call("NewStringUTF", new Memory(HexFormat.of().parseHex(hex + "00"))));
    }
    add("NewStringUTF of random bytes", () -> {
      int[] leads = {0x40, 0x80, 0xA0, 0xC0, 0xC2, 0xD0, 0xE0, 0xED, 0xF0, 0xFC};
      Random random = new Random(1);
      StringBuilder all = new StringBuilder();
      for (int round = 0; round < 500; round++) {
        int[] bytes =
            random.ints(1 + random.nextInt(8), 0, leads.length).map(i -> leads[i] + random.nextInt(3)).toArray();
        // Four-byte UTF-8 is decoded properly here, and not by HotSpot.
        if (new String(Script.bytes(bytes).bytes(), StandardCharsets.UTF_8).codePoints().anyMatch(c -> c > 0xFFFF)) {
          continue;
        }
        all.append(Script.of(s -> s.call("NewStringUTF", Script.bytes(Arrays.copyOf(bytes, 9)))).runForObject() + " ");
      }
      return all;
    });
    word("ThrowNew of Latin-1", s -> s.call("ThrowNew", Error.class, LATIN_1));
    word("GetMethodID of Latin-1", s -> s.call("GetMethodID", Fixture.class, LATIN_1, "()V"));
    word("GetFieldID of a signature in Latin-1", s -> s.call("GetFieldID", Fixture.class, "iField", LATIN_1));
    word("GetFieldID of an overlong spelling",
        s -> s.call("GetFieldID", Fixture.class, "iField", Script.bytes(0xC1, 0x80 | 'I' & 0x3F, 0)));
    word("GetMethodID of a very long name", s -> s.method(Fixture.class, "a".repeat(70_000), "()V"));
    word("FindClass of a missing class", s -> s.call("FindClass", "no/such/Class"));
    add("FindClass of Latin-1", () -> wordOf(s -> s.call("FindClass", LATIN_1)).replaceAll(" from .*", ""));
  }

  private void addPendingExceptions() {
    Map<String, Function<Script, Value>> steps = new LinkedHashMap<>();
    steps.put("ThrowNew", s -> s.call("ThrowNew", IllegalArgumentException.class, "second"));
    steps.put("Throw", s -> s.call("Throw", new Error("second")));
    steps.put("a call", s -> s.call("CallIntMethod", fixture, method(s, "I"), 1));
    steps.put("a call that throws", s -> {
      s.call("CallStaticVoidMethod", Fixture.class, s.staticMethod(Fixture.class, "raise", "()V"));
      return s.call("ExceptionCheck");
    });
    steps.put("FindClass", s -> s.call("IsSameObject", s.call("FindClass", "java/lang/String"), String.class));
    steps.put("FindClass that fails", s -> s.call("FindClass", "no/such/Class"));
    steps.put("fields", s -> {
      s.call("SetIntField", fixture, field(s, "I"), 9);
      return s.call("GetIntField", fixture, field(s, "I"));
    });
    steps.put("strings", s -> s.call("GetStringLength", s.call("NewStringUTF", "text")));
    steps.put("arrays", s -> s.call("GetArrayLength", s.call("NewGlobalRef", s.call("NewIntArray", 3))));
    steps.put("array loans", s -> s.call("load", s.call("GetByteArrayElements", new byte[] {5}, null)));
    steps.put("MonitorExit that fails", s -> s.call("MonitorExit", fixture));
    steps.forEach((name, step) -> word(name + " with an exception pending", s -> {
      raise(s);
      return step.apply(s);
    }));
    word("ThrowNew without a fit constructor", s -> s.call("ThrowNew", java.util.EmptyStackException.class, "text"));
  }

  private void addNulls() {
    word("a null receiver", s -> s.call("CallIntMethod", null, method(s, "I"), 1));
    word("a null non-virtual receiver", s -> s.call("CallNonvirtualIntMethod", null, Fixture.class, method(s, "I"), 1));
    for (String function : List.of("MonitorEnter", "MonitorExit", "GetModule", "FindClass", "IsInstanceOf",
             "GetObjectRefType", "NewGlobalRef", "NewWeakGlobalRef", "NewLocalRef", "PopLocalFrame", "NewStringUTF")) {
      word(function + " of null", s -> s.call(function));
    }
    word("GetModule of no class", s -> s.call("GetModule", fixture));
    object("a null name is a constructor's",
        s -> s.call("NewObject", Fixture.class, s.method(Fixture.class, null, "()V")));
    add("a collected receiver", () -> {
      long weak = Script.of(s -> s.call("NewWeakGlobalRef", s.call("AllocObject", Fixture.class))).run();
      while (Script.of(s -> s.call("IsSameObject", weak, null)).run() == 0) {
        System.gc();
      }
      return wordOf(s -> s.call("CallIntMethod", weak, method(s, "I"), 1)) + wordOf(s -> s.call("NewLocalRef", weak))
          + wordOf(s -> s.call("GetObjectRefType", weak));
    });
  }

  private void addSizes() {
    for (int size : new int[] {-1, Integer.MIN_VALUE, Integer.MAX_VALUE}) {
      word("NewByteArray " + size, s -> s.call("NewByteArray", size));
      word("NewObjectArray " + size, s -> s.call("NewObjectArray", size, String.class, null));
    }
    word("NewString -1", s -> s.call("NewString", Script.zeros(2), -1));
    for (int capacity : new int[] {-1, 0, 65536, 65537, Integer.MAX_VALUE}) {
      word("EnsureLocalCapacity " + capacity, s -> s.call("EnsureLocalCapacity", capacity));
      word("PushLocalFrame " + capacity, s -> {
        Value status = s.call("PushLocalFrame", capacity);
        s.call("PopLocalFrame", 0);
        return status;
      });
    }
    for (int[] range : new int[][] {{-1, 1}, {0, -1}, {2, 0}, {3, 0}, {1, 2}, {1, Integer.MAX_VALUE}}) {
      for (String function :
          List.of("GetStringRegion", "GetStringUTFRegion", "GetIntArrayRegion", "SetIntArrayRegion")) {
        word(function + Arrays.toString(range), s -> {
          Value buffer = s.call("malloc", 8);
          s.call("storeWord", buffer, -1);
          s.call(function, s.reference(function.contains("String") ? "ab" : new int[2]), range[0], range[1], buffer);
          return s.call("loadWord", buffer);
        });
      }
    }
  }

  private void addInstantiation() {
    object("AllocObject, then a superclass's constructor", s -> {
      Value blank = s.call("AllocObject", Fixture.class);
      s.call("CallNonvirtualVoidMethod", blank, Object.class, s.method(Object.class, "<init>", "()V"));
      return s.call("NewLocalRef", blank);
    });
    for (Class<?> type : List.of(Number.class, Runnable.class, int[].class, String[].class, int.class, Class.class)) {
      word("AllocObject " + type, s -> s.call("AllocObject", type));
      word("NewObject " + type, s -> s.call("NewObject", type, s.method(Object.class, "<init>", "()V")));
    }
    object("NewObject with a superclass's constructor",
        s -> s.call("NewObject", Fixture.class, s.method(Object.class, "<init>", "()V")));
  }

  private void addMethods() {
    for (String used : List.of("Boolean", "Byte", "Char", "Short", "Int")) {
      for (String declared : List.of("Z", "B", "C", "S", "I", "J")) {
        word("Call" + used + "Method on " + declared,
            s -> s.call("Call" + used + "Method", fixture, method(s, declared), declared.equals("Z") ? 0 : -3));
      }
    }
    word("CallVoidMethod on a number", s -> s.call("CallVoidMethod", fixture, method(s, "J"), 1));
    word("CallVoidMethod on an object",
        s -> s.call("CallVoidMethod", fixture, s.method(Fixture.class, "method", OBJECT_TO_OBJECT), null));
    for (String used : List.of("Object", "Int", "Double")) {
      word("Call" + used + "Method on void", s -> {
        s.call("Call" + used + "Method", fixture, s.method(Fixture.class, "store", "(I)V"), 3);
        return s.call("ExceptionCheck");
      });
    }
    word("CallObjectMethod on List.add", s -> {
      Value list = s.reference(new java.util.ArrayList<>());
      s.call("CallObjectMethod", list, s.method(List.class, "add", "(Ljava/lang/Object;)Z"), fixture);
      return s.call("CallIntMethod", list, s.method(List.class, "size", "()I"));
    });
    Function<Script, Value> increment = s -> s.staticMethod(Fixture.class, "methodStatic", "(I)I");
    word("a static method with a receiver", s -> s.call("CallIntMethod", fixture, increment.apply(s), 4));
    word("a static method with an object for its class",
        s -> s.call("CallStaticIntMethod", fixture, increment.apply(s), 4));
    word("a static method with another class", s -> s.call("CallStaticIntMethod", String.class, increment.apply(s), 4));
    word("a non-virtual call with no class",
        s -> s.call("CallNonvirtualIntMethod", new Fixture.Derived(), null, method(s, "I"), 4));
    object("ToReflectedMethod of the wrong form", s -> s.call("ToReflectedMethod", String.class, method(s, "I"), 1));
    word("GetMethodID of a static method", s -> s.method(Fixture.class, "raise", "()V"));
    word("GetStaticMethodID of an instance's", s -> s.staticMethod(Fixture.class, "store", "(I)V"));
  }

  private void addFields() {
    word("narrower functions on a long", s -> {
      s.call("SetLongField", fixture, field(s, "J"), 0x1122_3344_8899_AABBL);
      s.call("SetShortField", fixture, field(s, "J"), -2);
      return s.call("GetIntField", fixture, field(s, "J"));
    });
    word("GetIntField on a float", s -> s.call("GetIntField", fixture, field(s, "F")));
    word("SetByteField on a boolean", s -> s.call("SetByteField", fixture, field(s, "Z"), 1));
    word("a static field with no class", s -> {
      Value field = s.staticField(Fixture.class, "iStatic", "I");
      s.call("SetStaticIntField", fixture, field, 6);
      return s.call("GetStaticIntField", null, field);
    });
    word("a hidden field", s -> s.call("GetIntField", new Hiding(), s.field(Hiding.class, "iField", "I")));
  }

  private void addReferences() {
    word("DeleteLocalRef twice", s -> {
      Value local = s.call("NewLocalRef", fixture);
      s.call("DeleteLocalRef", local);
      s.call("DeleteLocalRef", local);
      return s.call("GetIntField", fixture, field(s, "I"));
    });
    for (String kind : List.of("Local", "Global", "WeakGlobal")) {
      word("GetObjectRefType " + kind, s -> s.call("GetObjectRefType", s.call("New" + kind + "Ref", fixture)));
    }
    word("IsInstanceOf a primitive type", s -> s.call("IsInstanceOf", fixture, int.class));
    for (Class<?> type : List.of(int.class, Runnable.class, int[].class, Object.class)) {
      object("GetSuperclass " + type, s -> s.call("GetSuperclass", type));
    }
    word("DetachCurrentThread under Java", s -> s.call("DetachCurrentThread"));
    word("GetEnv of no version", s -> s.call("GetEnv", Script.zeros(8), 0x10003));
  }

  private void addStringsAndArrays() {
    for (String kind : List.of("StringChars", "StringCritical")) {
      for (String text : List.of("", "abc")) {
        word("the NUL after Get" + kind + " of \"" + text + "\"", s -> {
          Value string = s.reference(text);
          Value chars = s.call("Get" + kind, string, null);
          Value end = s.call("add", chars, 2 * text.length());
          Value sum = s.call("add", s.call("load", end), s.call("load", s.call("add", end, 1)));
          s.call("Release" + kind, string, chars);
          return sum;
        });
      }
    }
    word("characters released after their string is deleted", s -> {
      Value string = s.call("NewStringUTF", "text");
      Value chars = s.call("GetStringUTFChars", string, null);
      s.call("DeleteLocalRef", string);
      return s.call("ReleaseStringUTFChars", string, chars);
    });
    word("characters released by the other function",
        s -> s.call("ReleaseStringUTFChars", fixture, s.call("GetStringChars", s.reference("text"), null)));
    add("a region of another type", () -> {
      float[] floats = new float[1];
      char[] chars = {'a', 'b'};
      return wordOf(s -> {
        Value buffer = s.call("malloc", 8);
        s.call("GetShortArrayRegion", chars, 0, 2, buffer);
        s.call("SetIntArrayRegion", floats, 0, 1, buffer);
        return s.call("loadWord", buffer);
      }) + Arrays.toString(floats);
    });
    word("storing the wrong element", s -> s.call("SetObjectArrayElement", s.reference(new String[1]), 0, fixture));
    word("an element out of range", s -> s.call("GetObjectArrayElement", s.reference(new String[1]), 1));
  }

  private void addMonitors() {
    word("MonitorExit without MonitorEnter", s -> s.call("MonitorExit", fixture));
    add("a monitor across calls", () -> {
      StringBuilder story = new StringBuilder();
      for (String step : List.of("Enter", "Enter", "Exit", "Exit", "Exit")) {
        story.append(wordOf(s -> s.call("Monitor" + step, fixture)) + " " + Thread.holdsLock(fixture) + " ");
      }
      return story;
    });
    add("a monitor exited by a nested call", () -> {
      Script outer = new Script();
      outer.call("MonitorEnter", fixture);
      outer.callBack(Script.of(s -> s.call("MonitorExit", fixture))::run);
      outer.run();
      return Thread.holdsLock(fixture);
    });
  }

  private void addMissingMembers() {
    // script.c has the first name. As a constant here, it would be known to the JVM.
    for (String name : List.of("absentFrom".concat("Java"), "store", "hashCode")) {
      for (String function : List.of("GetMethodID", "GetStaticMethodID", "GetFieldID", "GetStaticFieldID")) {
        for (Class<?> type : List.of(Hiding.class, int[].class)) {
          if (!type.isArray() || !function.equals("GetStaticFieldID")) {
            word(function + " of " + name + " in " + type, s -> s.call(function, type, name, "()V"));
          }
        }
      }
      word("RegisterNatives of " + name,
          s -> AccessControlTest.register(s, Fixture.class, name, "()V", s.call("function")));
    }
    word("GetFieldID of another type", s -> s.field(Fixture.class, "iField", "J"));
    for (String signature : List.of(OBJECT_TO_OBJECT, "(IF)V", "([Ljava/lang/String;)V")) {
      word("RegisterNatives of " + signature,
          s -> AccessControlTest.register(s, Fixture.class, "method", signature, s.call("function")));
    }
  }

  private void addRegistration() {
    word("RegisterNatives of a negative count", s -> s.call("RegisterNatives", Script.class, null, -1));
    word("RegisterNatives of no native method",
        s -> AccessControlTest.register(s, Fixture.class, "raise", "()V", s.call("function")));
    add("RegisterNatives of a null function", () -> {
      String story = wordOf(s -> AccessControlTest.register(s, Script.class, "unbound", "()I", s.call("function")));
      story +=
          " " + Script.unbound() + " " + wordOf(s -> AccessControlTest.register(s, Script.class, "unbound", "()I", 0));
      try {
        return story + " " + Script.unbound();
      } catch (UnsatisfiedLinkError | org.cherijni.SandboxException e) {
        return story + " unbound";
      }
    });
  }
}
