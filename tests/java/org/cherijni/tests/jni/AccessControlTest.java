package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.ByteArrayOutputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Which Java members a sandbox may use by default, and the ways round that. */
class AccessControlTest {
  @BeforeEach
  void forgetEvents() {
    Reachable.EVENTS.clear();
  }

  static Script.Value register(Script script, Class<?> type, String name, String signature, Object function) {
    Value entry = script.call("malloc", 24);
    script.call("storeWord", entry, name);
    script.call("storeWord", script.call("add", entry, 8), signature);
    script.call("storeWord", script.call("add", entry, 16), function);
    return script.call("RegisterNatives", type, entry, 1);
  }

  private static void assertDenied(String messagePart, Consumer<Script> steps) {
    assertRefused(Reason.ACCESS_DENIED, messagePart, steps);
    assertEquals(List.of(), Reachable.EVENTS);
  }

  private static Value find(Script script, Class<?> type) {
    return script.call("FindClass", type.getName().replace('.', '/'));
  }

  private static void callStatic(Script script, Object type, String name) {
    script.call("CallStaticVoidMethod", type, script.staticMethod(type, name, "()V"));
  }

  private static Value construct(Script script, Class<?> type) {
    return script.call("NewObject", type, script.method(type, "<init>", "()V"));
  }

  @Test
  void anOwnMemberNeedsItsNameInTheLibrary() {
    assertDenied("Named.unnamedDanger", s -> callStatic(s, find(s, Reachable.Named.class), "unnamedDanger"));
    Script.of(s -> callStatic(s, find(s, Reachable.Named.class), "method")).run();
    assertEquals(List.of("method"), Reachable.EVENTS);
  }

  @Test
  void anOwnClassMustBeNamedOrBeTheTypeOfAnObjectHeld() {
    assertDenied("Stranger.method", s -> callStatic(s, find(s, Reachable.Stranger.class), "method"));
    assertDenied("Stranger.<init>", s -> construct(s, Reachable.Stranger.class));
    Script.of(s -> callStatic(s, s.call("GetObjectClass", new Reachable.Acquaintance()), "method")).run();
    assertEquals(List.of("acquaintance"), Reachable.EVENTS);
  }

  @Test
  void aNameOpensAnotherJarsClassButNeverOurOwnApi() {
    Class<?> other = org.junit.jupiter.api.Assertions.class;
    Script.of(s -> s.call("CallStaticVoidMethod", other, s.staticMethod(other, "assertTrue", "(Z)V"), 1)).run();
    assertDenied("Assertions.assertFalse",
        s -> s.call("CallStaticVoidMethod", other, s.staticMethod(other, "assertFalse", "(Z)V"), 0));
    assertDenied("Sandboxes.isEnabled",
        s -> s.call("CallStaticBooleanMethod", Sandboxes.class, s.staticMethod(Sandboxes.class, "isEnabled", "()Z")));
  }

  @Test
  void anotherJarIsNotGivenAFreedBuffer() {
    Class<?> other = org.junit.jupiter.api.Assertions.class;
    ByteBuffer buffer = ByteBuffer.allocateDirect(1);
    Consumer<Script> pass = s
        -> s.call(
            "CallStaticVoidMethod", other, s.staticMethod(other, "assertNotNull", "(Ljava/lang/Object;)V"), buffer);
    Script.of(pass).run();
    Freeing.clean(buffer);
    assertRefused(Reason.USE_AFTER_FREE, "Java has freed", pass);
  }

  @Test
  void lookingUpInitialisesOnlyWhatIsReachable() {
    Script
        .of(s -> {
          Value type = s.call("FindClass", "org/cherijni/tests/jni/Reachable$Dormant");
          s.staticMethod(type, "method", "()V");
          s.staticField(type, "field", "I");
          s.call("CallIntMethod", new Object(), s.method(type, "hashCode", "()I"));
          s.call("NewObjectArray", 1, type, null);
        })
        .run();
    assertDenied("Dormant.field",
        s
        -> s.call("GetStaticIntField", Reachable.Dormant.class,
            s.call("FromReflectedField", Reachable.Dormant.class.getDeclaredFields()[0])));
    assertDenied("Dormant.<init>", s -> s.call("AllocObject", Reachable.Dormant.class));

    Script.of(s -> find(s, Reachable.Lazy.class)).run();
    assertEquals(List.of("lazy"), Reachable.EVENTS);
  }

  @Test
  void lookingUpInitialisesAnotherJarsClassIfTheLibraryNamesIt() throws Exception {
    URL[] classes = {Reachable.class.getProtectionDomain().getCodeSource().getLocation()};
    try (URLClassLoader other = new URLClassLoader(classes, null)) {
      for (Class<?> type : List.of(Reachable.Dormant.class, Reachable.Lazy.class)) {
        Class<?> foreign = other.loadClass(type.getName());
        Script.of(s -> s.method(foreign, "<init>", "()V")).run();
      }
      Field events = other.loadClass(Reachable.class.getName()).getDeclaredField("EVENTS");
      events.setAccessible(true);
      assertEquals(List.of("lazy"), events.get(null));
    }
  }

  @Test
  void aSignatureThatIsMalformedIsNotFound() {
    for (String signature : List.of("", "(", "(I", "()", "(L", "([)V", "(V)V", "(L;)V", "()VV", "()[")) {
      assertEquals("Method " + Fixture.class.getName() + ".method" + signature + " not found",
          assertThrows(NoSuchMethodError.class,
              Script.of(s -> register(s, Fixture.class, "method", signature, s.call("function")))::run)
              .getMessage());
    }
  }

  @ParameterizedTest
  @CsvSource({
      "java/lang/System, getProperties, ()Ljava/util/Properties;",
      "java/lang/System, getenv, ()Ljava/util/Map;",
      "java/lang/Runtime, getRuntime, ()Ljava/lang/Runtime;",
      "java/lang/Thread, currentThread, ()Ljava/lang/Thread;",
      "java/lang/Class, forName, (Ljava/lang/String;)Ljava/lang/Class;",
      "java/lang/ClassLoader, getSystemClassLoader, ()Ljava/lang/ClassLoader;",
      "java/lang/invoke/MethodHandles, lookup, ()Ljava/lang/invoke/MethodHandles$Lookup;",
      "jdk/internal/misc/Unsafe, getUnsafe, ()Ljdk/internal/misc/Unsafe;",
      "java/lang/Integer, getInteger, (Ljava/lang/String;)Ljava/lang/Integer;",
      "java/lang/Enum, valueOf, (Ljava/lang/Class;Ljava/lang/String;)Ljava/lang/Enum;",
  })
  void
  theJdksPowerfulMethodsAreRefusedAtUse(String type, String name, String signature) {
    assertNotEquals(0, Script.of(s -> s.staticMethod(s.call("FindClass", type), name, signature)).run());
    assertDenied(type.replace('/', '.') + "." + name, s -> {
      Value found = s.call("FindClass", type);
      s.call("CallStaticObjectMethod", found, s.staticMethod(found, name, signature));
    });
  }

  @ParameterizedTest
  @CsvSource({
      "sun/misc/Unsafe, theUnsafe, Lsun/misc/Unsafe;",
      "java/lang/System, out, Ljava/io/PrintStream;",
      "java/lang/invoke/MethodHandles$Lookup, IMPL_LOOKUP, Ljava/lang/invoke/MethodHandles$Lookup;",
  })
  void
  theJdksStaticFieldsAreRefused(String type, String name, String signature) {
    assertDenied("." + name, s -> {
      Value found = s.call("FindClass", type);
      s.call("GetStaticObjectField", found, s.staticField(found, name, signature));
    });
  }

  @ParameterizedTest
  @CsvSource({
      "java.lang.ProcessBuilder, (Ljava/util/List;)V",
      "java.io.FileOutputStream, (Ljava/lang/String;)V",
      "java.net.URLClassLoader, ([Ljava/net/URL;)V",
      "java.lang.Thread, ()V",
      "java.lang.String, ([BB)V",
  })
  void
  theJdksPowerfulConstructorsAreRefused(Class<?> type, String signature) {
    assertDenied(type.getName() + ".<init>", s -> s.call("NewObject", type, s.method(type, "<init>", signature)));
  }

  @Test
  void theJdksPrivateFieldsAreRefused() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    assertDenied("Buffer.address", s -> s.call("GetLongField", buffer, s.field(ByteBuffer.class, "address", "J")));
    assertDenied("Buffer.capacity", s -> s.call("SetIntField", buffer, s.field(ByteBuffer.class, "capacity", "I"), 99));
    assertDenied(
        "String.value", s -> s.call("GetObjectField", s.reference("text"), s.field(String.class, "value", "[B")));
    assertDenied("ByteBuffer.hb",
        s
        -> s.call("GetObjectField", ByteBuffer.allocate(1).asReadOnlyBuffer(), s.field(ByteBuffer.class, "hb", "[B")));
    assertDenied(
        "ArrayList.size", s -> s.call("GetIntField", new ArrayList<>(), s.field(ArrayList.class, "size", "I")));
    assertEquals(8, buffer.capacity());
  }

  @Test
  void aBoxesValueIsReadButNeverWritten() {
    assertEquals(7, Script.of(s -> s.call("GetIntField", s.reference(7), s.field(Integer.class, "value", "I"))).run());
    assertDenied(
        "the JVM trusts it", s -> s.call("SetIntField", s.reference(7), s.field(Integer.class, "value", "I"), 8));
    assertDenied("Integer.value to be reflected",
        s -> s.call("ToReflectedField", Integer.class, s.field(Integer.class, "value", "I"), 0));
    assertEquals("7", Integer.valueOf(7).toString());
  }

  @ParameterizedTest
  @CsvSource({"position, 3, 8", "limit, 0, 3"})
  void aBuffersIndexStaysWithinItsCapacity(String name, int position, int limit) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    Function<Script, Value> field = s -> s.field(ByteBuffer.class, name, "I");
    Script.of(s -> s.call("SetIntField", buffer, field.apply(s), 8)).run();
    Script.of(s -> s.call("SetIntField", buffer, field.apply(s), 3)).run();
    assertDenied("cannot be 9 in a buffer of 8", s -> s.call("SetIntField", buffer, field.apply(s), 9));
    assertDenied("cannot be -1 in a buffer of 8", s -> s.call("SetIntField", buffer, field.apply(s), -1));
    assertDenied("cannot be 255 in a buffer of 8", s -> s.call("SetByteField", buffer, field.apply(s), 255));
    assertEquals(3, Script.of(s -> s.call("GetIntField", buffer, field.apply(s))).run());
    assertEquals(List.of(position, limit), List.of(buffer.position(), buffer.limit()));
  }

  @Test
  void aDescriptorOfJavasIsReadButNeitherCopiedNorChanged() throws IOException {
    Function<Script, Value> field = s -> s.field(FileDescriptor.class, "fd", "I");
    try (FileInputStream stream = new FileInputStream("/dev/zero")) {
      FileDescriptor javas = stream.getFD();
      FileDescriptor blank = new FileDescriptor();
      int number = (int) Script.of(s -> s.call("GetIntField", javas, field.apply(s))).run();
      assertEquals(Path.of("/dev/zero"), Files.readSymbolicLink(Path.of("/proc/self/fd/" + number)));
      assertDenied("is not this sandbox's to put", s -> s.call("SetIntField", blank, field.apply(s), number));
      for (int other : new int[] {-1, 1}) {
        assertDenied("is not this sandbox's to change", s -> s.call("SetIntField", javas, field.apply(s), other));
      }
      assertFalse(blank.valid());
      assertEquals(0, stream.read());
    }
  }

  private static Consumer<Script> property(String key, String otherwise) {
    String signature = "(Ljava/lang/String;" + (otherwise == null ? "" : "Ljava/lang/String;") + ")Ljava/lang/String;";
    return s
        -> s.call("CallStaticObjectMethod", System.class, s.staticMethod(System.class, "getProperty", signature),
            s.reference(key), s.reference(otherwise));
  }

  @Test
  void onlyHarmlessPropertiesAreRead() {
    assertEquals(System.getProperty("java.version"), Script.of(property("java.version", null)).runForObject());
    assertNull(Script.of(property("tests.unset", null)).runForObject());
    assertEquals("default", Script.of(property("tests.unset", "default")).runForObject());
    assertDenied("System.getProperty:sun.java.command", property("sun.java.command", null));
    assertDenied("System.getProperty:tests.build", property("tests.build", "default"));
    assertThrows(NullPointerException.class, Script.of(property(null, null))::run);
  }

  @Test
  void reflectionGivesNothingMore() throws Exception {
    Method danger = Reachable.Named.class.getDeclaredMethod("unnamedDanger");
    assertDenied("unnamedDanger",
        s -> s.call("CallStaticVoidMethod", Reachable.Named.class, s.call("FromReflectedMethod", danger)));
    assertDenied("unnamedDanger",
        s
        -> s.call("ToReflectedMethod", Reachable.Named.class,
            s.staticMethod(Reachable.Named.class, "unnamedDanger", "()V"), 1));
    assertDenied("Method.invoke",
        s
        -> s.call("CallObjectMethod", danger,
            s.method(Method.class, "invoke", "(Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;")));
    assertDenied("Class.getClassLoader",
        s
        -> s.call(
            "CallObjectMethod", Fixture.class, s.method(Class.class, "getClassLoader", "()Ljava/lang/ClassLoader;")));
    assertDenied("Module.getClassLoader",
        s
        -> s.call("CallObjectMethod", s.call("GetModule", Fixture.class),
            s.method(Module.class, "getClassLoader", "()Ljava/lang/ClassLoader;")));
  }

  @Test
  void theJvmItselfIsOutOfReach() {
    int jvmtiVersion = 0x30010200;
    assertEquals(-3, (int) Script.of(s -> s.call("GetEnv", Script.zeros(8), jvmtiVersion)).run());
    assertEquals(-1, (int) Script.of(s -> s.call("DetachCurrentThread")).run());
    assertDenied("may not end the JVM", s -> s.call("DestroyJavaVM"));
    assertDenied("ClassLoader.defineClass", s -> s.call("DefineClass", null, null, Script.zeros(8), 8));
    assertDenied("not this library's to lock", s -> s.call("MonitorEnter", System.class));
  }

  @Test
  void othersNativesCannotBeRebound() {
    assertDenied("not this library's to bind",
        s -> register(s, Runtime.class, "availableProcessors", "()I", s.call("function")));
    assertDenied("not this library's to bind", s -> s.call("UnregisterNatives", Object.class));
    assertThrows(NoSuchMethodError.class,
        Script.of(s -> register(s, Fixture.class, "hashCode", "()I", s.call("function")))::run);
  }

  @Test
  void finalFieldsThatTheJvmTrustsCannotBeWritten() {
    Reachable.Named named = new Reachable.Named();
    Reachable.Point point = new Reachable.Point(1);
    forgetEvents();
    Script.of(s -> s.call("SetIntField", named, s.field(Reachable.Named.class, "field", "I"), 9)).run();
    assertDenied(
        "the JVM trusts it", s -> s.call("SetIntField", point, s.field(Reachable.Point.class, "field", "I"), 9));
    assertDenied("the JVM trusts it",
        s
        -> s.call("SetStaticObjectField", Reachable.Named.class,
            s.staticField(Reachable.Named.class, "constant", "Ljava/lang/Object;"), null));
    assertDenied("the JVM trusts it",
        s
        -> s.call(
            "SetStaticObjectField", Boolean.class, s.staticField(Boolean.class, "TRUE", "Ljava/lang/Boolean;"), null));
    assertEquals(List.of(9, 1), List.of(named.field, point.field()));
    assertNotNull(Reachable.Named.constant);
  }

  @Test
  void objectsAreConstructedExactlyOnce() {
    Class<?> type = Reachable.Named.class;
    for (Class<?> trusted : List.of(String.class, Reachable.Worker.class, Reachable.Point.class)) {
      assertDenied("cannot be made without running", s -> s.call("AllocObject", trusted));
    }
    List<String> list = new ArrayList<>(List.of("kept"));
    assertDenied("only once", s -> s.call("CallVoidMethod", list, s.method(ArrayList.class, "<init>", "()V")));
    assertEquals(List.of("kept"), list);
    assertRefused(Reason.TYPE_MISMATCH, "cannot be instantiated",
        s
        -> s.call(
            "NewObject", Reachable.Color.class, s.method(Reachable.Color.class, "<init>", "(Ljava/lang/String;I)V")));

    assertRefused(Reason.ACCESS_DENIED, "only once", s -> {
      Value blank = s.call("AllocObject", type);
      s.call("CallNonvirtualVoidMethod", blank, type, s.method(type, "<init>", "()V"));
      s.call("CallNonvirtualVoidMethod", blank, type, s.method(type, "<init>", "()V"));
    });
    assertEquals(List.of("constructed"), Reachable.EVENTS);
  }

  @Test
  void anOverrideOfTheJdksCannotBeSkipped() {
    Map<Object, Object> ordered = new java.util.LinkedHashMap<>(Map.of(1, 2));
    assertDenied("in place of java.util.LinkedHashMap.clear",
        s -> s.call("CallNonvirtualVoidMethod", ordered, HashMap.class, s.method(HashMap.class, "clear", "()V")));
    assertEquals(1, ordered.size());
  }

  @Test
  void aListedMethodDoesNotLeadToAnUnnamedOverride() {
    Class<?> supplier = java.util.function.LongSupplier.class;
    Function<Script, Value> iterator = s -> s.method(Iterable.class, "iterator", "()Ljava/util/Iterator;");
    assertDenied(
        "Task.iterator", s -> s.call("CallObjectMethod", construct(s, Reachable.Task.class), iterator.apply(s)));
    assertDenied(
        "Task.getAsLong", s -> s.call("CallLongMethod", new Reachable.Task(), s.method(supplier, "getAsLong", "()J")));
    assertNotNull(Script.of(s -> s.call("CallObjectMethod", List.of(), iterator.apply(s))).runForObject());
  }

  @Test
  void streamsAndFunctionsMustHaveBeenHanded() {
    ByteArrayOutputStream handed = new ByteArrayOutputStream();
    Script.of(s -> s.call("CallVoidMethod", handed, s.method(s.call("GetObjectClass", handed), "write", "(I)V"), 5))
        .run();
    assertArrayEquals(new byte[] {5}, handed.toByteArray());
    Script.of(s -> s.callBack(new Reachable.Worker())).run();

    // The detour through an array loses the handle, but not the fact.
    assertDenied("that the sandbox made itself", s -> {
      Value array = s.call("NewObjectArray", 1, Object.class, construct(s, Reachable.Worker.class));
      s.call("CallVoidMethod", s.call("GetObjectArrayElement", array, 0), s.method(Runnable.class, "run", "()V"));
    });
  }

  @Test
  void throwingFollowsTheSameRule() {
    assertEquals("own",
        assertThrows(Reachable.Failure.class, Script.of(s -> s.call("ThrowNew", Reachable.Failure.class, "own"))::run)
            .getMessage());
    assertThrows(
        java.sql.SQLException.class, Script.of(s -> s.call("ThrowNew", java.sql.SQLException.class, null))::run);
    assertThrows(AssertionError.class, Script.of(s -> s.call("ThrowNew", AssertionError.class, "private"))::run);
    assertDenied("UnnamedFailure.<init>", s -> s.call("ThrowNew", Reachable.UnnamedFailure.class, ""));
    assertDenied("AssertionFailedError.<init>", s -> s.call("ThrowNew", org.opentest4j.AssertionFailedError.class, ""));
  }

  @Test
  void harmlessMembersOfTheJdkWork() {
    Object made = Script
                      .of(s -> {
                        Value map = construct(s, HashMap.class);
                        Value key = s.call("CallStaticObjectMethod", Long.class,
                            s.staticMethod(Long.class, "valueOf", "(J)Ljava/lang/Long;"), 3);
                        Value value = s.call("GetStaticObjectField", StandardCharsets.class,
                            s.staticField(StandardCharsets.class, "UTF_8", "Ljava/nio/charset/Charset;"));
                        s.call("CallObjectMethod", map,
                            s.method(HashMap.class, "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;"),
                            key, value);
                        s.call("NewLocalRef", map);
                      })
                      .runForObject();
    assertEquals(Map.of(3L, StandardCharsets.UTF_8), made);
  }
}
