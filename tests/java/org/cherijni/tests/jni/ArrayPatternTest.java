package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Neither C nor Java can tell a sandbox's arrays from HotSpot's, whether they are copies or in place. */
class ArrayPatternTest {
  private static final List<String> IN_PLACE =
      List.of("readAcrossCritical", "readAcrossSetRegion", "readAndNeverRelease", "readThenAbort",
          "readThenCallBackThenAbort", "readThenReleaseInAnyMode", "readThenReleaseToTheOther", "readThroughAStructure",
          "releaseOverSetRegion", "reverse", "writeBoth", "writeThenCommitThenAbort", "writeThenRelease");

  private static List<String> plain;

  @BeforeAll
  static void runOnPlainJni() {
    plain = run(Jvm.plain(), Environment.plainLibrary("array_patterns").toString()).success().lines().toList();
    for (String known : List.of("scratchThenAbort(a, b) 25 0 [1, 2, 3, 4]", "criticalTwice(a, a) 910 0 [9, 8, 8, 4]")) {
      assertTrue(plain.stream().anyMatch(line -> line.startsWith(known)), known);
    }
  }

  @Test
  void elementsAreInPlaceOnlyWhereNobodyCanTell() {
    // The first length is small enough to be copied to the thread's buffer, which needs the same claim.
    int lengths = !Environment.isCapability() ? 0 : Environment.JDK >= 22 ? 2 : 1;
    assertSameAsPlain(Jvm.sandboxed(), Collections.nCopies(lengths, IN_PLACE).stream().flatMap(List::stream).toList());
  }

  @Test
  @Tag("capability")
  void copiesOfCriticalArraysBehaveAsTheArrays() {
    assertSameAsPlain(Jvm.sandboxed("arrays=copy"), List.of());
  }

  @Test
  @Tag("capability")
  void aFalseClaimKeepsNoArrayBeyondItsCall() {
    for (int length : new int[] {3, 1000}) {
      int[] array = new int[length];
      ArrayPatterns.keepUnderFalseClaim(array);
      assertFault(Reason.USE_AFTER_FREE, "", ArrayPatterns::incrementKept);
      assertArrayEquals(new int[length], array);
      ArrayPatterns.incrementKept();
    }
  }

  @Test
  @Tag("process")
  void aCommittedCopyIsBroughtUpToDateWhenItIsTakenAgain() {
    int[] array = new int[2];
    int[] answered = new int[1];
    CompletableFuture<Void> answer = Threads.start(() -> {
      Await.until("C has committed", () -> array[0] == 9);
      array[1] = 7;
      VarHandle.releaseFence();
      answered[0] = 1;
    });
    assertEquals(7, ArrayPatterns.commitThenOpenAgain(array, answered));
    answer.join();
  }

  // Some patterns run Java in a critical section, so plain JNI must need no collection.
  private static Jvm.Outcome run(Jvm jvm, String... arguments) {
    return jvm.flags("-XX:+UseG1GC", "-Xms256m", "-Xmn192m").run(ArrayPatterns.class, arguments);
  }

  private static void assertSameAsPlain(Jvm jvm, List<String> inPlace) {
    Jvm.Outcome outcome = run(jvm);
    List<String> lines = outcome.success().lines().toList();
    assertEquals(plain.stream().filter(line -> !lines.contains(line)).toList(),
        lines.stream().filter(line -> !plain.contains(line)).toList());
    assertEquals(plain.size(), lines.size());
    String mark = "in place: ";
    assertEquals(inPlace,
        outcome.err()
            .lines()
            .filter(line -> line.startsWith(mark))
            .map(line -> line.substring(mark.length()))
            .toList());
  }
}
