package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What real libraries do, against JNI's rules or at their edge, and get away with on HotSpot. */
class ToleranceTest {
  private static final int COMMIT = 1;

  @Test
  void otherCallsAreMadeInsideACriticalSection() {
    byte[] source = {'h', 'i', 0};
    ByteBuffer target = ByteBuffer.allocateDirect(1);
    assertEquals("hi",
        Script
            .of(s -> {
              Value critical = s.call("GetPrimitiveArrayCritical", source, null);
              s.call("store", s.call("GetDirectBufferAddress", target), s.call("load", critical));
              s.callBack(System::gc);
              Value string = s.call("NewStringUTF", critical);
              s.call("ReleasePrimitiveArrayCritical", source, critical, 0);
              s.call("NewLocalRef", string);
            })
            .runForObject());
    assertEquals('h', target.get(0));
  }

  @Test
  void oneArrayIsTakenTwiceAndBothAreWrittenBack() {
    byte[] array = {1, 0};
    Script
        .of(s -> {
          Value source = s.call("GetPrimitiveArrayCritical", array, null);
          Value target = s.call("GetPrimitiveArrayCritical", array, null);
          s.call("store", s.call("add", target, 1), s.call("load", source));
          s.call("ReleasePrimitiveArrayCritical", array, target, 0);
          s.call("ReleasePrimitiveArrayCritical", array, source, 0);
        })
        .run();
    assertArrayEquals(new byte[] {1, 1}, array);
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 8, 1027, 5000})
  void anotherThreadsWritesToACriticalArrayAreKept(int length) {
    byte[] array = new byte[length];
    Script
        .of(s -> {
          Value critical = s.call("GetPrimitiveArrayCritical", array, null);
          s.call("store", critical, 1);
          s.call("store", s.call("add", critical, length - 1), 3);
          s.callBack(() -> Threads.start(() -> Arrays.fill(array, 1, length - 1, (byte) 2)).join());
          s.call("ReleasePrimitiveArrayCritical", array, critical, 0);
        })
        .run();
    byte[] expected = new byte[length];
    Arrays.fill(expected, (byte) 2);
    expected[0] = 1;
    expected[length - 1] = 3;
    assertArrayEquals(expected, array);
  }

  @Test
  void aCriticalSectionIsLeftOpenOrOnlyCommitted() {
    byte[] array = new byte[1];
    Value[] committed = new Value[1];
    Script
        .of(s -> {
          s.call("GetPrimitiveArrayCritical", new int[1], null);
          Value critical = s.call("GetPrimitiveArrayCritical", array, null);
          committed[0] = critical;
          s.call("store", critical, 5);
          s.call("ReleasePrimitiveArrayCritical", array, critical, COMMIT);
        })
        .run();
    assertEquals(5, array[0]);
    assertRefused(
        Reason.JNI_MISUSE, "not on loan", s -> s.call("ReleasePrimitiveArrayCritical", array, committed[0], 0));
    WeakReference<Object> garbage = new WeakReference<>(new Object());
    Await.collectingUntil("the collector runs", () -> garbage.get() == null);
  }

  @Test
  void manyLocalsAreMadeAndNoExceptionIsCheckedFor() {
    assertEquals("<<null>>",
        Script
            .of(s -> {
              Value type = s.call("NewWeakGlobalRef", Fixture.class);
              Value wrap = s.staticMethod(type, "methodStatic", "(Ljava/lang/Object;)Ljava/lang/Object;");
              Value first = s.call("CallStaticObjectMethod", type, wrap, null);
              for (int i = 0; i < 900; i++) {
                s.call("CallStaticObjectMethod", type, wrap, null);
              }
              s.call("CallStaticObjectMethod", type, wrap, first);
            })
            .runForObject());
  }

  @Test
  void aHandleIsClearedAfterThrowing() {
    Fixture fixture = new Fixture();
    fixture.jField = 1;
    Script script = new Script();
    Value field = script.field(Fixture.class, "jField", "J");
    script.call("ThrowNew", java.sql.SQLException.class, "cannot open");
    script.call("SetLongField", fixture, field, 0);
    assertEquals("cannot open", assertThrows(java.sql.SQLException.class, script::run).getMessage());
    assertEquals(0, fixture.jField);
  }

  @Test
  void aSlicesAddressOutlivesTheSliceAmongManyOthers() {
    ByteBuffer pool = ByteBuffer.allocateDirect(8192).put(0, (byte) 9);
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    long address = Script.of(s -> s.call("GetDirectBufferAddress", pool.slice(0, 8))).run();
    Script.forget();
    Await.until("the sandbox holds no buffer", () -> Sandboxes.statistics(Script.SANDBOX).buffers() == 0);
    for (int round = 0; round < 2; round++) {
      System.gc();
      for (int i = 0; i < 1100; i++) {
        ByteBuffer slice = pool.slice(8 + i, 8 + round);
        Script.of(s -> s.call("GetDirectBufferAddress", slice)).run();
      }
    }
    assertEquals(9, Script.of(s -> s.call("load", address)).run());
    Reference.reachabilityFence(pool);
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
  }

  @Test
  void nullsThatHotSpotAcceptsAreAccepted() {
    assertNull(Script
            .of(s -> {
              s.call("DeleteLocalRef", 0);
              s.call("DeleteGlobalRef", 0);
              s.call("ReleaseStringUTFChars", null, null);
              s.call("PopLocalFrame", 0);
              s.call("NewStringUTF", 0);
            })
            .runForObject());
    assertEquals("", Script.of(s -> s.call("NewString", null, 0)).runForObject());
    assertSame(String.class, Script.of(s -> s.call("FindClass", "Ljava/lang/String;")).runForObject());
  }

  @Test
  void anAttachedThreadAttachesAgain() {
    assertEquals(0, Script.of(s -> s.call("AttachCurrentThread", Script.zeros(8), null)).run());
  }

  @Test
  void aMethodTakesManyArguments() {
    assertEquals(7,
        Script
            .of(s -> {
              Value arguments = s.call("malloc", 31 * 8);
              s.call("storeWord", s.call("add", arguments, 29 * 8), 4);
              s.call("storeWord", s.call("add", arguments, 30 * 8), s.reference("abc"));
              s.call("CallStaticLongMethodA", Fixture.class,
                  s.staticMethod(Fixture.class, "accept31",
                      "("
                          + "J".repeat(30) + "Ljava/lang/String;)J"),
                  arguments);
            })
            .run());
  }

  @Test
  void aBuffersAddressGoesThroughAJavaLong() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8).put(5, (byte) 9);
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    long address = Script.of(s -> s.call("GetDirectBufferAddress", buffer)).run();
    Script.forget();
    Await.until("the sandbox holds no buffer", () -> Sandboxes.statistics(Script.SANDBOX).buffers() == 0);
    assertEquals(9, Script.of(s -> s.call("load", address + 5)).run());
    Reference.reachabilityFence(buffer);
  }

  @Test
  void anEmptyBufferCarriesAnyPointer() {
    long pointer = 0x1234_5678_9ABCL;
    ByteBuffer carrier = (ByteBuffer) Script.of(s -> s.call("NewDirectByteBuffer", pointer, 0)).runForObject();
    Script unwrap = Script.of(s -> s.call("GetDirectBufferAddress", carrier));
    assertEquals(pointer, unwrap.run());
    assertEquals(0, unwrap.runApart());
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    assertEquals(0, unwrap.run());
  }
}
