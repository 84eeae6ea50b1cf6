package org.cherijni.tests.libc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What C code takes from the process and the thread that it runs in. */
class EnvironmentTest {
  private static final String SANDBOX = "libc_environment";

  @TempDir private Path directory;

  @Sandbox(SandboxClass = SANDBOX) static native String describe();

  @Sandbox(SandboxClass = SANDBOX) static native boolean findsItsJvm();

  @Sandbox(SandboxClass = SANDBOX) static native void keepForThread(int number);

  @Sandbox(SandboxClass = SANDBOX) static native int destroyed();

  @Sandbox(SandboxClass = SANDBOX) static native void spinAtThreadEnd();

  @Sandbox(SandboxClass = SANDBOX) static native void speakAtEnd();

  static class Describe {
    public static void main(String[] arguments) {
      System.out.print(describe());
    }
  }

  private Jvm.Outcome describeInBerlin(String... options) {
    return Jvm.sandboxed(options)
        .directory(directory)
        .environment("TZ", "Europe/Berlin")
        .environment("LC_ALL", "C.UTF-8")
        .environment("HOME", "/home/someone")
        .environment("TOKEN", "hunter2")
        .run(Describe.class);
  }

  @Test
  void theZoneAndLocaleAreTheJvmsAndSecretsAreWithheldAloud() {
    Jvm.Outcome outcome = describeInBerlin();
    assertEquals("1970-01-01 01:00 CET, 4 characters, /home/someone, no token", outcome.success());
    assertEquals("cheri-jni: sandbox \"libc_environment\" may not read the variable TOKEN. To allow it, add "
            + "environment = [\"TOKEN\"] under [sandbox.libc_environment] in the policy file.",
        outcome.err().strip());
  }

  @Test
  void thePolicysSettingsWin() throws IOException {
    Files.createDirectory(directory.resolve("zones"));
    Files.copy(Path.of("/usr/share/zoneinfo/Asia/Tokyo"), directory.resolve("zones/Office"));
    Files.writeString(directory.resolve("policy.toml"),
        "version = 1\n[defaults]\nenvironment = ['TOKEN', 'LANG=POSIX', "
            + "'TZ=Office', 'TZDIR=" + directory.resolve("zones") + "']");
    Jvm.Outcome outcome = describeInBerlin("policy=policy.toml");
    assertEquals("1970-01-01 09:00 JST, -1 characters, /home/someone, hunter2", outcome.success());
    assertEquals("", outcome.err());
  }

  @Test
  void learningRecordsOnlyTheNameThatWasWithheld() throws IOException {
    assertTrue(describeInBerlin("learn=learned.toml").success().endsWith("hunter2"));
    String learned = Files.readString(directory.resolve("learned.toml"));
    assertTrue(learned.contains("\nenvironment = [\"TOKEN\"]\n"), learned);
    assertFalse(learned.contains("hunter2") || learned.contains("zoneinfo"), learned);
  }

  @Test
  void aLibraryFindsTheRunningJvm() {
    assertTrue(findsItsJvm());
  }

  @Test
  void destructorsOfKeysRunWhenAThreadEnds() {
    new Thread(() -> keepForThread(1)).start();
    new Thread(() -> keepForThread(10)).start();
    Await.until("both destructors have run", () -> destroyed() == 11);
  }

  static class Speak {
    public static void main(String[] arguments) {
      speakAtEnd();
    }
  }

  @Test
  void theMainThreadsDestructorsRunBeforeTheExitHandlers() {
    assertEquals(new Jvm.Outcome(0, "destructor, handler", ""), Jvm.sandboxed().run(Speak.class));
  }

  static class Spin {
    public static void main(String[] arguments) {
      new Thread(EnvironmentTest::spinAtThreadEnd).start();
      Await.until("the sandbox has ended", () -> {
        try {
          destroyed();
          return false;
        } catch (SandboxException e) {
          return true;
        }
      });
    }
  }

  @Test
  @Tag("capability")
  void theTimeoutEndsADestructor() {
    Jvm.Outcome outcome = Jvm.sandboxed("timeout=500ms").run(Spin.class);
    outcome.success();
    assertTrue(outcome.err().contains("the destructor of a thread's key ran too long"), outcome::err);
  }
}
