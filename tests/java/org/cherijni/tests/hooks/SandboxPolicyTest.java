package org.cherijni.tests.hooks;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.cherijni.SandboxRequest;
import org.cherijni.SandboxRequest.Kind;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SandboxPolicyTest {
  @Test
  @Tag("capability")
  void getpidWorksWithNoSayFromJava() {
    assertEquals(ProcessHandle.current().pid(), Requests.getpid());
  }

  @Test
  void applicationCanRefuseMoreButNotGrantMore(@TempDir Path temporary) throws IOException {
    Path granted = Files.createDirectory(temporary.toRealPath().resolve("granted"));
    Path file = Files.writeString(granted.resolve("file"), "a");
    Path outside = Files.writeString(temporary.resolve("outside"), "b");
    Jvm.Outcome outcome = Jvm.sandboxed("write=" + granted).run(Application.class, file.toString(), outside.toString());
    assertEquals("decided", outcome.success());
    assertEquals("a!", Files.readString(file));
    String refusal =
        "cheri-jni: sandbox \"requests\" was refused to write " + file + " by the application's SandboxPolicy.";
    assertEquals(1, outcome.err().lines().filter(refusal::equals).count(), outcome.err());
    assertTrue(outcome.err().contains("IllegalStateException: undecided"), outcome.err());
    assertEquals(101, outcome.err().lines().filter(line -> line.contains(" was refused ")).count());
    assertTrue(outcome.err().contains("100 different things by Java. Further ones are not logged."), outcome.err());
  }

  static final class Application {
    public static void main(String[] arguments) {
      String file = arguments[0];
      Requests.getpid();
      List<SandboxRequest> seen = new CopyOnWriteArrayList<>();
      Sandboxes.setPolicy(seen::add);
      assertTrue(Requests.getpid() > 0);
      int reading = Requests.open(file, false);
      assertEquals('a', Requests.read(reading));
      assertEquals(-Requests.EACCES, Requests.open(arguments[1], false));
      assertTrue(seen.contains(new SandboxRequest("requests", Kind.READ_PATH, file)), seen::toString);
      assertTrue(seen.contains(new SandboxRequest("requests", Kind.SYSTEM_CALL, "getpid")), seen::toString);
      if (Environment.isCapability()) {
        assertTrue(seen.contains(new SandboxRequest("requests", Kind.READ_DESCRIPTOR, "" + reading)), seen::toString);
      }

      Sandboxes.setPolicy(request -> request.kind() != Kind.WRITE_PATH);
      assertEquals(-Requests.EACCES, Requests.open(file, true));
      assertEquals(-Requests.EACCES, Requests.open(file, true));
      Sandboxes.setPolicy(request -> { throw new IllegalStateException("undecided"); });
      assertEquals(-Requests.EACCES, Requests.open(file, false));
      for (int other = 0; other < 120; other++) {
        assertEquals(-Requests.EACCES, Requests.open(file + other, false));
      }
      Sandboxes.setPolicy(null);
      assertEquals(1, Requests.write(Requests.open(file, true)));
      System.out.println("decided");
    }
  }
}
