package org.cherijni.tests.process;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs programs of tests/libraries on unchanged jars from Maven Central. `make libraries` runs all the workloads. */
@Tag("process")
class RealLibrariesTest {
  private static final String SQLITE = "org.xerial:sqlite-jdbc:3.54.1.0";

  @TempDir Path scratch;

  @ParameterizedTest(name = "{0}")
  @CsvSource({
      "ZstdWorkload, libzstd-jni, com.github.luben:zstd-jni:1.5.7-6",
      "SnappyWorkload, libsnappyjava, org.xerial.snappy:snappy-java:1.1.10.12",
      "Lz4Workload, liblz4-java, at.yawk.lz4:lz4-java:1.14.1",
      "SqliteWorkload, libsqlitejdbc, " + SQLITE,
      "SqliteSerializeWorkload, libsqlitejdbc, org.xerial:sqlite-jdbc:3.53.4.0",
  })
  void
  aWorkloadPrintsWhatItPrintsOnPlainJni(String name, String library, String coordinates) throws IOException {
    String program = "workloads." + name;
    String classPath = compile(program, coordinates);
    Path plainData = Files.createDirectory(scratch.resolve("plain"));
    String expected =
        prepare(Jvm.plain(), classPath).run("workloads.Workloads", program, plainData.toString()).success();
    assertTrue(Footprint.hasCodeOf(library, plainData.resolve("maps")));

    Jvm.Outcome outcome = sandboxed(library, classPath).run("workloads.Workloads", program, data().toString());
    assertEquals(expected, outcome.success());
    assertFalse(Footprint.hasCodeOf(library, data().resolve("maps")));
    assertFalse(outcome.err().contains("cheri-jni:"), outcome.err());
  }

  /** The first line of output has {@code failure}. Races may also end well, and have none. */
  @ParameterizedTest(name = "{0}")
  @CsvSource({
      "ZstdDoubleClose, libzstd, com.github.luben:zstd-jni:1.1.0, SandboxException",
      "ZstdNullDictionary, libzstd, com.github.luben:zstd-jni:1.5.7-2, SandboxException",
      "SnappyOutputTooSmall, libsnappyjava, org.xerial.snappy:snappy-java:1.1.7, of byte[1024]",
      "SqliteHandlerAfterClose, libsqlitejdbc, org.xerial:sqlite-jdbc:3.25.2, null pointer",
      "RocksCloseRacesScan, librocksdbjni, org.rocksdb:rocksdbjni:6.0.1, ''",
      "DuckConnectionSharedByThreads, libduckdb_java, org.duckdb:duckdb_jdbc:0.7.1, ''",
  })
  void
  aCrashIsSurvived(String name, String library, String coordinates, String failure) throws IOException {
    assertRecovers(name, library, coordinates, failure);
  }

  @Test
  void aStackOverflowIsSurvived() throws IOException {
    Path policy = Files.writeString(scratch.resolve("policy.toml"), "version = 1\n[defaults]\nstack = \"1M\"\n");
    assertRecovers("SqliteMedianStackOverflow", "libsqlitejdbc", "org.xerial:sqlite-jdbc:3.27.2.1", "stack overflow",
        "policy=" + policy);
  }

  @Test
  void aHangIsSurvivedWithATimeout() throws IOException {
    assertRecovers("SqliteCloseRacesQuery", "libsqlitejdbc", "org.xerial:sqlite-jdbc:3.36.0.3", "", "timeout=3s");
  }

  @Test
  @Tag("child-process")
  void sqliteKeepsWhatWasCommittedThroughAHundredKills() throws IOException {
    Jvm jvm = sandboxed("libsqlitejdbc", compile("workloads.KilledSqlite", SQLITE));
    assertEquals("100 kills, integrity [[ok]]", jvm.run("workloads.KilledSqlite", data().toString()).success());
  }

  private void assertRecovers(String name, String library, String coordinates, String failure, String... options)
      throws IOException {
    String program = "mistakes." + name;
    Jvm.Outcome outcome = sandboxed(library, compile(program, coordinates), options).run(program, data().toString());
    List<String> lines = outcome.success().lines().toList();
    assertTrue(lines.get(0).contains(failure), outcome::toString);
    assertEquals("recovered", lines.get(lines.size() - 1));
  }

  private Path data() throws IOException {
    return Files.createDirectories(scratch.resolve("data"));
  }

  private Jvm sandboxed(String library, String classPath, String... options) throws IOException {
    List<String> all = new ArrayList<>(List.of("libs=*" + library + "*", "write=" + data()));
    all.addAll(List.of(options));
    return prepare(Jvm.sandboxed(all.toArray(String[] ::new)), classPath);
  }

  private Jvm prepare(Jvm jvm, String classPath) {
    return jvm.addToClassPath(classPath).flags("-Djava.io.tmpdir=" + scratch, "--enable-native-access=ALL-UNNAMED");
  }

  /** Gives the class path to run it with. */
  private String compile(String program, String coordinates) throws IOException {
    Path fetch = Environment.SOURCE.resolve("scripts/maven-class-path");
    String jars = Jvm.finish(new ProcessBuilder(fetch.toString(), coordinates)).success();
    Path sources = Environment.SOURCE.resolve("tests/libraries");
    Path classes = Files.createDirectory(scratch.resolve("classes"));
    int status =
        ToolProvider.getSystemJavaCompiler().run(null, null, null, "-nowarn", "-proc:none", "-cp", jars, "-sourcepath",
            sources.toString(), "-d", classes.toString(), sources + "/" + program.replace('.', '/') + ".java");
    assertEquals(0, status);
    return classes + File.pathSeparator + jars;
  }
}
