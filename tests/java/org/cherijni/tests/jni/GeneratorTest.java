package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** For a long run, set JAVA_TOOL_OPTIONS=-Dtests.jni.calls=1000000, and -Dtests.jni.seed to taste. */
class GeneratorTest {
  @ParameterizedTest
  @ValueSource(strings = {"-XX:-CheckJNICalls", "-Xcheck:jni"})
  void theJvmSurvivesRandomCalls(String flag) {
    String seed = System.getProperty("tests.jni.seed", "1");
    String calls = System.getProperty("tests.jni.calls", Environment.isCapability() ? "30000" : "10000");
    String out =
        Jvm.sandboxed("timeout=60s").flags(flag, "-XX:+UseG1GC", "-Xmx64m").run(Generator.class, seed, calls).success();
    assertFalse(out.contains("FATAL ERROR"), out);
    String summary = out.lines().filter(line -> line.startsWith("survived")).findAny().orElseThrow();
    assertTrue(summary.contains("INVALID_HANDLE") && summary.contains("TYPE_MISMATCH"), summary);
    System.out.println(flag + ": " + summary);
  }
}
