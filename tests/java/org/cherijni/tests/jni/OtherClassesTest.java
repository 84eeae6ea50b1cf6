package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.function.IntSupplier;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * What a library may do with classes outside its own jar, and that learn= records the rest under names that last. In
 * the child JVM each nested class is in a jar of its own. bridge.plain.c has the names that the library knows.
 */
@Tag("process")
class OtherClassesTest {
  private static final String NESTED = "org.cherijni.tests.jni.OtherClassesTest$";

  @TempDir private Path directory;

  /** The library's Java half, which also generates classes. */
  public static final class Bridge extends ClassLoader {
    static void load(String path) {
      System.load(path);
    }

    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }

    static native int bind(Class<?> type);

    static native Class<?> find(String name);

    static native int bindByName(String name);

    static native int bindByWayOfJava(String name);

    static native int callBack(Object receiver, Method method);

    static native int callBackFirst(Object receiver, Method[] methods);

    static native int call(Object receiver, String name, String descriptor);

    static native int reflect(Object receiver, String name, String descriptor);

    static native int get(Object object, String name);

    static native int set(Object object, String name);

    static native Object innerOf(Expected expected);

    static native int lock(Class<?> type);

    static native int run(Runnable task);

    static native int pipeWith(byte content);

    static native int openPipe();

    static native int drainPipe();

    static native FileDescriptor setNumber(FileDescriptor descriptor, int number);

    static native Object property(String key);
  }

  /** Someone else's generator. */
  public static final class Generator extends ClassLoader {
    Class<?> define(byte[] bytes) {
      return defineClass(null, bytes, 0, bytes.length);
    }
  }

  /** Each generated class is a copy of this one, under another number. */
  public static final class Made00000 {
    public int knownMethod() {
      return 1;
    }
  }

  /** The library's file has its name. */
  public static class Named {
    private int knownField = 1;

    int knownMethod() {
      return 2;
    }

    public int absentName() {
      return 3;
    }
  }

  /** A parameter of a native method. */
  public static class Expected {
    public int openField = 1;
    private int knownField = 2;
    private final Inner inner = new Inner();

    public int knownMethod() {
      return 3;
    }

    public int knownMethod(double absentDescriptor) {
      return 4;
    }

    int hiddenMethod() {
      return 5;
    }
  }

  /** The type of a field whose descriptor is in the library's file. */
  public static final class Inner {
    private int knownField = 6;
  }

  /** Named with no NUL. */
  public static final class Packed {
    int tellingName(double absentDescriptor) {
      return 1;
    }

    int zap(byte presentDescriptor) {
      return 2;
    }

    int zip(double absentDescriptor) {
      return 3;
    }
  }

  /** The library knows nothing of it. */
  public static final class Stranger {
    public int knownField = 1;

    public int knownMethod() {
      return 2;
    }

    public int handed() {
      return 3;
    }

    public int withheld() {
      return 4;
    }

    public static int handedStatic() {
      return 5;
    }
  }

  /** An application's own callback type. */
  public interface Listener {
    int onEvent();
  }

  /** Has the library bind it. */
  public static final class Client implements IntSupplier {
    public int knownField;

    @Override public native int getAsInt();
  }

  /** The same, as it is initialised. */
  public static final class LateClient implements IntSupplier {
    static {
      Bridge.bind(LateClient.class);
    }

    @Override public native int getAsInt();
  }

  /** Never handed to the library. */
  public static final class Victim implements IntSupplier {
    @Override public native int getAsInt();
  }

  /** The library looks up only its arrays. */
  public static final class Element implements IntSupplier {
    @Override public native int getAsInt();
  }

  /** Prints what each case gives, or why it is refused. */
  public static final class Cases implements BiConsumer<String, Integer> {
    private static void show(String name, Callable<Object> steps) {
      try {
        System.out.println(name + ": " + steps.call());
      } catch (Exception e) {
        System.out.println(name + ": "
            + e.getMessage().replaceAll("^.*(does not allow|methods of|class) |org.cherijni.tests.jni.", ""));
      }
    }

    private static byte[] numbered(int number) {
      try (InputStream file =
               ClassLoader.getSystemResourceAsStream(Made00000.class.getName().replace('.', '/') + ".class")) {
        return new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
            .replace("Made00000", "Made" + (10000 + number))
            .getBytes(StandardCharsets.ISO_8859_1);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    private static Object proxy(ClassLoader loader, Class<?>... interfaces) {
      return Proxy.newProxyInstance(loader, interfaces, (self, method, arguments) -> 8);
    }

    @Override
    public void accept(String library, Integer run) {
      Bridge.load(library);
      show("named field", () -> Bridge.set(new Named(), "knownField"));
      show("named method", () -> Bridge.call(new Named() {}, "knownMethod", "()I"));
      show("named, absent name", () -> Bridge.call(new Named(), "absentName", "()I"));
      show("stranger's field", () -> Bridge.get(new Stranger(), "knownField"));
      show("stranger's method", () -> Bridge.call(new Stranger(), "knownMethod", "()I"));

      show("expected, read", () -> Bridge.get(new Expected(), "knownField"));
      show("expected, private write", () -> Bridge.set(new Expected(), "knownField"));
      show("expected, public write", () -> Bridge.set(new Expected(), "openField"));
      show("expected, public method", () -> Bridge.call(new Expected() {}, "knownMethod", "()I"));
      show("expected, overload", () -> Bridge.call(new Expected(), "knownMethod", "(D)I"));
      show("expected, hidden method", () -> Bridge.call(new Expected(), "hiddenMethod", "()I"));
      show("expected, inner", () -> Bridge.get(Bridge.innerOf(new Expected()), "knownField"));

      show("packed, long", () -> Bridge.call(new Packed(), "tellingName", "(D)I"));
      show("packed, short", () -> Bridge.call(new Packed(), "zap", "(B)I"));
      show("packed, by chance", () -> Bridge.call(new Packed(), "zip", "(D)I"));

      show("callback", () -> Bridge.callBack(new Stranger(), Stranger.class.getMethod("handed")));
      show("static callback", () -> Bridge.callBack(new Stranger(), Stranger.class.getMethod("handedStatic")));
      show("the JDK's callback",
          () -> Bridge.callBack(Runtime.getRuntime(), Runtime.class.getMethod("availableProcessors")) > 0);
      show("found callback",
          () -> Bridge.callBackFirst(new Stranger(), new Method[] {Stranger.class.getMethod("withheld")}));
      show("made callback", () -> Bridge.reflect(new Victim(), "getAsInt", "()I"));

      show("bind", () -> Bridge.bind(Client.class) + new Client().getAsInt());
      show("client's field", () -> Bridge.get(new Client(), "knownField"));
      show("bind in a callback", () -> Bridge.run(LateClient::new) + new LateClient().getAsInt());
      String victim = Victim.class.getName().replace('.', '/');
      show("bind by name", () -> Bridge.bindByName(victim) + new Victim().getAsInt());
      show("bind by way of Java", () -> Bridge.bindByWayOfJava(victim));
      show("bind in a later call", () -> Bridge.bind(Bridge.find(victim)));
      String hidden = Element.class.getName().replace('.', '/');
      show("bind an array's element", () -> Bridge.bind(Bridge.find("[L" + hidden + ";").getComponentType()));
      show("lock", () -> Bridge.lock(Stranger.class));

      FileDescriptor given = new FileDescriptor();
      show("own descriptor", () -> new FileInputStream(Bridge.setNumber(given, Bridge.pipeWith((byte) 5))).read());
      show("own descriptor, taken back", () -> Bridge.setNumber(given, -1).valid());
      show("own descriptor, closed by Java", () -> {
        try (
            FileOutputStream stream = new FileOutputStream(Bridge.setNumber(new FileDescriptor(), Bridge.openPipe()))) {
          stream.write(new byte[3]);
        }
        return Bridge.drainPipe();
      });
      show("own descriptor, given twice", () -> {
        int number = Bridge.openPipe();
        FileDescriptor second = Bridge.setNumber(new FileDescriptor(), number);
        new FileOutputStream(Bridge.setNumber(new FileDescriptor(), number)).close();
        Path link = Path.of("/proc/self/fd/" + number);
        boolean isKept = Files.isSymbolicLink(link);
        new FileOutputStream(second).close();
        return Bridge.drainPipe() + " " + isKept;
      });
      show("standard descriptor", () -> Bridge.setNumber(new FileDescriptor(), 1).valid());

      // These get other names in each run.
      ClassLoader loader = Cases.class.getClassLoader();
      for (int i = 0; i < run; i++) {
        proxy(new Generator(), Runnable.class);
      }
      Listener lambda = run == 0 ? () -> 7 : () -> 7;
      show("lambda", () -> Bridge.call(lambda, "onEvent", "()I"));
      show("proxy", () -> Bridge.call(proxy(loader, Listener.class), "onEvent", "()I"));
      show("own generated",
          () -> Bridge.call(new Bridge().define(numbered(run)).getConstructor().newInstance(), "knownMethod", "()I"));
      show("other generated",
          ()
              -> Bridge.call(
                  new Generator().define(numbered(run)).getConstructor().newInstance(), "knownMethod", "()I"));

      System.setProperty("tests.mode", "fast");
      System.setProperty("tests.secret", "password");
      show("property", () -> Bridge.property("tests.mode"));
      if (run != 0) {
        show("other property", () -> Bridge.property("tests.secret"));
      }
    }
  }

  public static void main(String[] arguments) throws ReflectiveOperationException {
    new LoaderTest.Scattering()
        .<BiConsumer<String, Integer>>make(Cases.class)
        .accept(Environment.plainLibrary("bridge").toString(), Integer.valueOf(arguments[0]));
  }

  @Test
  void theDefaultsCoverWhatTheLibraryNamesOrIsHanded() {
    String[] expected = {
        "named field: 9",
        "named method: 2",
        "named, absent name: OtherClassesTest$Named.absentName",
        "stranger's field: OtherClassesTest$Stranger.knownField",
        "stranger's method: OtherClassesTest$Stranger.knownMethod",
        "expected, read: 2",
        "expected, private write: OtherClassesTest$Expected.knownField to be written",
        "expected, public write: 9",
        "expected, public method: 3",
        "expected, overload: OtherClassesTest$Expected.knownMethod",
        "expected, hidden method: OtherClassesTest$Expected.hiddenMethod",
        "expected, inner: 6",
        "packed, long: 1",
        "packed, short: 2",
        "packed, by chance: OtherClassesTest$Packed.zip",
        "callback: 3",
        "static callback: OtherClassesTest$Stranger.handedStatic",
        "the JDK's callback: java.lang.Runtime.availableProcessors",
        "found callback: OtherClassesTest$Stranger.withheld",
        "made callback: OtherClassesTest$Victim.getAsInt to be reflected",
        "bind: 42",
        "client's field: OtherClassesTest$Client.knownField",
        "bind in a callback: 42",
        "bind by name: OtherClassesTest$Victim are not this library's to bind",
        "bind by way of Java: OtherClassesTest$Victim are not this library's to bind",
        "bind in a later call: OtherClassesTest$Victim are not this library's to bind",
        "bind an array's element: OtherClassesTest$Element are not this library's to bind",
        "lock: OtherClassesTest$Stranger is not this library's to lock",
        "own descriptor: 5",
        "own descriptor, taken back: false",
        "own descriptor, closed by Java: 3",
        "own descriptor, given twice: 0 true",
        "standard descriptor: java.io.FileDescriptor.<standard>",
        "lambda: OtherClassesTest$$Generated.onEvent",
        "proxy: OtherClassesTest$Listener$$Generated.onEvent",
        "own generated: 1",
        "other generated: OtherClassesTest$$Generated.knownMethod",
        "property: java.lang.System.getProperty:tests.mode",
    };
    assertEquals(String.join("\n", expected), Jvm.sandboxed("libs=bridge").run(OtherClassesTest.class, "0").success());
  }

  private void assertReplays(String settings) throws IOException {
    Path policy = Files.writeString(directory.resolve("given.toml"), "version = 1\nlibs = ['bridge']\n" + settings);
    Path learned = directory.resolve("learned.toml");
    String first = Jvm.sandboxed("policy=" + policy, "learn=" + learned).run(OtherClassesTest.class, "0").success();
    assertFalse(first.contains("OtherClassesTest"), first);
    assertTrue(Files.readString(learned).contains(NESTED + "Victim.<natives>"));

    Jvm.Outcome second = Jvm.sandboxed("policy=" + learned).run(OtherClassesTest.class, "1");
    assertEquals(first + "\nother property: java.lang.System.getProperty:tests.secret", second.success());
    List<String> denials = second.err().lines().filter(line -> line.contains("may not")).toList();
    assertEquals(1, denials.size(), second::err);
  }

  @Test
  void aLearnedPolicyServesARunWithOtherNames() throws IOException {
    assertReplays("");
  }

  @Test
  void soDoesAStrictOne() throws IOException {
    assertReplays("[defaults]\nstrict = true");
    String learned = Files.readString(directory.resolve("learned.toml"));
    for (String grant : List.of("Client.<natives>", "Stranger.handed\"", "Named.knownField", "Expected.openField")) {
      assertTrue(learned.contains(NESTED + grant), grant);
    }
  }
}
