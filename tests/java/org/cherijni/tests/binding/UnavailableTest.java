package org.cherijni.tests.binding;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A method that should be sandboxed and cannot be says why. */
class UnavailableTest {
  @Sandbox(SandboxClass = "shapes") private static native int absent(String parameter);
  @Sandbox(SandboxClass = "../capability/shapes") private static native int escaping();
  @Sandbox(SandboxClass = "refusing") private static native int refusing();
  @Sandbox(SandboxClass = "misdeclared") private static native int misdeclared();

  @Test
  void missingFunctionCostsTheSandboxNothing() {
    int count = new Isolated().getAsInt();
    assertFault(Reason.UNAVAILABLE, "Java_org_cherijni_tests_binding_UnavailableTest_absent__Ljava_lang_String_2",
        () -> absent(""));
    assertEquals(count + 1, new Isolated().getAsInt());
  }

  @Test
  void nameIsNotAPath() {
    assertFault(Reason.UNAVAILABLE, "slash", UnavailableTest::escaping);
  }

  @Test
  void failingOnLoadFailsEveryCall() {
    assertFault(Reason.UNAVAILABLE, "JNI_OnLoad returned -1", UnavailableTest::refusing);
    assertFault(Reason.UNAVAILABLE, "JNI_OnLoad returned -1", UnavailableTest::refusing);
  }

  @Test
  @Tag("capability")
  void functionOfAnotherSignature() {
    assertFault(Reason.UNAVAILABLE, "wrongSignature", () -> Shapes.wrongSignature(1));
    assertFault(Reason.UNAVAILABLE, "JNI_OnLoad", UnavailableTest::misdeclared);
    assertFault(Reason.UNAVAILABLE, "JNI_OnLoad", UnavailableTest::misdeclared);
  }

  @Test
  @Tag("capability")
  void damagedFilesAreRefusedUntilMended(@TempDir Path directory) throws IOException {
    Files.copy(Environment.plainLibrary("shapes"), directory.resolve("libshapes.so"));
    List<String> lines = Jvm.plain()
                             .flags("-Xsandbox-jni", "-Djava.library.path=" + directory)
                             .run(Damage.class, directory.toString())
                             .success()
                             .lines()
                             .toList();
    List<String> causes = List.of("truncated", "version", "checksum", "not a .sandbox file");
    for (int index = 0; index < causes.size(); index++) {
      String line = lines.get(index);
      assertTrue(
          line.startsWith("UNAVAILABLE") && line.contains("shapes.sandbox") && line.contains(causes.get(index)), line);
    }
    assertEquals("7", lines.get(causes.size()));
  }

  @Test
  void classShippedInAJarNeedsNoPath(@TempDir Path directory) throws IOException {
    String file = Environment.isCapability() ? "shapes.sandbox" : "libshapes.so";
    Path jar = directory.resolve("shipped.jar");
    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
      out.putNextEntry(new JarEntry("META-INF/cheri-jni/" + file));
      Files.copy(Environment.KIND.classes().resolve(file), out);
    }
    Path scratch = Files.createDirectory(directory.resolve("scratch"));
    Jvm jvm = Jvm.plain().flags("-Xsandbox-jni", "-Djava.io.tmpdir=" + scratch);
    assertTrue(jvm.run(Echo.class).err().contains("or the class path's META-INF/cheri-jni/"));
    assertEquals("7 7", jvm.addToClassPath(jar.toString()).run(Echo.class).success());
    assertEquals(0, scratch.toFile().list().length);
  }

  static final class Echo {
    public static void main(String[] arguments) {
      System.out.print(Shapes.echo(7) + " ");
      Sandboxes.resetGlobalSandbox("shapes");
      System.out.println(Shapes.echo(7));
    }
  }

  static final class Damage {
    public static void main(String[] arguments) throws IOException {
      byte[] whole = Files.readAllBytes(Environment.KIND.classes().resolve("shapes.sandbox"));
      byte[] newer = whole.clone();
      newer[8] = 99;
      byte[] flipped = whole.clone();
      flipped[whole.length / 2] ^= 1;
      byte[] foreign = Files.readAllBytes(Environment.plainLibrary("shapes"));
      for (byte[] file : List.of(Arrays.copyOf(whole, whole.length - 1), newer, flipped, foreign, whole)) {
        Files.write(Path.of(arguments[0], "shapes.sandbox"), file);
        try {
          System.out.println(Shapes.echo(7));
        } catch (SandboxException refusal) {
          System.out.println(refusal.reason() + " " + refusal.getMessage());
        }
      }
    }
  }
}
