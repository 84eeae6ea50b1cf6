package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Exit handlers, destructors and streams, at each way in which a sandbox ends. */
class NormalEndTest {
  private static final String WHOLE = "atexit destructor buffered";

  @TempDir private Path directory;

  private Jvm sandboxed(String... options) {
    List<String> all = new ArrayList<>(List.of(options));
    all.add("write=" + directory);
    return Jvm.sandboxed(all.toArray(String[] ::new)).directory(directory);
  }

  private static String read(Path file) {
    try {
      return Files.exists(file) ? Files.readString(file) : "";
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String read(String file) {
    return read(Path.of(file));
  }

  private String written(String file) {
    return read(directory.resolve(file));
  }

  @Test
  void runAtEveryEndButAFaultOrTermination() {
    Jvm.Outcome outcome = sandboxed().run(EveryEnd.class);
    outcome.success();
    assertEquals(List.of(WHOLE, WHOLE), List.of(written("exit"), written("exit-object")));
    assertEquals(List.of("", ""), List.of(written("fault"), written("terminate")));
    assertEquals(2, outcome.err().lines().count(), outcome.err());
    assertTrue(outcome.err().contains("sandbox \"diary\" did not end cleanly"), outcome.err());
  }

  static final class EveryEnd {
    private static final Diary KEPT = new Diary();

    public static void main(String[] arguments) {
      Diary.beginInMethod("method", Diary.PLAIN, null);
      assertEquals(WHOLE, read("method"));
      assertFault(Reason.ABORT, () -> Diary.beginInMethod("crash", Diary.CRASH, null));

      Diary closed = new Diary();
      closed.beginInObject("close", Diary.PLAIN, null);
      Sandboxes.close(closed);
      assertEquals(WHOLE, read("close"));

      new Diary().beginInObject("collect", Diary.PLAIN, null);
      Await.collectingUntil("the object's sandbox has ended", () -> read("collect").equals(WHOLE));

      Diary.beginGlobal("reset", Diary.PLAIN, null);
      Sandboxes.resetGlobalSandbox(Diary.NAME);
      assertEquals(WHOLE, read("reset"));

      Diary.beginGlobal("reset-in-call", Diary.PLAIN, null);
      Diary.around(() -> {
        Sandboxes.resetGlobalSandbox(Diary.NAME);
        assertEquals("", read("reset-in-call"));
      });
      Await.until("the last call has left", () -> read("reset-in-call").equals(WHOLE));

      Diary.beginGlobal("fault", Diary.PLAIN, null);
      assertFault(Reason.ABORT, Diary::abort);
      Diary.beginGlobal("terminate", Diary.PLAIN, null);
      Sandboxes.terminate(Diary.NAME);

      Diary.beginGlobal("exit", Diary.PLAIN, null);
      KEPT.beginInObject("exit-object", Diary.PLAIN, null);
      Runtime.getRuntime().addShutdownHook(new Thread(() -> assertTrue(Diary.hasBegun())));
    }
  }

  @Test
  void daemonThreadNeverSeesTheLibraryAfterItsEnd() {
    Jvm.Outcome outcome = sandboxed().run(BusyAtExit.class);
    assertEquals(new Jvm.Outcome(7, "", ""), outcome);
    assertEquals(WHOLE, written("exit"));
  }

  static final class BusyAtExit {
    public static void main(String[] arguments) throws InterruptedException {
      CountDownLatch calling = new CountDownLatch(1);
      Thread caller = new Thread(() -> {
        while (Diary.hasBegun()) {
          calling.countDown();
        }
        System.out.println("called a fresh sandbox");
      });
      // Gives the caller time to do harm, by joining it for as long as a test may idle.
      Diary.beginGlobal("exit", Diary.CALL_JAVA, () -> {
        try {
          caller.join(200);
        } catch (InterruptedException e) {
          throw new AssertionError(e);
        }
      });
      caller.setDaemon(true);
      caller.start();
      calling.await();
      Diary.around(() -> System.exit(7));
    }
  }

  @Test
  void handlerThatNeverReturnsIsEndedEvenInJava() {
    Jvm.Outcome outcome = sandboxed("timeout=2s").run(Stuck.class);
    outcome.success();
    assertEquals(List.of("atexit ", "atexit "), List.of(written("reset"), written("exit")));
    String line = "cheri-jni: sandbox \"diary\" did not end cleanly, so output that it had buffered may be lost: "
        + "its exit handlers took longer than 2000 ms. To allow more, raise timeout=.";
    assertEquals(List.of(line, line), outcome.err().lines().toList());
  }

  static final class Stuck {
    public static void main(String[] arguments) {
      Diary.beginGlobal("reset", Diary.HANG, null);
      Sandboxes.resetGlobalSandbox(Diary.NAME);
      Diary.beginGlobal("exit", Diary.CALL_JAVA, new CompletableFuture<Void>()::join);
    }
  }

  private Jvm withPlugIns() throws IOException {
    String rebuilt =
        Environment.isCapability() ? "sandbox_file = '" + Environment.KIND.classes() + "/diary.sandbox'\n" : "";
    Path policy = Files.writeString(
        directory.resolve("policy.toml"), "version = 1\n[sandbox.plugin]\nlibraries = ['libdiary*']\n" + rebuilt);
    return sandboxed("policy=" + policy).flags("--enable-native-access=ALL-UNNAMED");
  }

  @SuppressWarnings("unchecked")
  private static void deploy(String file) throws ReflectiveOperationException {
    URL[] classes = {PlugIn.class.getProtectionDomain().getCodeSource().getLocation()};
    Class<?> type = new URLClassLoader(classes, null).loadClass("org.cherijni.tests.lifecycle.PlugIn");
    ((Consumer<String>) type.getConstructor().newInstance()).accept(file);
  }

  // The heap is large enough that nothing but the agent collects it.
  @Test
  void deadLoadersLibrariesEndAndLeaveRoomForNewOnes() throws IOException {
    ProcessBuilder command = withPlugIns().flags("-Xms1g", "-Xmn900m").command(Redeploy.class.getName());
    command.command().addAll(0, List.of("prlimit", "--nofile=128"));
    Jvm.Outcome outcome = Jvm.finish(command);
    assertEquals(new Jvm.Outcome(0, "", ""), outcome);
    assertEquals("unload " + WHOLE, written("0"));
    for (int copy = 0; copy < Redeploy.COPIES; copy++) {
      assertEquals(WHOLE, written(Integer.toString(copy)).replace("unload ", ""), "copy " + copy);
    }
  }

  static final class Redeploy {
    static final int COPIES = 130;

    public static void main(String[] arguments) throws ReflectiveOperationException {
      for (int copy = 0; copy < COPIES; copy++) {
        deploy(Integer.toString(copy));
      }
    }
  }
}
