package org.cherijni.tests.libraries;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntSupplier;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A library that an unannotated class loads: as its own binary in a process, or rebuilt as a capability sandbox. */
class LibrariesTest {
  @TempDir private Path directory;

  private Jvm sandboxed() throws IOException {
    String rebuilt =
        Environment.isCapability() ? "sandbox_file = '" + Environment.KIND.classes() + "/unannotated.sandbox'\n" : "";
    Path policy = Files.writeString(
        directory.resolve("policy.toml"), "version = 1\n[sandbox.theirs]\nlibraries = ['libunannotated*']\n" + rebuilt);
    return Jvm.sandboxed("policy=" + policy).flags("--enable-native-access=ALL-UNNAMED");
  }

  @Test
  void isBoundRestartedAndNeverMapped() throws IOException {
    Jvm.Outcome outcome = sandboxed().run(Restart.class);
    assertEquals("recovered", outcome.success());
    assertTrue(outcome.err().matches("cheri-jni: sandbox \"theirs\" failed, and restarts .*\n"), outcome.err());
  }

  static final class Restart {
    public static void main(String[] arguments) throws IOException {
      assertEquals(111, Unannotated.named());
      assertEquals(112, Unannotated.registered());
      assertThrows(UnsatisfiedLinkError.class, Unannotated::absent);
      assertEquals("theirs", assertFault(Reason.ABORT, Unannotated::abort).sandbox());
      assertEquals(111, Unannotated.registered());
      Sandboxes.resetGlobalSandbox("theirs");
      assertEquals(111, Unannotated.named());
      assertFalse(Footprint.hasCodeOf("libunannotated", Path.of("/proc/self/maps")));
      System.out.println("recovered");
    }
  }

  @Test
  void eachLoaderHasItsOwnAndUnloadsIt() throws IOException {
    assertEquals("unloaded\nunloaded\ngone", sandboxed().run(Redeploy.class).success());
  }

  static final class Redeploy {
    public static void main(String[] arguments) throws ReflectiveOperationException {
      useTwice();
      Await.collectingUntil("both are unloaded", () -> Sandboxes.statistics("theirs").instances() == 0);
      System.out.println("gone");
    }

    private static void useTwice() throws ReflectiveOperationException {
      URL[] classes = {Redeploy.class.getProtectionDomain().getCodeSource().getLocation()};
      for (int copy = 0; copy < 2; copy++) {
        Class<?> type = new URLClassLoader(classes, null).loadClass("org.cherijni.tests.libraries.Unannotated");
        assertEquals(111 + 112, ((IntSupplier) type.getConstructor().newInstance()).getAsInt());
      }
    }
  }

  @Test
  @Tag("process")
  void fileThatIsNoLibraryIsALinkError() throws IOException {
    Path file = Files.writeString(directory.resolve("libunannotated.so"), "not a library");
    String message = sandboxed().run(Load.class, file.toString()).success();
    assertTrue(message.startsWith("sandbox \"theirs\": ") && message.contains(file.toString()), message);
  }

  @Test
  @Tag("process")
  void patternMatchesALinkToTheLibrary() throws IOException {
    Path file = Files.writeString(directory.resolve("libother-1.2.so"), "not a library");
    Path link = Files.createSymbolicLink(directory.resolve("libunannotated.so"), file);
    String message = sandboxed().run(Load.class, link.toString()).success();
    assertTrue(message.startsWith("sandbox \"theirs\": "), message);
  }

  @Test
  @Tag("process")
  void policyCanRefuseWhatIsNeitherSandboxedNorTrusted() throws IOException {
    Path policy = Files.writeString(directory.resolve("policy.toml"),
        "version = 1\nrefuse_unsandboxed = true\ntrusted_libs = ['libunannotated*']\n");
    assertEquals("223", Jvm.sandboxed("policy=" + policy).run(Trusted.class).success());
    Path other = Environment.plainLibrary("shapes").toRealPath();
    assertEquals(other + " is neither sandboxed nor in trusted_libs, so the policy refuses it",
        Jvm.sandboxed("policy=" + policy).run(Load.class, other.toString()).success());
  }

  static final class Trusted {
    public static void main(String[] arguments) {
      new java.util.zip.Deflater().end(); // The JDK's own libraries need no mention.
      System.out.println(new Unannotated().getAsInt());
    }
  }

  static final class Load {
    public static void main(String[] arguments) {
      System.out.println(assertThrows(UnsatisfiedLinkError.class, () -> System.load(arguments[0])).getMessage());
    }
  }

  @Test
  @Tag("process")
  void patternThatMatchesNothingIsReported() {
    Jvm.Outcome outcome = Jvm.sandboxed("libs=*nonesuch*").flags("-version").run("");
    outcome.success();
    assertTrue(outcome.err().contains("*nonesuch*"), outcome.err());
  }
}
