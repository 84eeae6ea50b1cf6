package org.cherijni.tests.groups;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.groups.one.First;
import org.cherijni.tests.groups.three.PlugIn;
import org.cherijni.tests.groups.three.Third;
import org.cherijni.tests.groups.two.Second;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Libraries of several files. */
@Tag("process")
class GroupsTest {
  private static final String IN_ORDER = "first initIDs second ";

  @TempDir private Path directory;

  private Jvm sandboxed(String libs, String tables) throws IOException {
    Path policy = Files.writeString(directory.resolve("policy.toml"), "version = 1\n" + tables);
    return Jvm.sandboxed("libs=" + libs, "policy=" + policy)
        .flags("--enable-native-access=ALL-UNNAMED", "-Djava.io.tmpdir=" + directory);
  }

  private static boolean isInJvm(String library) throws IOException {
    return Footprint.hasCodeOf(library, Path.of("/proc/self/maps"));
  }

  @Test
  void relatedLibrariesShareASandboxAndOthersDoNot() throws IOException {
    Jvm.Outcome outcome = sandboxed("*", "[sandbox.group_first]\nmemory = '1G'").run(Related.class);
    assertEquals("done", outcome.success());
    assertFalse(outcome.err().contains("may not") || outcome.err().contains("seem to"), outcome.err());
  }

  static final class Related {
    public static void main(String[] arguments) throws IOException {
      assertEquals("first initIDs ", First.diary());
      assertEquals(0, Sandboxes.statistics("group_diary").instances(), "It has moved to the other's sandbox.");
      assertThrows(UnsatisfiedLinkError.class, () -> Unpacker.load("group_refusing"));
      Unpacker.load("group_second", "group_inner");
      assertEquals(IN_ORDER, Second.diary());

      Unpacker.load("group_maker");
      Unpacker.load("group_taker");
      long pointer = Third.make();
      assertEquals("made", Third.take(pointer));

      assertEquals("group_first", assertFault(Reason.ABORT, First::abort).sandbox());
      assertEquals(IN_ORDER, Second.diary());
      assertEquals(IN_ORDER, First.diary());
      assertEquals("made", Third.take(pointer));
      assertEquals(1, Sandboxes.statistics("group_second").faults());

      Path unpacked = Files.createTempDirectory("other").resolve("123.tmp");
      assertFalse(Third.canOpen("absent"));
      assertFalse(Third.canOpen(unpacked.resolveSibling("libabsent.so").toString()));
      assertTrue(Third.canOpen(Files.copy(Environment.plainLibrary("group_diary"), unpacked).toString()));
      Files.delete(unpacked);
      Sandboxes.resetGlobalSandbox("group_taker");
      assertTrue(Third.canOpen(unpacked.toString()));
      assertTrue(Third.canOpen("libresolv.so.2"));
      assertFalse(isInJvm("libgroup_"));
      System.out.println("done");
    }
  }

  @Test
  void aTableOrStrictKeepsLibrariesApartAndSaysSo() throws IOException {
    for (String tables : List.of("[sandbox.group_second]\nmemory = '1G'", "[sandbox.group_first]\nstrict = true")) {
      Jvm.Outcome outcome = sandboxed("*", tables).run(Both.class);
      assertEquals("second", outcome.success(), tables);
      assertTrue(outcome.err().contains("libgroup_second.so in sandbox \"group_second\" and "), outcome.err());
    }
  }

  @Test
  void aLibraryCannotClaimItsWayIntoAStrictSandbox() throws IOException {
    assertEquals("0", sandboxed("*", "").run(Claim.class).success());
    assertEquals("1", sandboxed("*", "[sandbox.group_maker]\nstrict = true").run(Claim.class).success());
  }

  static final class Claim {
    public static void main(String[] arguments) {
      Unpacker.load("group_claimer");
      Unpacker.load("group_maker");
      System.out.println(Sandboxes.statistics("group_claimer").instances());
    }
  }

  @Test
  void aPlugInFromAnotherJarJoinsItsPackageUnlessStrict() throws IOException {
    assertEquals("plugged", sandboxed("*", "").run(TwoJars.class).success());
    String strict = "[sandbox.group_taker]\nstrict = true\nisolation = 'process'\n"
        + "java_members = ['" + Third.class.getName() + ".<natives>']";
    String err = sandboxed("*", strict).run(TwoJars.class).err();
    assertTrue(err.contains("It is another sandbox's. If their libraries work together, list both"), err);
  }

  static final class TwoJars {
    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
      URL rest = TwoJars.class.getProtectionDomain().getCodeSource().getLocation();
      try (
          URLClassLoader loader = new URLClassLoader(new URL[] {jarOf(Third.class), jarOf(PlugIn.class), rest}, null)) {
        load(loader, "group_taker");
        load(loader, "group_plug_in");
        Object name = loader.loadClass(PlugIn.class.getName()).getMethod("name").invoke(null);
        System.out.println(loader.loadClass(Third.class.getName()).getMethod("take", long.class).invoke(null, name));
      }
    }

    private static URL jarOf(Class<?> type) throws IOException {
      Path jar = Files.createTempFile("class", ".jar");
      try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
        out.putNextEntry(new JarEntry(fileOf(type.getName())));
        out.write(bytesOf(type.getName()));
      }
      return jar.toUri().toURL();
    }

    static void load(ClassLoader loader, String library) throws ReflectiveOperationException {
      var load = loader.loadClass(Unpacker.class.getName()).getMethod("load", String[].class);
      load.invoke(null, (Object) new String[] {library});
    }

    static String fileOf(String className) {
      return className.replace('.', '/') + ".class";
    }

    static byte[] bytesOf(String className) {
      try (InputStream in = ClassLoader.getSystemResourceAsStream(fileOf(className))) {
        return in.readAllBytes();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  @Test
  void aLoaderThatDefinesAClassEachTimeIsNotAskedEarly() throws IOException {
    assertEquals("false", sandboxed("*", "").run(Forgetful.class).success());
  }

  static final class Forgetful extends ClassLoader {
    public static void main(String[] arguments) throws ReflectiveOperationException {
      ClassLoader loader = new Forgetful();
      TwoJars.load(loader, "group_maker");
      Class<?> natives = loader.loadClass(Third.class.getName());
      System.out.println(natives.getMethod("canOpen", String.class).invoke(null, "absent"));
    }

    @Override
    public Class<?> loadClass(String name) throws ClassNotFoundException {
      if (!name.equals(Unpacker.class.getName()) && !name.equals(Third.class.getName())) {
        return super.loadClass(name);
      }
      byte[] bytes = TwoJars.bytesOf(name);
      return defineClass(name, bytes, 0, bytes.length);
    }
  }

  @Test
  void oneTableKeepsThemTogetherEvenIfStrict() throws IOException {
    String table = "[sandbox.both]\nlibraries = ['libgroup_*']\nstrict = true";
    assertEquals(IN_ORDER.strip(), sandboxed("*", table).run(Both.class).success());
  }

  static final class Both {
    public static void main(String[] arguments) {
      First.diary();
      Unpacker.load("group_second", "group_inner");
      System.out.println(Second.diary());
    }
  }

  @Test
  void aDependencyThatNoPatternMatchesStaysOutOfTheJvm() throws IOException {
    Path jar = directory.resolve("natives.jar");
    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
      for (String name : List.of("group_diary", "group_first")) {
        out.putNextEntry(new JarEntry("linux/lib" + name + ".so"));
        Files.copy(Environment.plainLibrary(name), out);
      }
    }
    Jvm.Outcome unpacked = sandboxed("*first*", "").addToClassPath(jar.toString()).run(Unmatched.class);
    assertEquals(new Jvm.Outcome(0, "first initIDs false\n", ""), unpacked);
    Jvm.Outcome installed = sandboxed("*first*", "").run(Installed.class);
    assertEquals(new Jvm.Outcome(0, "false\ntrue\n", ""), installed);
  }

  @Test
  void oneThatIsInTheJvmAlreadyIsCopiedAndLogged() throws IOException {
    Jvm.Outcome outcome = sandboxed("*first*", "").run(Copied.class);
    assertEquals("true", outcome.success());
    assertTrue(
        outcome.err().contains("gets a second copy. To have only one, add libs=libgroup_diary.so."), outcome.err());
  }

  @Test
  void oneThatIsHeldBackBringsNoMatchedLibraryIntoTheJvm() throws IOException {
    String installed = Environment.plainLibrary("group_diary").getParent().toString();
    Jvm jvm = sandboxed("*group_top*,libs=*group_diary*", "").environment("LD_LIBRARY_PATH", installed);
    assertEquals("false", jvm.run(Chain.class).success());
  }

  static final class Chain {
    public static void main(String[] arguments) throws IOException {
      System.load(Environment.plainLibrary("group_middle").toString());
      Path unmatched = Environment.plainLibrary("group_outer");
      for (int attempt = 0; attempt < 2; attempt++) {
        String message = assertThrows(UnsatisfiedLinkError.class, () -> System.load(unmatched.toString())).getMessage();
        assertTrue(message.contains("would bring libgroup_diary.so into the JVM"), message);
      }
      System.load(Environment.plainLibrary("group_top").toString());
      System.out.println(isInJvm("libgroup_"));
    }
  }

  static final class Unmatched {
    public static void main(String[] arguments) throws IOException {
      System.out.println(First.diary() + isInJvm("libgroup_"));
    }
  }

  static final class Installed {
    public static void main(String[] arguments) throws IOException {
      System.load(Environment.plainLibrary("group_diary").toString());
      System.load(Environment.plainLibrary("group_first").toString());
      System.out.println(isInJvm("libgroup_"));
      Unpacker.load("group_inner"); // This one is not sandboxed, and needs it too.
      System.out.println(isInJvm("libgroup_diary"));
    }
  }

  static final class Copied {
    public static void main(String[] arguments) throws IOException {
      Path alone = Files.createTempDirectory("alone").resolve("libgroup_diary.so");
      System.load(Files.copy(Environment.plainLibrary("group_diary"), alone).toString());
      Unpacker.load("group_first");
      System.out.println(isInJvm("libgroup_diary"));
    }
  }

  @Test
  void eachClassLoaderHasItsOwnGroupAndUnloadsAllOfIt() throws IOException {
    List<String> lines = sandboxed("*", "").run(Redeploy.class).success().lines().toList();
    assertEquals(List.of(IN_ORDER, IN_ORDER), lines.subList(0, 2));
    assertEquals(List.of("second unloaded", "first unloaded", "second unloaded", "first unloaded"),
        lines.subList(2, lines.size()));
  }

  static final class Redeploy {
    public static void main(String[] arguments) throws ReflectiveOperationException {
      runTwice();
      Await.collectingUntil("both are unloaded", () -> Sandboxes.statistics("group_first").instances() == 0);
    }

    private static void runTwice() throws ReflectiveOperationException {
      URL[] classes = {Redeploy.class.getProtectionDomain().getCodeSource().getLocation()};
      List<ClassLoader> loaders = new ArrayList<>();
      for (int copy = 0; copy < 2; copy++) {
        loaders.add(new URLClassLoader(classes, null));
        var main = loaders.get(copy).loadClass(Both.class.getName()).getMethod("main", String[].class);
        main.setAccessible(true);
        main.invoke(null, (Object) null);
      }
    }
  }

  @Test
  void imitatingAKnownLibraryDoesNotEarnItsTable() throws IOException {
    assertEquals("group_imitator", sandboxed("*", "[sandbox.jna]\nwrite = 'data'").run(Imitation.class).success());
  }

  @Test
  void norDoesASimilarNameUnderStrict() throws IOException {
    assertEquals("jna", sandboxed("*", "[sandbox.jna]\nwrite = 'data'").run(Namesake.class).success());
    assertEquals("jna_extra", sandboxed("*", "[sandbox.jna]\nstrict = true").run(Namesake.class).success());
  }

  static final class Namesake {
    public static void main(String[] arguments) throws IOException {
      Path file = Files.createTempDirectory("namesake").resolve("libjna_extra.so");
      System.load(Files.copy(Environment.plainLibrary("group_imitator"), file).toString());
      System.out.println(assertFault(Reason.ABORT, Imitation::abort).sandbox());
    }
  }

  static final class Imitation {
    private static native void abort();

    public static void main(String[] arguments) {
      Unpacker.load("group_imitator");
      System.out.println(assertFault(Reason.ABORT, Imitation::abort).sandbox());
    }
  }
}
