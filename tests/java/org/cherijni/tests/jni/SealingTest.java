package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.lang.ref.WeakReference;
import java.util.function.Function;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** References and IDs cannot be forged, confused or used after they end. */
class SealingTest {
  private final Fixture fixture = new Fixture(7, 0);

  private Value intField(Script script) {
    return script.field(Fixture.class, "iField", "I");
  }

  private Value intMethod(Script script) {
    return script.method(Fixture.class, "method", "(I)I");
  }

  private void assertWriteRefused(String messagePart, Function<Script, Object> reference) {
    assertRefused(Reason.INVALID_HANDLE, messagePart, s -> s.call("SetIntField", reference.apply(s), intField(s), 8));
    assertEquals(7, fixture.iField);
  }

  @Test
  void handlesCannotBeDereferenced() {
    Reason reason = Reason.INVALID_POINTER;
    assertRefused(reason, "", s -> s.call("load", fixture));
    assertRefused(reason, "", s -> s.call("store", s.call("NewGlobalRef", fixture), 1));
    assertRefused(reason, "", s -> s.call("load", intField(s)));
    assertRefused(reason, "", s -> s.call("load", intMethod(s)));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 8, 27, 40, 55, 56, 63})
  void alteredHandlesFault(int bit) {
    long change = 1L << bit;
    assertWriteRefused("SetIntField", s -> s.call("xor", fixture, change));
    assertWriteRefused("SetIntField", s -> s.call("xor", s.call("NewGlobalRef", fixture), change));
    assertRefused(
        Reason.INVALID_HANDLE, "field ID", s -> s.call("SetIntField", fixture, s.call("xor", intField(s), change), 8));
    assertRefused(Reason.INVALID_HANDLE, "method ID",
        s -> s.call("CallIntMethodA", fixture, s.call("xor", intMethod(s), change), Script.zeros(8)));
    assertEquals(7, fixture.iField);
  }

  /** The attack in section 6.3 of the paper: a field ID that holds an offset of C's choosing. */
  @Test
  void madeUpHandlesFault() {
    assertRefused(Reason.INVALID_HANDLE, "is not a field ID", s -> s.call("SetIntField", fixture, Script.bytes(12), 8));
    assertRefused(Reason.INVALID_HANDLE, "0x32 is not a field ID", s -> s.call("SetIntField", fixture, 12 << 2 | 2, 8));
    assertWriteRefused("is not a reference", s -> Script.zeros(16));
    assertWriteRefused("local reference has ended", s -> 0x7F00_0000_0000_0000L);
  }

  @Test
  void eachKindOfHandleHasItsOwnSeal() {
    assertWriteRefused("ID was given in place of a reference", this::intField);
    assertRefused(Reason.INVALID_HANDLE, "a reference was given in place of a field ID",
        s -> s.call("GetIntField", fixture, fixture));
    assertRefused(Reason.INVALID_HANDLE, "in place of a field ID", s -> s.call("GetIntField", fixture, intMethod(s)));
    assertRefused(
        Reason.INVALID_HANDLE, "in place of a method ID", s -> s.call("CallIntMethod", fixture, intField(s), 1));
  }

  @Test
  void localsEndWithTheirCallTheirFrameOrTheirDeletion() {
    long returned = Script.of(s -> s.call("NewLocalRef", fixture)).run();
    assertWriteRefused("local reference has ended", s -> returned);
    assertWriteRefused("local reference has ended", s -> {
      Value local = s.reference(fixture);
      s.call("DeleteLocalRef", local);
      return local;
    });
    assertWriteRefused("local reference has ended", s -> {
      s.call("PushLocalFrame", 1);
      Value local = s.call("NewLocalRef", fixture);
      s.call("PopLocalFrame", 0);
      return local;
    });
  }

  @ParameterizedTest
  @ValueSource(strings = {"Local", "Global", "WeakGlobal"})
  void anEndedHandleNeverNamesANewerObject(String kind) {
    assertWriteRefused("reference has", s -> {
      Value ended = s.call("New" + kind + "Ref", new Fixture());
      s.call("Delete" + kind + "Ref", ended);
      Value newer = s.reference(fixture);
      for (int i = 0; i < 300; i++) {
        s.call("New" + kind + "Ref", newer);
      }
      return ended;
    });
  }

  @Test
  void handlesDoNotCrossSandboxesOrResets() {
    long global = Script.of(s -> s.call("NewGlobalRef", fixture)).run();
    Script write = Script.of(s -> s.call("SetIntField", global, intField(s), 8));
    assertFault(Reason.INVALID_HANDLE, "never this sandbox's", write::runApart);
    assertEquals(7, Script.of(s -> s.call("GetIntField", global, intField(s))).run());
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    assertWriteRefused("never this sandbox's", s -> global);

    long foreignId = EveryFunction.methodId();
    assertRefused(
        Reason.INVALID_HANDLE, "that this sandbox was given", s -> s.call("CallIntMethod", fixture, foreignId, 1));
  }

  @Test
  void aLocalServesNestedCallsOfItsOwnThreadAndSandboxOnly() {
    Script outer = new Script();
    Value local = outer.reference(fixture);
    Function<Long, Script> read = handle -> Script.of(s -> s.call("GetIntField", handle, intField(s)));
    outer.callBack(() -> {
      assertEquals(7, read.apply(local.get()).run());
      assertFault(Reason.INVALID_HANDLE, read.apply(local.get())::runApart);
      Threads.start(() -> assertFault(Reason.INVALID_HANDLE, "never this thread's", read.apply(local.get())::run))
          .join();
    });
    assertNull(assertThrows(SandboxException.class, outer::run).getCause());
  }

  @Test
  void aNestedCallCannotDeleteItsCallersLocal() {
    Script outer = new Script();
    Value local = outer.reference(fixture);
    Value field = intField(outer);
    outer.callBack(Script.of(s -> s.call("DeleteLocalRef", local))::run);
    outer.call("GetIntField", local, field);
    assertEquals(7, outer.run());
  }

  @Test
  void anEndedReferenceHasNoType() {
    long returned = Script.of(s -> s.call("NewLocalRef", fixture)).run();
    long global = Script.of(s -> s.call("NewGlobalRef", fixture)).run();
    assertEquals(0, Script.of(s -> s.call("GetObjectRefType", returned)).run());
    assertEquals(0, Script.of(s -> s.call("GetObjectRefType", global)).runApart());
    Script.of(s -> s.call("DeleteGlobalRef", global)).run();
    assertEquals(0, Script.of(s -> s.call("GetObjectRefType", global)).run());
  }

  @Test
  void aCollectedWeakReferenceIsNull() {
    Object[] holder = {new Fixture()};
    WeakReference<Object> watch = new WeakReference<>(holder[0]);
    long weak =
        Script.of(s -> s.call("NewWeakGlobalRef", s.call("GetObjectArrayElement", s.reference(holder), 0))).run();
    holder[0] = null;
    Await.collectingUntil(
        "it is collected", () -> watch.get() == null && Script.of(s -> s.call("IsSameObject", weak, null)).run() == 1);
    assertRefused(Reason.NULL_POINTER, "has been collected", s -> s.call("GetIntField", weak, intField(s)));
  }

  @Test
  void aMemberKeepsItsId() {
    assertEquals(Script.of(this::intField).run(), Script.of(this::intField).run());
    assertEquals(Script.of(this::intField).run(), Script.of(s -> s.field(Fixture.Derived.class, "iField", "I")).run());
  }
}
