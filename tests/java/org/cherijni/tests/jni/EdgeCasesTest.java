package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.util.ArrayList;
import java.util.List;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** The right answers come from running the same C as plain JNI, on the same JDK. */
class EdgeCasesTest {
  @TestFactory
  List<DynamicTest> eachGivesWhatPlainJniGives() {
    List<String> expected =
        Jvm.plain().run(EdgeCases.class, Environment.plainLibrary("script").toString()).success().lines().toList();
    List<DynamicTest> tests = new ArrayList<>();
    new EdgeCases().cases.forEach((name, outcome) -> {
      String plain = expected.get(tests.size());
      tests.add(dynamicTest(name, () -> assertEquals(plain, outcome.get())));
    });
    assertEquals(expected.size(), tests.size());
    return tests;
  }

  @AfterAll
  static void endTheLoansThatWereLeftOpen() {
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
  }
}
