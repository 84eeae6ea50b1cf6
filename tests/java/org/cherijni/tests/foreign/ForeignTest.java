package org.cherijni.tests.foreign;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Environment.Kind;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * The tests are compiled for JDK 17, which lacks this API. So each package below this one is compiled here, into a
 * class folder of its own. The tag only makes this run once: it covers every kind of sandbox itself.
 */
@Tag("capability")
@EnabledForJreRange(min = JRE.JAVA_22)
class ForeignTest {
  private static final String PACKAGE = "org.cherijni.tests.foreign.";
  private static final String SCENARIOS = PACKAGE + "binding.Scenarios";

  @TempDir static Path scratch;
  private static String classPath;

  @BeforeAll
  static void compile() throws IOException {
    Path sources = Environment.SOURCE.resolve("tests/java/" + PACKAGE.replace('.', '/'));
    Path all = scratch.resolve("all");
    List<String> command = new ArrayList<>(List.of("-proc:none", "-nowarn", "-d", all.toString()));
    try (Stream<Path> files = Files.walk(sources)) {
      for (Path file : files.filter(each -> each.toString().endsWith(".java.txt")).toList()) {
        command.add(Files.copy(file, scratch.resolve(file.getFileName().toString().replace(".txt", ""))).toString());
      }
    }
    assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, command.toArray(new String[0])));
    List<String> folders = new ArrayList<>();
    for (String part : List.of("application", "binding", "sqlite")) {
      String inside = (PACKAGE + part).replace('.', '/');
      Files.createDirectories(scratch.resolve(part).resolve(inside).getParent());
      Files.move(all.resolve(inside), scratch.resolve(part).resolve(inside));
      folders.add(scratch.resolve(part).toString());
    }
    classPath = String.join(File.pathSeparator, folders);
  }

  private static Path library(Kind kind, String name) {
    return kind == Kind.CAPABILITY ? kind.classes().resolve(name + ".sandbox") : Environment.plainLibrary(name);
  }

  private static Jvm.Outcome run(Jvm jvm, String main, String... arguments) {
    Jvm.Outcome outcome = jvm.addToClassPath(classPath)
                              .flags("--enable-native-access=ALL-UNNAMED", "-XX:+UseSerialGC")
                              .run(main, arguments);
    assertEquals("done", outcome.success());
    return outcome;
  }

  private static Jvm sandboxed(Kind kind, String options) {
    return Jvm.withoutFlag().flags(
        "-Xsandbox-jni:" + options + (kind == Kind.TRANSLATED ? ",isolation=translated" : ""));
  }

  @Test
  void theExpectedResultsAreThoseOfAPlainJvm() {
    run(Jvm.plain().flags(
            "-Dfunctions=" + library(Kind.PROCESS, "functions"), "-Dboth=" + library(Kind.PROCESS, "both_ways")),
        SCENARIOS, "correctPrograms");
  }

  @ParameterizedTest
  @EnumSource(Kind.class)
  void programsWorkAndMistakesAreCaught(Kind kind) throws IOException {
    Path folder = Files.createDirectories(scratch.resolve(kind.name()));
    Path functions = library(kind, "functions");
    Path other = folder.resolve(functions.getFileName().toString().replace("functions", "other"));
    Files.copy(functions, other);
    Path policy = Files.writeString(folder.resolve("policy.toml"), String.format("""
        version = 1
        [sandbox.other]
        libraries = ["%s"]
        [sandbox.both_ways]
        libraries = ["%s"]
        """, other.getFileName(), library(kind, "both_ways").getFileName()));
    Jvm jvm = sandboxed(kind, "policy=" + policy + (kind == Kind.CAPABILITY ? "" : ",libs=functions"))
                  .flags("-Dfunctions=" + functions, "-Dother=" + other, "-Dboth=" + library(kind, "both_ways"));
    String log = run(jvm, SCENARIOS, "correctPrograms", "mistakes").err();
    assertTrue(log.contains("to a function that is not sandboxed") && log.contains("So its segment is empty"), log);
    assertTrue(log.contains("which gets NULL instead") && log.contains("to the end of a segment before"), log);
  }

  @Test
  void aSandboxFileNeedsNoOption() {
    run(sandboxed(Kind.CAPABILITY, "path=" + Kind.CAPABILITY.classes()).flags("-Dfunctions=functions.sandbox"),
        SCENARIOS, "pointers", "wildPointers", "exactBounds");
  }

  @Test
  void segmentsCompareRightIfTheVerifierLoadsTheirClassEarly() {
    run(sandboxed(Kind.CAPABILITY, "path=" + Kind.CAPABILITY.classes())
            .flags("-Xverify:all", "-Dfunctions=functions.sandbox"),
        SCENARIOS, "equality");
  }

  @Test
  void refuseUnsandboxedCoversLibrariesAndTheCLibrary() throws IOException {
    String refusing = "version = 1\nrefuse_unsandboxed = true\n";
    Path policy = Files.writeString(scratch.resolve("refusing.toml"), refusing);
    String library = library(Kind.PROCESS, "functions").toString();
    String log =
        run(sandboxed(Kind.PROCESS, "policy=" + policy), PACKAGE + "application.Refusals", library, "refused").err();
    assertTrue(log.contains("trusted_libs = [\"libc.so.6\"]") && log.contains("libfunctions.so outside"), log);

    Files.writeString(policy, refusing + "trusted_libs = [\"libc.so.6\", \"libfunctions.so\"]\n");
    run(sandboxed(Kind.PROCESS, "policy=" + policy), PACKAGE + "application.Refusals", library, "trusted");
  }

  /** `make conformance` builds SQLite as a sandbox class, which takes minutes, and names it in this variable. */
  @ParameterizedTest
  @EnumSource(Kind.class)
  void sqliteWorksThroughGeneratedBindings(Kind kind) {
    String library = kind == Kind.CAPABILITY ? System.getenv("SQLITE_SANDBOX") : "libsqlite3.so.0";
    assumeTrue(library != null);
    run(sandboxed(kind, "libs=*sqlite3*").flags("-Dsqlite=" + library), PACKAGE + "application.Database");
  }
}
