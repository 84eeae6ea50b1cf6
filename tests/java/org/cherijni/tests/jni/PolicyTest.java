package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileDescriptor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxRequest;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The settings of a policy that the boundary applies. Each case is a child JVM that prints how its steps end. */
class PolicyTest {
  private static final Map<String, Consumer<Script>> STEPS = new HashMap<>(Map.of("getenv",
      s
      -> s.call("CallStaticObjectMethod", System.class, s.staticMethod(System.class, "getenv", "()Ljava/util/Map;")),
      "nanoTime",
      s
      -> s.call("CallStaticLongMethod", System.class, s.staticMethod(System.class, "nanoTime", "()J")),
      "own",
      s
      -> s.call("GetIntField", new Fixture(), s.field(Fixture.class, "iField", "I")),
      "listed",
      s
      -> s.call("CallIntMethod", s.reference(""), s.method(String.class, "length", "()I")),
      "allocate",
      s
      -> s.call("AllocObject", Reachable.Stranger.class),
      "globals",
      s
      -> repeat(s, "NewGlobalRef"),
      "locals",
      s
      -> repeat(s, "NewLocalRef"),
      "loans", s -> repeat(s, "GetStringUTFChars"), "array", s -> s.call("NewLongArray", 1 << 27), "sloppy", s -> {
        s.call("GetPrimitiveArrayCritical", new int[1], null);
        s.callBack(() -> {});
        repeat(s, "NewLocalRef");
      }));

  static {
    ByteBuffer buffer = ByteBuffer.allocate(1);
    STEPS.put("size()", s -> s.call("CallIntMethod", new ArrayList<>(), s.method(ArrayList.class, "size", "()I")));
    STEPS.put("size", s -> s.call("GetIntField", new ArrayList<>(), s.field(ArrayList.class, "size", "I")));
    STEPS.put("offset", s -> s.call("GetIntField", buffer, s.field(ByteBuffer.class, "offset", "I")));
    STEPS.put("fd", s -> s.call("GetIntField", FileDescriptor.in, s.field(FileDescriptor.class, "fd", "I")));
    STEPS.put("fd=", s -> s.call("SetIntField", FileDescriptor.in, s.field(FileDescriptor.class, "fd", "I"), 1));
    STEPS.put("freed", s -> {
      ByteBuffer freed = ByteBuffer.allocateDirect(1);
      Freeing.clean(freed);
      s.call("CallByteMethod", freed, s.method(ByteBuffer.class, "get", "()B"));
    });
    STEPS.put("names", s -> IntStream.range(0, 30).forEach(i -> s.call("FindClass", "[".repeat(200 + i) + "I")));
    STEPS.put("slow", s -> {
      int[] array = new int[1];
      Value critical = s.call("GetPrimitiveArrayCritical", array, null);
      s.callBack(() -> java.util.concurrent.locks.LockSupport.parkNanos(30_000_000));
      s.call("ReleasePrimitiveArrayCritical", array, critical, 0);
    });
    STEPS.put("pending", s -> {
      Value field = s.field(Fixture.class, "iField", "I");
      s.call("ThrowNew", Error.class, "pending");
      s.call("SetIntField", new Fixture(), field, 1);
      // Faults if the exception has been lost, since that gives null.
      s.call("GetObjectClass", s.call("ExceptionOccurred"));
      s.call("ExceptionClear");
    });
    STEPS.put("veto",
        s
        -> Sandboxes.setPolicy(request
            -> request.kind() != SandboxRequest.Kind.JAVA_MEMBER
                || request.target().equals("java.lang.System.nanoTime")));
    STEPS.put("dormant", s -> s.call("FindClass", "org/cherijni/tests/jni/Reachable$Dormant"));
    STEPS.put("events", s -> System.out.print(Reachable.EVENTS));
    STEPS.put("named", s -> s.call("FindClass", "org/cherijni/tests/jni/Fixture"));
  }

  @TempDir private Path directory;

  private static void repeat(Script script, String function) {
    Value string = script.reference("text");
    IntStream.range(0, 51).forEach(i -> script.call(function, string, null));
  }

  public static void main(String[] names) {
    for (String name : names) {
      try {
        Script.of(STEPS.get(name)).run();
        System.out.print("OK ");
      } catch (SandboxException e) {
        System.out.print(e.reason() + " ");
      }
    }
  }

  private Jvm under(String... settings) throws IOException {
    Path file = directory.resolve("policy.toml");
    Files.writeString(file, "version = 1\n[sandbox.script]\n" + String.join("\n", settings) + "\n");
    return Jvm.sandboxed("policy=" + file);
  }

  @Test
  void grantsOpenMembersAndDenialsSayHow() throws IOException {
    Jvm.Outcome outcome =
        under("java_members = ['java.lang.System.getenv', '" + Reachable.Stranger.class.getName() + ".<init>']")
            .run(PolicyTest.class, "getenv", "allocate", "nanoTime");
    assertEquals("OK OK ACCESS_DENIED", outcome.success());
    assertTrue(outcome.err().contains("java_members = [\"java.lang.System.nanoTime\"]"), outcome::err);
  }

  @Test
  void anInitialiserThatIsNotRunIsLoggedAndCanBeGranted() throws IOException {
    String grant = "java_members = [\"" + Reachable.Dormant.class.getName() + ".<clinit>\"]";
    Jvm.Outcome outcome = under().run(PolicyTest.class, "dormant", "events");
    assertEquals("OK []OK", outcome.success());
    assertTrue(outcome.err().contains(grant), outcome::err);
    assertEquals("OK [initialised]OK", under(grant).run(PolicyTest.class, "dormant", "events").success());
  }

  @Test
  void javaHasTheLastWordOnEachUseOfAGrant() throws IOException {
    assertEquals("OK OK ACCESS_DENIED ACCESS_DENIED OK OK",
        under("java_classes = ['java.lang.System', '" + Reachable.Stranger.class.getName() + "']")
            .run(PolicyTest.class, "getenv", "veto", "getenv", "allocate", "nanoTime", "own")
            .success());
  }

  @Test
  void anExceptionThatWasSetAsideIsStillPending() throws IOException {
    assertEquals(
        "OK", under("java_classes = ['" + Fixture.class.getName() + "']").run(PolicyTest.class, "pending").success());
  }

  @Test
  void aStrictPolicyAllowsOnlyWhatItLists() throws IOException {
    assertEquals("OK OK ACCESS_DENIED ACCESS_DENIED",
        under("strict = true", "java_classes = ['java.lang.System']")
            .run(PolicyTest.class, "getenv", "nanoTime", "own", "listed")
            .success());
  }

  @Test
  void aGrantOfTheJdksDoesNotOpenItsInsides() throws IOException {
    Jvm child = under("java_members = ['java.util.ArrayList.size', 'java.io.FileDescriptor.fd']",
        "java_classes = ['java.nio.ByteBuffer']");
    assertEquals("OK ACCESS_DENIED ACCESS_DENIED OK ACCESS_DENIED USE_AFTER_FREE",
        child.run(PolicyTest.class, "size()", "size", "offset", "fd", "fd=", "freed").success());
  }

  @Test
  void aLearnedPolicyRunsTheSameProgram() {
    Path learned = directory.resolve("learned.toml");
    assertEquals("OK OK", Jvm.sandboxed("learn=" + learned).run(PolicyTest.class, "getenv", "allocate").success());
    assertEquals("OK OK ACCESS_DENIED",
        Jvm.sandboxed("policy=" + learned).run(PolicyTest.class, "getenv", "allocate", "nanoTime").success());
  }

  @Test
  void limitsApplyToReferencesLoansArraysAndClassNames() throws IOException {
    assertEquals("LIMIT_EXCEEDED ".repeat(5) + "OK",
        under("references = 50", "memory = '512M'")
            .run(PolicyTest.class, "globals", "locals", "loans", "array", "names", "named")
            .success());
  }

  @Test
  void sloppyUsesAreLoggedOnRequest() throws IOException {
    Jvm.Outcome outcome = under("log_sloppy_jni = true").run(PolicyTest.class, "sloppy", "sloppy", "slow");
    assertEquals("OK OK OK", outcome.success());
    for (String use : List.of("without checking for an exception", "inside a critical section",
             "returns with a critical section open", "more local references", "more than 16 ms")) {
      assertEquals(1, outcome.err().lines().filter(line -> line.contains(use)).count(), outcome::err);
    }
  }

  @Test
  @Tag("capability")
  void leakedReferencesAreSweptOnlyOnRequest() throws IOException {
    assertEquals("3", under().run(Leak.class).success());
    assertEquals("INVALID_HANDLE", under("sweep_references = true").run(Leak.class).success());
  }

  /** Keeps a global reference in a Java long. */
  static final class Leak {
    public static void main(String[] arguments) {
      long global = Script.of(s -> s.call("NewGlobalRef", new int[3])).run();
      Script.forget();
      Await.until("it is reported", () -> Sandboxes.statistics(Script.SANDBOX).leakedReferences() == 1);
      try {
        System.out.println(Script.of(s -> s.call("GetArrayLength", global)).run());
      } catch (SandboxException e) {
        System.out.println(e.reason());
      }
    }
  }
}
