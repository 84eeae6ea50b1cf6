package org.cherijni.tests.launcher;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.cherijni.Sandboxes;
import org.cherijni.examples.Sum;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Jvm.Outcome;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("capability")
class LauncherTest {
  private static final String EXAMPLES = "path=" + Environment.BUILD.resolve("examples/capability");
  private static final String AGENT = "-agentpath:" + Environment.BUILD.resolve("lib/cheri-jni/libcheri-jni.so");

  static final class Probe {
    public static void main(String[] arguments) {
      String sum = Sandboxes.isEnabled() ? "" + new Sum().sumArray(new int[] {40, 2}, 2) : "off";
      System.out.println(sum + " " + Runtime.version().feature() + " " + List.of(arguments));
    }
  }

  private static String probed(String sum, String... arguments) {
    return sum + " " + Environment.JDK + " " + List.of(arguments);
  }

  @Test
  void runsSilentlyAndLeavesTheApplicationsArgumentsAlone() {
    Outcome outcome = Jvm.sandboxed(EXAMPLES).run(Probe.class, "-Xsandbox-jni:nonsense", "a b");
    assertEquals(probed("42", "-Xsandbox-jni:nonsense", "a b"), outcome.success());
    assertEquals("", outcome.err());
  }

  @Test
  void withoutTheFlagItIsPlainJava() {
    assertEquals(probed("off"), Jvm.withoutFlag().run(Probe.class).success());
  }

  @Test
  void flagsAddUpWhereverTheyAre(@TempDir Path directory) throws IOException {
    Path file = Files.writeString(directory.resolve("options"), "-Xss2m");
    Jvm repeated = Jvm.sandboxed().flags("-cp", "unused", "@" + file, "-Xsandbox-jni", "-Xsandbox-jni:" + EXAMPLES);
    assertEquals(probed("42"), repeated.run(Probe.class).success());
    Jvm both = Jvm.sandboxed("timeout=1m").environment("JAVA_TOOL_OPTIONS", AGENT + "=" + EXAMPLES);
    assertEquals(probed("42"), both.run(Probe.class).success());
  }

  @Test
  void takesTheNextJavaOnThePath() {
    String path = Environment.BUILD.resolve("bin") + ":" + System.getProperty("java.home") + "/bin";
    Jvm jvm = Jvm.sandboxed(EXAMPLES).environment("JAVA_HOME", "").environment("PATH", path);
    assertEquals(probed("42"), jvm.run(Probe.class).success());
  }

  @Test
  void problemsGoToStandardErrorWithTheirCause() {
    assertStops("colour", Jvm.sandboxed("colour=red"));
    assertStops("JAVA_HOME is /nonexistent", Jvm.sandboxed().environment("JAVA_HOME", "/nonexistent"));
    assertStops(
        "no other java", Jvm.sandboxed().environment("JAVA_HOME", "").environment("PATH", Environment.BUILD + "/bin"));
  }

  private static void assertStops(String cause, Jvm jvm) {
    Outcome outcome = jvm.run(Probe.class);
    assertEquals(1, outcome.status());
    assertEquals("", outcome.out());
    assertTrue(outcome.err().startsWith("cheri-jni: ") && outcome.err().contains(cause), outcome.err());
  }
}
