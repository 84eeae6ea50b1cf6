package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Libraries whose classes are spread over jars and class loaders. */
class LoaderTest {
  @TempDir private Path directory;

  /** Defines the tests' nested classes again, as if each came from a jar of its own. */
  static final class Scattering extends ClassLoader {
    Scattering() {
      super(null);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      try (InputStream file = ClassLoader.getSystemResourceAsStream(name.replace('.', '/') + ".class")) {
        if (file == null || !name.contains("Test$")) {
          throw new ClassNotFoundException(name);
        }
        byte[] bytes = file.readAllBytes();
        URL jar = Path.of(name + ".jar").toUri().toURL();
        return defineClass(
            name, bytes, 0, bytes.length, new ProtectionDomain(new CodeSource(jar, (Certificate[]) null), null));
      } catch (IOException e) {
        throw new ClassNotFoundException(name, e);
      }
    }

    @SuppressWarnings("unchecked")
    <T> T make(Class<? extends T> type) throws ReflectiveOperationException {
      return (T) loadClass(type.getName()).getConstructor().newInstance();
    }
  }

  /** Loads the library. */
  public static final class Helper implements Consumer<String> {
    @Override
    public void accept(String path) {
      System.load(path);
    }
  }

  /** Served by a Java_ symbol. */
  public static final class Exported implements IntSupplier {
    @Override public native int getAsInt();
  }

  /** Served by RegisterNatives. */
  public static final class Registered implements IntSupplier {
    @Override public native int getAsInt();
  }

  /** Says whether JNI_OnLoad found this very class. */
  public static final class Twin implements IntSupplier {
    static int field;

    @Override @Sandbox(SandboxClass = "elsewhere") public native int getAsInt();
  }

  public static void main(String[] arguments) throws ReflectiveOperationException {
    Scattering loader = new Scattering();
    try {
      loader.<Consumer<String>>make(Helper.class).accept(Environment.plainLibrary("elsewhere").toString());
      System.out.print(loader.<IntSupplier>make(Registered.class).getAsInt() + " ");
      System.out.print(loader.<IntSupplier>make(Exported.class).getAsInt());
    } catch (SandboxException e) {
      System.out.print(e.reason());
    }
  }

  private String loadUnder(String settings) throws IOException {
    String rebuilt =
        Environment.isCapability() ? "sandbox_file = '" + Environment.KIND.classes() + "/elsewhere.sandbox'\n" : "";
    Path policy = Files.writeString(directory.resolve("policy.toml"),
        "version = 1\n[sandbox.theirs]\nlibraries = ['libelsewhere*']\n" + rebuilt + settings);
    return Jvm.sandboxed("policy=" + policy).run(LoaderTest.class).success();
  }

  @Test
  void nativesOfAnotherJarAreBoundUnlessThePolicyIsStrict() throws IOException {
    assertEquals("2 1", loadUnder(""));
    assertEquals("ACCESS_DENIED", loadUnder("strict = true"));
    assertEquals("2 ACCESS_DENIED", loadUnder("strict = true\njava_classes = ['" + Registered.class.getName() + "']"));
  }

  @Test
  void anotherJarsClassMustBeNamedAndOfTheSameLoader() throws ReflectiveOperationException {
    assertRefused(Reason.ACCESS_DENIED, "to bind", s -> s.call("UnregisterNatives", Test.class));
    Script.of(s -> s.call("UnregisterNatives", org.junit.jupiter.api.Assertions.class)).run();
    URL[] path = {Fixture.class.getProtectionDomain().getCodeSource().getLocation()};
    Class<?> namesake = new java.net.URLClassLoader(path, null).loadClass(Fixture.class.getName());
    assertRefused(Reason.ACCESS_DENIED, "to bind", s -> s.call("UnregisterNatives", namesake));
  }

  @Test
  void aRestartLooksInTheCallersLoader() throws ReflectiveOperationException {
    IntSupplier older = new Scattering().make(Twin.class);
    IntSupplier newer = new Scattering().make(Twin.class);
    assertEquals(List.of(1, 0), List.of(older.getAsInt(), newer.getAsInt()));
    for (IntSupplier caller : List.of(older, newer)) {
      Sandboxes.resetGlobalSandbox("elsewhere");
      assertEquals(1, caller.getAsInt());
    }
  }

  private static long fieldOfDoomedClass() throws ClassNotFoundException {
    Class<?> doomed = new Scattering().loadClass(Twin.class.getName());
    return Script.of(s -> s.staticField(doomed, "field", "I")).run();
  }

  @Test
  void anUnloadedClassIsForgotten() throws ClassNotFoundException {
    long id = fieldOfDoomedClass();
    Script use = Script.of(s -> s.call("GetStaticIntField", Fixture.class, id));
    Await.collectingUntil("the ID has ended",
        () -> assertThrows(SandboxException.class, use::run).getMessage().contains("is not a field ID"));
  }
}
