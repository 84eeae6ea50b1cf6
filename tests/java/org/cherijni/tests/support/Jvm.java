package org.cherijni.tests.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Starts a child JVM as a user would: through our launcher, on this test's JDK, with the tests' class path. */
public final class Jvm {
  /** How a child ended. */
  public record Outcome(int status, String out, String err) {
    /** Asserts that the child succeeded, and gives its standard output without the last line end. */
    public String success() {
      assertEquals(0, status, this::toString);
      return out.stripTrailing();
    }
  }

  private final ProcessBuilder builder = new ProcessBuilder();
  private final List<String> flags = new ArrayList<>();
  private String classPath = System.getProperty("java.class.path");

  private Jvm() {
    builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    flags("-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash");
    for (String property : List.of("tests.build", "tests.source", "tests.kind")) {
      flags("-D" + property + "=" + System.getProperty(property));
    }
  }

  /** Plain JNI: no agent, and {@code @Sandbox} methods run unconfined. */
  public static Jvm plain() {
    return new Jvm().flags("-Dorg.cherijni.unconfined=true");
  }

  /** As a user who has forgotten the flag, or gives it some other way. */
  public static Jvm withoutFlag() {
    return new Jvm();
  }

  /** With -Xsandbox-jni, path= for this test's kind of sandbox, and more options such as "timeout=1s". */
  public static Jvm sandboxed(String... options) {
    List<String> all = new ArrayList<>(List.of("path=" + Environment.KIND.classes()));
    if (Environment.KIND == Environment.Kind.TRANSLATED) {
      all.add("isolation=translated");
    }
    all.addAll(List.of(options));
    return new Jvm().flags("-Xsandbox-jni:" + String.join(",", all));
  }

  public Jvm flags(String... more) {
    flags.addAll(List.of(more));
    return this;
  }

  public Jvm addToClassPath(String entries) {
    classPath += File.pathSeparator + entries;
    return this;
  }

  public Jvm environment(String name, String value) {
    builder.environment().put(name, value);
    return this;
  }

  public Jvm directory(Path directory) {
    builder.directory(directory.toFile());
    return this;
  }

  /** For a test that talks to the child, or kills it. */
  public ProcessBuilder command(String mainClass, String... arguments) {
    List<String> command = new ArrayList<>(List.of(Environment.BUILD.resolve("bin/java").toString()));
    command.addAll(flags);
    command.addAll(List.of("-cp", classPath, mainClass));
    command.addAll(List.of(arguments));
    return builder.command(command);
  }

  public Outcome run(Class<?> main, String... arguments) {
    return run(main.getName(), arguments);
  }

  public Outcome run(String mainClass, String... arguments) {
    return finish(command(mainClass, arguments));
  }

  /** Runs any command to its end. */
  public static Outcome finish(ProcessBuilder command) {
    try {
      Path out = Files.createTempFile("child", ".out");
      Path err = Files.createTempFile("child", ".err");
      Process child = command.redirectOutput(out.toFile()).redirectError(err.toFile()).start();
      try {
        child.getOutputStream().close();
        if (!child.waitFor(5, TimeUnit.MINUTES)) {
          throw new AssertionError("the child hung: " + new Outcome(-1, read(out), read(err)));
        }
        return new Outcome(child.exitValue(), read(out), read(err));
      } finally {
        child.destroyForcibly();
        Files.delete(out);
        Files.delete(err);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }

  private static String read(Path file) throws IOException {
    return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
  }
}
