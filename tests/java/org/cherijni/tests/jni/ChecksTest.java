package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What would crash HotSpot or break Java's types is a fault. */
class ChecksTest {
  private static final String TEXT = "Ljava/lang/CharSequence;";

  private final Fixture fixture = new Fixture(7, 0);

  private static void raise(Script script) {
    script.call("CallStaticVoidMethod", Fixture.class, script.staticMethod(Fixture.class, "raise", "()V"));
  }

  private static void assertMismatch(String messagePart, Consumer<Script> steps) {
    assertRefused(Reason.TYPE_MISMATCH, messagePart, steps);
  }

  private static void assertMisuse(String messagePart, Consumer<Script> steps) {
    assertRefused(Reason.JNI_MISUSE, messagePart, steps);
  }

  @Test
  void aPendingExceptionSkipsNoCheckAndBecomesTheCause() {
    SandboxException fault = assertRefused(Reason.TYPE_MISMATCH, "CallVoidMethod: argument 1", s -> {
      Value accept = s.method(Fixture.class, "accept", "(" + TEXT + ")V");
      raise(s);
      s.call("CallVoidMethod", fixture, accept, new int[1]);
    });
    assertEquals("raised in Java", fault.getCause().getMessage());
    assertNull(fixture.lField);
  }

  @Test
  void cleaningUpIsAllowedWithAnExceptionPending() {
    int[] array = {1};
    Script script = Script.of(s -> {
      Value elements = s.call("GetIntArrayElements", array, null);
      Value string = s.reference("text");
      Value chars = s.call("GetStringUTFChars", string, null);
      Value global = s.call("NewGlobalRef", fixture);
      s.call("MonitorEnter", fixture);
      raise(s);
      s.call("store", elements, 2);
      s.call("ReleaseIntArrayElements", array, elements, 0);
      s.call("ReleaseStringUTFChars", string, chars);
      s.call("PushLocalFrame", 1);
      s.call("PopLocalFrame", global);
      s.call("IsSameObject", global, null);
      s.call("DeleteLocalRef", s.call("ExceptionOccurred"));
      s.call("MonitorExit", global);
      s.call("DeleteGlobalRef", global);
      s.call("add", 1, 2); // What is returned beside an exception does not matter.
    });
    assertThrows(IllegalStateException.class, script::runForObject);
    assertEquals(2, array[0]);
  }

  @Test
  void aFaultReleasesWhatTheCallHeld() {
    assertRefused(Reason.ABORT, "FatalError: stop", s -> {
      s.call("MonitorEnter", fixture);
      s.call("MonitorEnter", fixture);
      s.call("PushLocalFrame", 1);
      s.call("NewGlobalRef", fixture);
      s.call("GetIntArrayElements", new int[4], null);
      s.call("GetPrimitiveArrayCritical", new int[4], null);
      s.call("FatalError", "stop");
    });
    assertFalse(Thread.holdsLock(fixture));
    WeakReference<Object> garbage = new WeakReference<>(new Object());
    Await.collectingUntil("the collector runs", () -> garbage.get() == null);
    Await.until("nothing is held",
        () -> Sandboxes.statistics(Script.SANDBOX).references() + Sandboxes.statistics(Script.SANDBOX).buffers() == 0);
  }

  @ParameterizedTest
  @CsvSource({"Local,Global", "Global,Local", "Global,WeakGlobal", "WeakGlobal,Global"})
  void referencesAreDeletedAsTheKindTheyAre(String made, String deleted) {
    assertRefused(Reason.INVALID_HANDLE, "reference, but got a",
        s -> s.call("Delete" + deleted + "Ref", s.call("New" + made + "Ref", fixture)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"GetObjectClass", "GetSuperclass", "GetArrayLength", "GetStringLength", "GetStringUTFChars",
                   "GetIntArrayElements", "GetPrimitiveArrayCritical", "Throw", "ThrowNew", "AllocObject",
                   "GetMethodID", "GetIntField", "CallVoidMethod", "FromReflectedField", "RegisterNatives"})
  void
  requiredArgumentsAreNotNull(String function) {
    assertRefused(Reason.NULL_POINTER, "null", s -> s.call(function));
  }

  @Test
  void receiversAndNamesAreNotNull() {
    assertRefused(
        Reason.NULL_POINTER, "GetIntField", s -> s.call("GetIntField", null, s.field(Fixture.class, "iField", "I")));
    assertRefused(Reason.NULL_POINTER, "the name is null", s -> s.field(Fixture.class, null, "I"));
    assertRefused(Reason.NULL_POINTER, "NewString", s -> s.call("NewString", null, 1));
    assertRefused(
        Reason.NULL_POINTER, "the pointer to release", s -> s.call("ReleaseIntArrayElements", new int[1], null, 0));
  }

  @ParameterizedTest
  @CsvSource({"GetSuperclass,java.lang.Class", "GetMethodID,java.lang.Class", "GetStringLength,java.lang.String",
      "GetStringUTFChars,java.lang.String", "Throw,java.lang.Throwable", "GetArrayLength,an array",
      "GetPrimitiveArrayCritical,an array", "GetIntArrayElements,int[]", "GetObjectArrayElement,java.lang.Object[]",
      "FromReflectedMethod,a Method or a Constructor", "FromReflectedField,java.lang.reflect.Field"})
  void
  objectsAreOfTheSortThatTheFunctionWants(String function, String expected) {
    assertMismatch(
        "expected " + expected + ", but got " + Fixture.class.getName(), s -> s.call(function, fixture, "name", "()V"));
  }

  @Test
  void classesAreOfTheKindThatTheFunctionWants() {
    assertMismatch("the primitive type int", s -> s.method(int.class, "toString", "()Ljava/lang/String;"));
    assertMismatch("the primitive type int", s -> s.call("NewObjectArray", 1, int.class, null));
    assertMismatch("is not a Throwable", s -> s.call("ThrowNew", String.class, "message"));
    assertMismatch("cannot be instantiated", s -> s.call("ThrowNew", VirtualMachineError.class, "message"));
    assertEquals(1, Script.of(s -> s.call("IsAssignableFrom", int.class, int.class)).run());
  }

  @Test
  void fieldsAreUsedAsDeclared() {
    Fixture.iStatic = 7;
    assertMismatch(
        "iStatic is static", s -> s.call("SetIntField", fixture, s.staticField(Fixture.class, "iStatic", "I"), 8));
    assertMismatch("iField is not static",
        s -> s.call("SetStaticIntField", Fixture.class, s.field(Fixture.class, "iField", "I"), 8));
    assertMismatch("but got int[]", s -> s.call("SetIntField", new int[1], s.field(Fixture.class, "iField", "I"), 8));
    assertRefused(Reason.INVALID_HANDLE, "is not a reference",
        s -> s.call("SetStaticIntField", 16, s.staticField(Fixture.class, "iStatic", "I"), 8));
    assertMismatch("lField has type java.lang.CharSequence",
        s -> s.call("GetIntField", fixture, s.field(Fixture.class, "lField", TEXT)));
    assertMismatch(
        "jField has type long", s -> s.call("GetObjectField", fixture, s.field(Fixture.class, "jField", "J")));
    assertMismatch(
        "iField has type int", s -> s.call("SetLongField", fixture, s.field(Fixture.class, "iField", "I"), 8));
    assertMismatch("lField has type java.lang.CharSequence",
        s -> s.call("SetLongField", fixture, s.field(Fixture.class, "lField", TEXT), 8));
    assertMismatch("iField is not static",
        s -> s.call("ToReflectedField", Fixture.class, s.field(Fixture.class, "iField", "I"), 1));
    assertEquals(List.of(7, 7), List.of(fixture.iField, Fixture.iStatic));
    assertNull(fixture.lField);
  }

  @Test
  void storedAndPassedAndReturnedObjectsFitTheirTypes() {
    Fixture.lStatic = null;
    String expected = "expected java.lang.CharSequence, but got int[]";
    assertMismatch(
        expected, s -> s.call("SetObjectField", fixture, s.field(Fixture.class, "lField", TEXT), new int[1]));
    assertMismatch(expected,
        s -> s.call("SetStaticObjectField", Fixture.class, s.staticField(Fixture.class, "lStatic", TEXT), new int[1]));
    assertMismatch("argument 1 of " + Fixture.class.getName() + ".accept: " + expected,
        s -> s.call("CallVoidMethod", fixture, s.method(Fixture.class, "accept", "(" + TEXT + ")V"), new int[1]));
    assertRefused(Reason.INVALID_HANDLE, "argument 1",
        s -> s.call("CallVoidMethod", fixture, s.method(Fixture.class, "accept", "(" + TEXT + ")V"), 16));
    assertMismatch(expected, s -> s.call("NewObjectArray", 1, CharSequence.class, new int[1]));
    assertNull(fixture.lField);
    assertNull(Fixture.lStatic);

    assertFault(Reason.TYPE_MISMATCH, "result: expected java.lang.Number",
        Script.of(s -> s.call("NewLocalRef", fixture))::runForNumber);
    assertFault(
        Reason.INVALID_HANDLE, "result: 0x3 is not a reference", Script.of(s -> s.call("add", 1, 2))::runForObject);
    assertEquals(2.5, Script.of(s -> s.call("NewGlobalRef", 2.5)).runForNumber());
  }

  /** Two loaders may give one name to two classes. */
  @Test
  void typesAreComparedByIdentityNotByName() throws Exception {
    URL[] path = {Fixture.class.getProtectionDomain().getCodeSource().getLocation()};
    try (URLClassLoader loader = new URLClassLoader(path, null)) {
      var constructor = loader.loadClass(Fixture.class.getName()).getDeclaredConstructor();
      constructor.setAccessible(true);
      Object namesake = constructor.newInstance();
      assertMismatch("expected", s -> s.call("GetIntField", namesake, s.field(Fixture.class, "iField", "I")));
      assertMismatch(
          "expected", s -> s.call("GetIntField", new Fixture(), s.field(namesake.getClass(), "iField", "I")));
      Script.of(s -> s.call("GetIntField", namesake, s.field(namesake.getClass(), "iField", "I"))).run();
    }
  }

  @Test
  void methodsAreCalledAsDeclared() {
    Fixture.iStatic = 7;
    Function<Script, Value> store = s -> s.method(Fixture.class, "store", "(I)V");
    assertMismatch(
        "method returns long", s -> s.call("CallObjectMethod", fixture, s.method(Fixture.class, "method", "(J)J"), 1));
    assertMismatch("toString returns java.lang.String",
        s -> s.call("CallLongMethod", fixture, s.method(Object.class, "toString", "()Ljava/lang/String;")));
    assertMismatch("store is not static", s -> s.call("CallStaticVoidMethod", Fixture.class, store.apply(s), 1));
    assertMismatch("but got int[]", s -> s.call("CallNonvirtualVoidMethod", new int[1], null, store.apply(s), 1));
    assertMismatch("but got int[]", s -> s.call("CallVoidMethod", new int[1], store.apply(s), 1));
    assertMismatch("is not a constructor", s -> s.call("NewObject", Fixture.class, store.apply(s), 1));
    assertMismatch(
        "is not a constructor", s -> s.call("NewObject", Object.class, s.method(Fixture.class, "<init>", "()V")));
    assertRefused(Reason.ACCESS_DENIED, "without running java.lang.String's constructor",
        s -> s.call("NewObject", String.class, s.method(Object.class, "<init>", "()V")));
    assertEquals(7, Fixture.iStatic);
  }

  @Test
  void narrowValuesReachJavaInRange() {
    assertEquals(0,
        Script
            .of(s
                -> s.call(
                    "CallStaticBooleanMethod", Fixture.class, s.staticMethod(Fixture.class, "methodStatic", "(Z)Z"), 2))
            .run());
    assertEquals(0x35,
        Script
            .of(s
                -> s.call("CallStaticByteMethod", Fixture.class, s.staticMethod(Fixture.class, "methodStatic", "(B)B"),
                    0x1234))
            .run());

    boolean[] flags = new boolean[3];
    Script script = new Script();
    script.call("SetBooleanArrayRegion", flags, 0, 1, Script.bytes(2));
    Value elements = script.call("GetBooleanArrayElements", flags, null);
    script.call("store", script.call("add", elements, 1), 4);
    script.call("ReleaseBooleanArrayElements", flags, elements, 0);
    Value critical = script.call("GetPrimitiveArrayCritical", flags, null);
    script.call("store", script.call("add", critical, 2), 8);
    script.call("ReleasePrimitiveArrayCritical", flags, critical, 0);
    Value raw = script.call("malloc", 8);
    script.call("GetBooleanArrayRegion", flags, 0, 3, raw);
    script.call("loadWord", raw);
    assertEquals(0x010101, script.run());

    Script.of(s -> s.call("SetByteField", fixture, s.field(Fixture.class, "zField", "Z"), 3)).run();
    assertEquals(1, Script.of(s -> s.call("GetByteField", fixture, s.field(Fixture.class, "zField", "Z"))).run());
    Script.of(s -> s.call("SetByteArrayRegion", flags, 0, 1, Script.bytes(6))).run();
    assertEquals(1,
        Script
            .of(s -> {
              Value copy = s.call("malloc", 1);
              s.call("GetByteArrayRegion", flags, 0, 1, copy);
              s.call("load", copy);
            })
            .run());
  }

  @Test
  void arraysHaveTheElementTypeThatTheFunctionWants() {
    byte[] bytes = new byte[8];
    assertMismatch("expected long[], but got byte[]", s -> s.call("SetLongArrayRegion", bytes, 0, 1, Script.bytes(1)));
    assertMismatch("expected long[], but got byte[]", s -> s.call("GetLongArrayElements", bytes, null));
    assertMismatch(
        "expected java.lang.Object[], but got byte[]", s -> s.call("SetObjectArrayElement", bytes, 0, fixture));
    assertMismatch(
        "expected a primitive array", s -> s.call("GetPrimitiveArrayCritical", s.reference(new String[1]), null));
    assertArrayEquals(new byte[8], bytes);
  }

  @Test
  void aReleaseMatchesItsLoan() {
    int[] array = new int[2];
    Function<Script, Value> elements = s -> s.call("GetIntArrayElements", array, null);
    assertMismatch("expected long[]", s -> s.call("ReleaseLongArrayElements", array, elements.apply(s), 0));
    assertMisuse("not on loan", s -> s.call("ReleaseIntArrayElements", array, s.call("malloc", 8), 0));
    assertMisuse("not on loan", s -> s.call("ReleaseIntArrayElements", array, s.call("add", elements.apply(s), 4), 0));
    assertMisuse("another array", s -> s.call("ReleaseIntArrayElements", new int[3], elements.apply(s), 0));
    assertMisuse(
        "came from Get<Type>ArrayElements", s -> s.call("ReleasePrimitiveArrayCritical", array, elements.apply(s), 0));
    assertMisuse("came from Get<Type>ArrayElements",
        s -> s.call("ReleaseStringUTFChars", null, s.call("GetBooleanArrayElements", new boolean[1], null)));
    assertMisuse("not on loan", s -> s.call("ReleaseStringUTFChars", null, s.call("malloc", 8)));
    assertMisuse("not on loan", s -> {
      Value critical = s.call("GetPrimitiveArrayCritical", array, null);
      s.call("ReleasePrimitiveArrayCritical", array, critical, 0);
      s.call("ReleasePrimitiveArrayCritical", array, critical, 0);
    });
  }

  /** HotSpot stores this one as two bytes to a character, so that it equals no other string. */
  @Test
  void malformedTextMakesAWellFormedString() {
    assertEquals("\u00f0", Script.of(s -> s.call("NewStringUTF", Script.bytes(0xF0, 0x9F, 0x98, 0))).runForObject());
  }

  @Test
  void fourByteUtf8BecomesASurrogatePair() {
    assertEquals(
        "\ud83d\ude00", Script.of(s -> s.call("NewStringUTF", Script.bytes(0xF0, 0x9F, 0x98, 0x80, 0))).runForObject());
    String text = "a\ud83d\ude00\u00e9\udbff\udfffz";
    assertEquals(
        text, assertThrows(Error.class, Script.of(s -> s.call("ThrowNew", Error.class, text))::run).getMessage());
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "java.lang.String", "[", "[V", "[Ljava/lang/String", "java//lang/String", "int", "L;"})
  void malformedClassNamesFindNothing(String name) {
    assertThrows(NoClassDefFoundError.class, Script.of(s -> s.call("FindClass", name))::run);
  }

  @Test
  void directBuffersHaveAPossibleExtent() {
    for (long capacity : new long[] {-1, 1L << 31}) {
      assertThrows(IllegalArgumentException.class,
          Script.of(s -> s.call("NewDirectByteBuffer", Script.zeros(8), capacity))::run);
    }
    assertRefused(Reason.NULL_POINTER, "the address is null", s -> s.call("NewDirectByteBuffer", null, 1));
  }

  @Test
  void registeredNativesAreWellFormed() {
    assertRefused(Reason.NULL_POINTER, "a method's name is null",
        s -> s.call("RegisterNatives", Fixture.class, Script.zeros(24), 1));
  }
}
