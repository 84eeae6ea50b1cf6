package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.cherijni.SandboxException;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;

/** What a sandbox has the JVM do for it counts against its limits. A child JVM prints how each case ends. */
class LimitsTest {
  private static final int MEGABYTE = 1 << 20;

  public static void main(String[] names) {
    for (String name : names) {
      try {
        run(name);
        System.out.print("OK ");
      } catch (OutOfMemoryError e) {
        System.out.print("THROWN ");
      } catch (SandboxException e) {
        System.out.print(e.reason() + (e.getCause() == null ? " " : "+" + e.getCause() + " "));
      }
    }
  }

  private static void run(String name) {
    Script s = new Script();
    List<Object> results = new ArrayList<>();
    switch (name) {
      case "large" -> IntStream.range(0, 80).forEach(i -> s.call("NewByteArray", MEGABYTE));
      case "small" -> IntStream.range(0, 2000).forEach(i -> s.call("NewByteArray", 30_000));
      case "hidden" -> {
        Value holder = s.call("NewObjectArray", 80, Object.class, null);
        IntStream.range(0, 80).forEach(i -> {
          Value array = s.call("NewByteArray", MEGABYTE);
          s.call("SetObjectArrayElement", holder, i, array);
          s.call("DeleteLocalRef", array);
        });
      }
      case "kept" ->
        IntStream.range(0, 80).forEach(
            i -> Script.of(t -> t.call("NewGlobalRef", t.call("NewByteArray", MEGABYTE))).run());
      case "locked" ->
        IntStream.range(0, 80).forEach(
            i -> Script.of(t -> t.call("MonitorEnter", t.call("NewByteArray", MEGABYTE))).run());
      case "garbage" -> IntStream.range(0, 80).forEach(i -> s.call("DeleteLocalRef", s.call("NewByteArray", MEGABYTE)));
      case "returned" ->
        IntStream.range(0, 40).forEach(
            i -> results.add(Script.of(t -> t.call("NewByteArray", MEGABYTE)).runForObject()));
      case "most" -> s.call("NewByteArray", 50 * MEGABYTE);
      case "longest" -> s.call("NewByteArray", Integer.MAX_VALUE);
      case "missing" ->
        IntStream.range(0, 4200).forEach(i -> {
          s.call("FindClass", "no/such/Class" + i);
          s.call("ExceptionClear");
        });
      default -> registerForLong(s);
    }
    s.run();
  }

  /** The last entry names no method, so a call that gets that far has an exception pending. */
  private static void registerForLong(Script s) {
    int count = 2_000_000;
    Value entries = s.call("malloc", 24 * count);
    s.call("storeWord", entries, "unbound");
    s.call("storeWord", s.call("add", entries, 8), "()I");
    s.call("storeWord", s.call("add", entries, 16), s.call("function"));
    s.call("replicate", entries, 24, 24 * count);
    s.call("storeWord", s.call("add", entries, 24 * (count - 1)), "misspelt");
    s.call("RegisterNatives", Script.class, entries, count);
  }

  @Test
  void javaArraysCountAgainstTheMemoryLimitWhileTheSandboxKeepsThem() {
    assertEquals("LIMIT_EXCEEDED ".repeat(5) + "OK OK",
        Jvm.sandboxed("memory=24M")
            .flags("-Xmx256m")
            .run(LimitsTest.class, "large", "small", "hidden", "kept", "locked", "garbage", "returned")
            .success());
  }

  @Test
  void aSandboxCannotMakeTheJvmRunOutOfMemory() {
    assertEquals("THROWN "
            + "LIMIT_EXCEEDED ".repeat(5) + "OK",
        Jvm.sandboxed()
            .flags("-Xmx64m", "-XX:+ExitOnOutOfMemoryError")
            .run(LimitsTest.class, "longest", "most", "large", "hidden", "kept", "missing", "garbage")
            .success());
  }

  @Test
  void aLongRegistrationIsCutShort() {
    assertEquals("TIMEOUT", Jvm.sandboxed("timeout=400ms").run(LimitsTest.class, "register").success());
  }
}
