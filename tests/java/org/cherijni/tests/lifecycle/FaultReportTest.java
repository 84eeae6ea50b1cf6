package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Faults;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** No fault goes unsaid: each has a line in the log, and a call that throws it. */
class FaultReportTest {
  @TempDir private Path directory;

  @Test
  void eachFaultIsLoggedOnceUpToABudget() {
    Jvm.Outcome outcome = Jvm.sandboxed().run(Swallow.class);
    outcome.success();
    List<String> lines = outcome.err().lines().toList();
    long logged = lines.stream()
                      .filter(line -> line.startsWith("cheri-jni: sandbox \"tenant\" failed, and restarts with its "))
                      .count();
    long counted = lines.stream()
                       .filter(line -> line.endsWith(" more faults that were not logged."))
                       .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                       .sum();
    assertEquals(Swallow.FAULTS, logged + counted, outcome.err());
    assertTrue(logged >= 100 && counted > 0, outcome.err());
    assertTrue(lines.get(0).contains("abort"), lines.get(0));
  }

  static final class Swallow {
    static final int FAULTS = 120;

    public static void main(String[] arguments) throws InterruptedException {
      CountDownLatch started = new CountDownLatch(1);
      CompletableFuture<Void> beside =
          Threads.start(() -> assertFault(Faults.BESIDE_ABORT, () -> Tenant.spin(started::countDown, null)));
      started.await();
      for (int fault = 0; fault < FAULTS; fault++) {
        assertFault(Reason.ABORT, Tenant::abort);
        Tenant.count();
      }
      beside.join();
      Sandboxes.terminate(Tenant.NAME);
    }
  }

  @Test
  @Tag("process")
  void faultThatNoCallSawIsThrownByTheNext() {
    Jvm.Outcome outcome = Jvm.sandboxed("read=" + directory).directory(directory).run(Background.class);
    outcome.success();
    assertEquals(2,
        outcome.err().lines().filter(line -> line.contains("sandbox \"background\" failed between calls")).count(),
        outcome.err());
  }

  static final class Background {
    private static final String NAME = "background";

    @Sandbox(SandboxClass = NAME) static native int level();
    @Sandbox(SandboxClass = NAME) static native void setLevelAndAbortOnceExists(int level, String file);

    public static void main(String[] arguments) throws IOException {
      failBetweenCalls(1);
      SandboxException fault = assertFault(Reason.ABORT, "failed between calls, and lost its state", Background::level);
      assertTrue(List.of(fault.getStackTrace()).toString().contains("libbackground.so"), fault::toString);
      assertEquals(1, level());

      failBetweenCalls(2);
      Sandboxes.resetGlobalSandbox(NAME);
      assertEquals(1, level());
    }

    private static void failBetweenCalls(int count) throws IOException {
      Path trigger = Path.of("trigger" + count);
      setLevelAndAbortOnceExists(9, trigger.toString());
      Files.createFile(trigger);
      Await.until("the agent has noticed", () -> Sandboxes.statistics(NAME).faults() == count);
    }
  }
}
