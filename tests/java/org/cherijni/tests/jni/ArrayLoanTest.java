package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Arrays and strings are lent with exact bounds, and for no longer than they should be. */
class ArrayLoanTest {
  private static final int COMMIT = 1;
  private static final int ABORT = 2;

  @ParameterizedTest
  @CsvSource(
      {"GetByteArrayElements,ReleaseByteArrayElements", "GetPrimitiveArrayCritical,ReleasePrimitiveArrayCritical"})
  void
  aWritePastEitherEndFaultsAndReachesNothing(String get, String release) {
    byte[][] neighbours = {new byte[5], new byte[5], new byte[5]};
    for (int index : new int[] {-1, 5}) {
      assertRefused(Reason.OUT_OF_BOUNDS, "byte[5]", s -> {
        Value elements = s.call(get, neighbours[1], null);
        s.call("store", s.call("add", elements, index), 1);
        s.call(release, neighbours[1], elements, 0);
      });
    }
    assertArrayEquals(new byte[3][5], neighbours);
  }

  @ParameterizedTest
  @CsvSource({"GetStringUTFChars", "GetStringChars", "GetStringCritical"})
  void stringsCannotBeWritten(String get) {
    String string = new String("\u20acuro");
    assertRefused(Reason.PERMISSION, "", s -> {
      Value chars = s.call(get, s.reference(string), null);
      s.call("store", chars, 'x');
      s.call(get.replace("Get", "Release"), s.reference(string), chars);
    });
    assertEquals("\u20acuro", string);
  }

  @Test
  @Tag("capability")
  void theHostChecksTheMemoryThatItIsGiven() {
    assertRefused(Reason.OUT_OF_BOUNDS, "GetIntArrayRegion",
        s -> s.call("GetIntArrayRegion", new int[3], 0, 3, s.call("malloc", 11)));
    assertRefused(Reason.OUT_OF_BOUNDS, "NewString", s -> s.call("NewString", s.call("malloc", 2), Integer.MAX_VALUE));
    assertRefused(Reason.OUT_OF_BOUNDS, "NewStringUTF",
        s -> s.call("NewStringUTF", s.call("GetByteArrayElements", new byte[] {'a'}, null)));
    assertRefused(Reason.PERMISSION, "GetByteArrayRegion",
        s -> s.call("GetByteArrayRegion", new byte[1], 0, 1, s.call("GetStringUTFChars", s.reference("a"), null)));
  }

  @Test
  @Tag("capability")
  void readsPastTheEndAndAfterReleaseFault() {
    int[] array = new int[2];
    assertRefused(Reason.OUT_OF_BOUNDS, "int[2]",
        s -> s.call("load", s.call("add", s.call("GetIntArrayElements", array, null), 8)));
    assertRefused(Reason.USE_AFTER_FREE, "", s -> {
      Value elements = s.call("GetIntArrayElements", array, null);
      s.call("ReleaseIntArrayElements", array, elements, 0);
      s.call("GetIntArrayElements", array, null);
      s.call("store", elements, 1);
    });
    assertArrayEquals(new int[2], array);
  }

  @ParameterizedTest
  @Tag("capability")
  @ValueSource(strings = {"GetLongArrayElements", "GetPrimitiveArrayCritical", "GetDirectBufferAddress"})
  void aLoanHoldsNoPointers(String get) {
    long[] array = new long[1];
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    for (String access : List.of("loadPointer", "storePointer")) {
      assertRefused(Reason.PERMISSION, "pointer",
          s -> s.call(access, s.call(get, get.contains("Direct") ? buffer : array, null)));
    }
    assertEquals(List.of(0L, 0L), List.of(array[0], buffer.getLong(0)));
  }

  @Test
  void elementsOfUnknownUseAreACopy() {
    byte[] array = new byte[2];
    Script script = new Script();
    Value isCopy = script.call("malloc", 1);
    Value elements = script.call("GetByteArrayElements", array, isCopy);
    script.call("store", elements, 1);
    script.call("ReleaseByteArrayElements", array, elements, COMMIT);
    script.call("store", script.call("add", elements, 1), 2);
    script.call("ReleaseByteArrayElements", array, elements, ABORT);
    script.call("load", isCopy);
    assertEquals(1, script.run());
    assertArrayEquals(new byte[] {1, 0}, array);
  }

  @Test
  void aLoanOutlivesItsReferenceAndItsCall() {
    byte[] array = {1, 0};
    Script first = new Script();
    Value local = first.call("NewLocalRef", array);
    Value elements = first.call("GetByteArrayElements", local, null);
    first.call("DeleteLocalRef", local);
    first.callBack(() -> assertEquals(1, Script.of(s -> s.call("load", elements)).run()));
    first.run();
    System.gc();
    Script
        .of(s -> {
          s.call("store", s.call("add", elements, 1), s.call("load", elements));
          s.call("ReleaseByteArrayElements", array, elements, 0);
        })
        .run();
    assertArrayEquals(new byte[] {1, 1}, array);
  }

  @Test
  void aVirtualThreadsLoanSurvivesAChangeOfCarrier() throws ReflectiveOperationException {
    assumeTrue(Environment.JDK >= 21);
    Threads.runAll(Threads.virtual(), 8, index -> {
      byte[] array = new byte[1];
      Script first = new Script();
      Value elements = first.call("GetByteArrayElements", array, null);
      first.run();
      for (int i = 0; i < 20; i++) {
        java.util.concurrent.locks.LockSupport.parkNanos(100_000);
        Script.of(s -> s.call("store", elements, s.call("add", s.call("load", elements), 1))).run();
      }
      Script.of(s -> s.call("ReleaseByteArrayElements", array, elements, 0)).run();
      assertEquals(20, array[0]);
    });
  }

  @Test
  void manyArraysAreLentAtOnce() {
    byte[][] arrays = new byte[40][1];
    Script
        .of(s -> {
          List<Value> loans = Stream.of(arrays).map(array -> s.call("GetPrimitiveArrayCritical", array, null)).toList();
          for (int i = 0; i < arrays.length; i++) {
            s.call("store", loans.get(i), i);
            s.call("ReleasePrimitiveArrayCritical", arrays[i], loans.get(i), 0);
          }
        })
        .run();
    IntStream.range(0, arrays.length).forEach(i -> assertEquals(i, arrays[i][0]));
  }

  /** A boolean[] is always a copy. */
  @Test
  void aWriteAfterCommitIsKeptWhenManyMoreSectionsAreCommitted() {
    boolean[] array = new boolean[1];
    Script script = new Script();
    script.call("store", takeAndCommit(script, array), 1);
    for (boolean[] other : new boolean[40][1]) {
      takeAndCommit(script, other);
    }
    script.run();
    assertArrayEquals(new boolean[] {true}, array);
  }

  @Test
  void aCommittedSectionStaysOpenBesideManyOthers() {
    boolean[] array = new boolean[1];
    boolean[][] rows = new boolean[40][1];
    Script script = new Script();
    Value elements = takeAndCommit(script, array);
    List<Value> loans = Stream.of(rows).map(row -> script.call("GetPrimitiveArrayCritical", row, null)).toList();
    script.call("store", elements, 1);
    script.call("ReleasePrimitiveArrayCritical", array, elements, 0);
    for (int i = 0; i < rows.length; i++) {
      script.call("ReleasePrimitiveArrayCritical", rows[i], loans.get(i), 0);
    }
    script.run();
    assertArrayEquals(new boolean[] {true}, array);
  }

  private static Value takeAndCommit(Script script, boolean[] array) {
    Value elements = script.call("GetPrimitiveArrayCritical", array, null);
    script.call("ReleasePrimitiveArrayCritical", array, elements, COMMIT);
    return elements;
  }

  /** Section 7.3 of the paper: C throws on finding an index out of range, then forgets to return. */
  @Test
  void anOverrunAfterThrowingIsContained() {
    byte[] array = new byte[4];
    SandboxException fault = assertRefused(Reason.OUT_OF_BOUNDS, "byte[4]", s -> {
      Value elements = s.call("GetByteArrayElements", array, null);
      s.call("ThrowNew", IndexOutOfBoundsException.class, "too long");
      s.call("store", s.call("add", elements, 4), 1);
      s.call("ReleaseByteArrayElements", array, elements, 0);
    });
    assertInstanceOf(IndexOutOfBoundsException.class, fault.getCause());
  }

  /** Section 7.3: results that are not checked for null, whether from malloc or from JNI. */
  @Test
  void anUncheckedFailureIsContained() {
    assertRefused(Reason.NULL_POINTER, "", s -> s.call("store", s.call("malloc", 1L << 60), 1));
    assertRefused(
        Reason.NULL_POINTER, "", s -> s.call("store", s.call("GetDirectBufferAddress", ByteBuffer.allocate(1)), 1));
    SandboxException fault = assertRefused(Reason.NULL_POINTER, "the field ID is null",
        s -> s.call("GetIntField", new Fixture(), s.field(Fixture.class, "misspelt", "I")));
    assertInstanceOf(NoSuchFieldError.class, fault.getCause());
  }

  @ParameterizedTest
  @ValueSource(strings = {"G1", "Serial", "Parallel", "Z", "Shenandoah"})
  void loansSurviveCollectionsThatMoveThem(String collector) {
    assumeTrue(!collector.equals("Z") || System.getenv("ASAN_OPTIONS") == null, "ZGC wants the sanitizer's addresses");
    String outcome =
        Jvm.sandboxed("arrays=shared").flags("-XX:+Use" + collector + "GC", "-Xmx32m").run(Churn.class).success();
    assertEquals("in place: " + Environment.isCapability(), outcome);
  }

  /** Allocates more than the heap holds while arrays are lent, from C and from Java. */
  static final class Churn {
    private static Object garbage;

    public static void main(String[] arguments) {
      garbage = new byte[1 << 16]; // So that a compacting collector has a gap to close.
      byte[] kept = new byte[16];
      byte[] critical = new byte[16];
      Script first = new Script();
      Value isCopy = first.call("malloc", 1);
      Value keptElements = first.call("GetByteArrayElements", kept, isCopy);
      first.run();

      Script second = new Script();
      Value elements = second.call("GetPrimitiveArrayCritical", critical, null);
      for (int round = 0; round < 16; round++) {
        second.call("DeleteLocalRef", second.call("NewByteArray", 3 << 20));
        if (round % 4 == 0) {
          second.callBack(() -> {
            garbage = new byte[1 << 16];
            System.gc();
          });
        }
        second.call("store", second.call("add", elements, round), round);
        second.call(
            "store", second.call("add", keptElements, round), second.call("load", second.call("add", elements, round)));
      }
      second.call("ReleasePrimitiveArrayCritical", critical, elements, 0);
      second.call("ReleaseByteArrayElements", kept, keptElements, 0);
      second.call("load", isCopy);
      long wasCopy = second.run();
      IntStream.range(0, 16).forEach(i -> assertEquals(List.of(i, i), List.of((int) kept[i], (int) critical[i])));
      System.out.println("in place: " + (wasCopy == 0));
    }
  }
}
