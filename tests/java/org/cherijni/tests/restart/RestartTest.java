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
    return logOf(scenario, "write=" + scratch);
  }

  private String logOf(String scenario, String option) {
    Jvm.Outcome outcome = Jvm.sandboxed(option).run(Scenarios.class, scenario, scratch.toString());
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
    assertOnce("has passed over a cleaner's call to free an object", logOf("stale"));
  }

  @Test
  void numbersOutsideFieldsNameNothing() {
    logOf("loose", "read=/dev/null");
  }

  @Test
  void whatSetUpKeepsIsBoundedAndHoldsNoClassLoader() {
    String log = logOf("keep");
    assertOnce("Forgetful.setFrom was not repeated, as its direct buffer has changed or is gone", log);
    assertOnce("Forgetful.setFrom was not repeated, as it could overwrite a direct buffer", log);
    assertOnce("Forgetful.crashUnlessSet was not repeated, as it failed", log);
    assertOnce("Forgetful.ignore was not repeated, as its arguments were too large to keep", log);
    assertOnce("Forgetful.makeIn was not repeated, as its results were too large to keep", log);
  }

  @Test
  void eachRepeatedCallHasItsOwnTimeLimit() {
    assertOnce("Forgetful.hangIfSetTo was not repeated, as it failed", logOf("time", "timeout=2s"));
  }

  @Test
  void restartsBackOffAndListenersAreTold() {
    assertOnce("with no call returning in between, so it is backing off", logOf("loop"));
  }
}
