package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EveryFunctionTest {
  @Test
  void everyFunctionInTheHeaderGivesWhatPlainJniGives(@TempDir Path directory) throws IOException {
    Path policy = Files.writeString(directory.resolve("policy.toml"),
        "version = 1\n[sandbox.every_function]\njava_members = [\"java.lang.ClassLoader.defineClass\"]\n");
    Jvm.Outcome sandboxed = Jvm.sandboxed("policy=" + policy).run(EveryFunction.class);
    Jvm.Outcome plain = Jvm.plain().directory(directory).run(
        EveryFunction.class, Environment.plainLibrary("every_function").toString());

    // FatalError comes last, and is where the two are meant to differ.
    assertNotEquals(0, plain.status());
    String expected = plain.out().substring(0, plain.out().indexOf("FATAL ERROR in native method: the end"));
    assertEquals(expected.stripTrailing(), sandboxed.success());
    assertTrue(sandboxed.err().contains("FatalError: the end"), sandboxed::err);
    assertTrue(sandboxed.err().contains("java.io.IOException: thrown from C"), sandboxed::err);

    String header = Files.readString(Path.of(System.getProperty("java.home"), "include", "jni.h"));
    Set<String> missed = new TreeSet<>();
    Pattern.compile("\\(JNICALL \\* ?(\\w+)\\)").matcher(header).results().forEach(match -> missed.add(match.group(1)));
    assertTrue(missed.size() >= 235, "the pattern misses functions");
    sandboxed.out().lines().forEach(line -> missed.remove(line.replaceAll("\\W.*", "")));
    assertEquals(Set.of("DestroyJavaVM"), missed); // AccessControlTest shows it refused.
  }
}
