package org.cherijni.tests.half;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs library/Scenarios.java. Each package below this one becomes a jar, in a class loader of the child's. */
@Tag("process")
class JavaHalfTest {
  private static final String PACKAGE = "org/cherijni/tests/half/";
  private static final String SCENARIOS = "org.cherijni.tests.half.library.Scenarios";
  private static final List<String> PARTS = List.of("library", "second", "helper", "client", "sibling");
  private static final String UNCHECKED = "org.cherijni.tests.half.helper uses raw memory, and is not in the Java half";

  @TempDir static Path jars;

  /** Takes the folder of jars, a main class, and its arguments. */
  static final class Launcher {
    public static void main(String[] arguments) throws Exception {
      List<URL> urls = new ArrayList<>();
      for (String part : PARTS) {
        urls.add(Path.of(arguments[0], part + ".jar").toUri().toURL());
      }
      ClassLoader loader = new URLClassLoader(urls.toArray(new URL[0]), ClassLoader.getPlatformClassLoader());
      String[] rest = List.of(arguments).subList(2, arguments.length).toArray(new String[0]);
      loader.loadClass(arguments[1]).getMethod("main", String[].class).invoke(null, (Object) rest);
    }
  }

  @BeforeAll
  static void makeJars() throws IOException {
    Path extra = Files.createDirectories(jars.resolve("extra").resolve(PACKAGE + "library"));
    if (Environment.JDK >= 22) {
      Path source = Files.copy(Environment.SOURCE.resolve("tests/java/" + PACKAGE + "library/Segments.java.txt"),
          jars.resolve("Segments.java"));
      assertEquals(0,
          ToolProvider.getSystemJavaCompiler().run(
              null, null, null, "-proc:none", "-nowarn", "-d", jars.resolve("extra").toString(), source.toString()));
    }
    for (String part : PARTS) {
      try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(jars.resolve(part + ".jar")))) {
        addClasses(jar, Environment.BUILD.resolve("tests/classes").resolve(PACKAGE + part), part);
        if (part.equals("library")) {
          addClasses(jar, extra, part);
        }
      }
    }
  }

  private static void addClasses(JarOutputStream jar, Path folder, String part) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.toList()) {
        jar.putNextEntry(new JarEntry(PACKAGE + part + "/" + file.getFileName()));
        Files.copy(file, jar);
      }
    }
  }

  // The young generation is large enough that no object moves.
  private static Jvm.Outcome run(String options, String main, String... scenarios) {
    Jvm.Outcome outcome =
        Jvm.sandboxed(options)
            .flags("-Djava.library.path=" + Environment.Kind.PROCESS.classes(), "--enable-native-access=ALL-UNNAMED")
            .flags("-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-Xmn400m", "-Xmx512m")
            .flags("--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED")
            .flags("--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED")
            .run(Launcher.class,
                Stream.concat(Stream.of(jars.toString(), main), Stream.of(scenarios)).toArray(String[] ::new));
    outcome.success();
    return outcome;
  }

  @Test
  void addressesAreSharedAndChecked() {
    String log = run("libs=*", SCENARIOS, "beforeLoad", "honestAddresses", "loans", "generatedClasses",
        "helperIsLeftAlone", "wildAddresses", "wildSizes", "wildIndices", "slicesOfViews", "registeredNatives",
        "restart", "addedMethods", "siblingJar")
                     .err();
    assertTrue(log.contains("is through a null pointer"), log);
    assertTrue(log.contains(UNCHECKED), log);
  }

  @Test
  void anAddressTakenBeforeLoadingGivesNoMoreThanItsBuffer() {
    run("libs=pointers", SCENARIOS, "earlyAddresses");
  }

  @Test
  void segmentsAreSharedAndChecked() {
    assumeTrue(Environment.JDK >= 22);
    run("libs=pointers", "org.cherijni.tests.half.library.Segments");
  }

  @Test
  void theHalfOfAnUnsandboxedLibraryIsNotChecked() {
    run("libs=neighbour", SCENARIOS, "unconfined");
  }

  @Test
  void learningFindsTheRestOfAHalf() throws IOException {
    Path policy = jars.resolve("learned.toml");
    run("libs=pointers,learn=" + policy, SCENARIOS, "throughHelper");
    String learned = Files.readString(policy);
    assertTrue(learned.contains("java_half") && learned.contains("\"org.cherijni.tests.half.helper\""), learned);
    String log = run("policy=" + policy, SCENARIOS, "throughHelper").err();
    assertFalse(log.contains(UNCHECKED), log);
  }
}
