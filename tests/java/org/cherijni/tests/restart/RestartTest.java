package org.cherijni.tests.restart;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs {@link Scenarios}, whose set-up stays with a JVM for good. */
class RestartTest {
  @TempDir Path scratch;

  private String logOf(String scenario) {
    Jvm.Outcome outcome = Jvm.sandboxed("write=" + scratch).run(Scenarios.class, scenario, scratch.toString());
    assertEquals("done", outcome.success());
    return outcome.err();
  }

  private static void assertOnce(String part, String log) {
    assertTrue(log.contains(part) && log.indexOf(part) == log.lastIndexOf(part), log);
  }

  @Test
  void setUpIsRepeatedAndItsPointersAreMapped() {
    String log = logOf("setUp");
    assertTrue(!log.contains("without all of its set-up"), log);
  }

  @Test
  void whatCannotBeRepeatedIsReported() {
    String log = logOf("work");
    assertOnce("Forgetful.append was not repeated, as it would write to " + scratch.resolve("diary"), log);
    assertOnce("Forgetful.setting gave another result than the first time", log);
    assertOnce("Forgetful.crashUnlessSet was not repeated, as it failed", log);
  }

  @Test
  void oldPointersAndNumbersNameNothing() {
    logOf("stale");
  }

  @Test
  void restartsBackOffAndListenersAreTold() {
    assertOnce("with no call returning in between, so it is backing off", logOf("loop"));
  }
}
