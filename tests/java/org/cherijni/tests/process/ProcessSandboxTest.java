package org.cherijni.tests.process;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What follows from a sandbox being a process. */
@Tag("process")
class ProcessSandboxTest {
  @Test
  void closingAnObjectFromBeforeACrashSparesNewWork() {
    long before = Resident.open(1);
    assertFault(Reason.ABORT, "SIGABRT", Resident::crash);
    long after = Resident.open(2);
    assertFault(Reason.USE_AFTER_FREE, "before the sandbox was restarted (SIGABRT", () -> Resident.valueOf(before));
    assertFault(Reason.USE_AFTER_FREE, () -> Resident.close(before));
    assertEquals(2, Resident.valueOf(after));
  }

  @Test
  void anAddressNeverComesToNameAnotherBuffer() {
    ByteBuffer whole = ByteBuffer.allocateDirect(64).put(0, (byte) 1);
    ByteBuffer pool = ByteBuffer.allocateDirect(4096).put(0, (byte) 2);
    ByteBuffer kept = pool.slice(0, 64);
    long ofWhole = Resident.addressOf(whole.duplicate());
    Resident.addressOf(kept.duplicate());
    long ofKept = Resident.addressOf(kept);
    long ofDropped = Resident.addressOf(pool.slice(64, 64));
    Resident.addressOf(pool.slice(65, 64)); // The pool has used that memory again.
    System.gc();
    for (int offset = 128; offset < 2400; offset++) {
      Resident.addressOf(pool.slice(offset, 64));
    }
    assertEquals(1, Resident.valueOf(ofWhole));
    assertEquals(2, Resident.valueOf(ofKept));
    Resident.store(ofDropped, -1);
    assertEquals(-1, pool.getInt(64));
    Reference.reachabilityFence(List.of(whole, kept));
  }

  @Test
  void largeSlicesThatJavaHasDroppedUseNothingUp() {
    assertEquals("", Jvm.sandboxed("memory=32M").run(Slicer.class).success());
  }

  /** Lends more bytes than the sandbox has addresses. */
  static final class Slicer {
    public static void main(String[] arguments) {
      ByteBuffer pool = ByteBuffer.allocateDirect(64 << 20);
      for (int size = 60 << 20, round = 0; round < 800; round++) {
        ByteBuffer slice = pool.slice(0, size + round);
        Resident.valueOf(Resident.addressOf(slice));
        Reference.reachabilityFence(slice);
      }
    }
  }

  @Test
  void aBufferOverTheLibrarysMemoryIsThatMemory() {
    long handle = Resident.open(1);
    ByteBuffer buffer = Resident.wrap(handle, 4).order(ByteOrder.nativeOrder());
    buffer.putInt(0, 2);
    assertEquals(2, Resident.valueOf(handle));
    Resident.store(handle, 3);
    assertEquals(3, buffer.getInt(0));
    assertEquals(handle, Resident.addressOf(buffer));
    assertFault(Reason.ABORT, Resident::crash);
    assertNotEquals(handle, Resident.open(4));
    assertEquals(3, buffer.getInt(0));
  }

  @Test
  void theAddressOfJavasBufferStaysGoodAcrossCalls() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20).order(ByteOrder.nativeOrder());
    long address = Resident.addressOf(buffer);
    for (int offset = 0; offset < buffer.capacity(); offset += 4000) {
      buffer.putInt(offset, offset);
      assertEquals(offset, Resident.valueOf(address + offset));
      Resident.store(address + offset / 2, -offset);
      assertEquals(-offset, buffer.getInt(offset / 2));
    }
  }

  @Test
  void theLibrarysThreadCallsJavaWhichCallsTheLibrary() {
    long handle = Resident.open(0);
    AtomicReference<Thread> attached = new AtomicReference<>();
    Resident.runOnOwnThread(() -> {
      attached.set(Thread.currentThread());
      Resident.runOnOwnThread(() -> Resident.store(handle, 5));
    });
    assertEquals(5, Resident.valueOf(handle));
    assertNotSame(Thread.currentThread(), attached.get());
    Await.until("it is detached", () -> !attached.get().isAlive());
  }

  @Test
  void aCrashOnTheLibrarysThreadReachesTheCallThatWaitsForIt() {
    AtomicReference<SandboxException> inner = new AtomicReference<>();
    Runnable task = () -> inner.set(assertFault(Reason.ABORT, Resident::crash));
    assertFault(Reason.ABORT, "SIGABRT", () -> Resident.runOnOwnThread(task));
    Await.until("the library's thread has its exception too", () -> inner.get() != null);
    assertEquals(1, Resident.valueOf(Resident.open(1)));
  }

  @Test
  void aCrashInTheBackgroundIsLogged() {
    Jvm.Outcome outcome = Jvm.sandboxed().run(BackgroundCrash.class);
    assertEquals("1", outcome.success());
    assertTrue(outcome.err().contains("SIGABRT") && outcome.err().contains("crash_once_set"), outcome.err());
  }

  static final class BackgroundCrash {
    public static void main(String[] arguments) {
      long flag = Resident.open(0);
      ByteBuffer view = Resident.wrap(flag, 4);
      Resident.crashOnceSet(flag);
      view.putInt(1);
      Await.until("it is counted", () -> Sandboxes.statistics(Resident.NAME).faults() == 1);
      assertFault(Reason.ABORT, "SIGABRT", () -> Resident.open(1));
      System.out.println(Resident.valueOf(Resident.open(1)));
    }
  }

  @Test
  void theJvmsOwnChildrenKeepTheirExitStatus() throws Exception {
    List<Process> children = new ArrayList<>();
    for (int status = 0; status < 5; status++) {
      Resident.processId();
      children.add(new ProcessBuilder("sh", "-c", "read line; exit " + status).start());
      assertFault(Reason.ABORT, Resident::crash);
    }
    Resident.processId();
    for (int status = 0; status < 5; status++) {
      children.get(status).getOutputStream().close();
      assertEquals(status, children.get(status).waitFor());
    }
  }

  @Test
  @Tag("child-process")
  void nothingOutlivesAJvmThatIsKilled() throws Exception {
    Process jvm = Jvm.sandboxed().command(Victim.class.getName()).start();
    try (BufferedReader out = jvm.inputReader()) {
      Path file = Path.of(out.readLine());
      List<ProcessHandle> processes = jvm.descendants().toList();
      assertEquals(2, processes.size());
      assertTrue(Files.exists(file));
      jvm.destroyForcibly().waitFor();
      Await.until("its processes have ended", () -> processes.stream().noneMatch(ProcessSandboxTest::isRunning));
      assertTrue(Files.notExists(file.getParent().getParent()));
    } finally {
      jvm.destroyForcibly();
    }
  }

  static final class Victim {
    public static void main(String[] arguments) throws InterruptedException {
      Resident.crashOnceSet(Resident.open(0)); // A thread that never ends.
      System.out.println(Resident.createTemporaryFile());
      Thread.sleep(Long.MAX_VALUE);
    }
  }

  @Test
  void aShutdownHookHasItsSandboxWhenEveryProcessIsAskedToStop() throws Exception {
    Process jvm = Jvm.sandboxed().command(Service.class.getName()).start();
    try (BufferedReader out = jvm.inputReader()) {
      assertEquals("ready", out.readLine());
      jvm.descendants().forEach(ProcessHandle::destroy);
      jvm.toHandle().destroy();
      // C's output to a pipe comes when its stream is flushed: here at the crash, and at the exit.
      assertEquals(List.of("Java: 1", "C: 1", "Java: 2", "C: 2"), out.lines().toList());
      assertEquals(128 + 15, jvm.waitFor());
    } finally {
      jvm.destroyForcibly();
    }
  }

  static final class Service {
    public static void main(String[] arguments) throws InterruptedException {
      long handle = Resident.open(1);
      Runtime.getRuntime().addShutdownHook(new Thread(() -> {
        print(handle);
        assertFault(Reason.ABORT, Resident::crash);
        print(Resident.open(2));
      }));
      System.out.println("ready");
      Thread.sleep(Long.MAX_VALUE);
    }

    private static void print(long handle) {
      Resident.print(handle);
      System.out.println("Java: " + Resident.valueOf(handle));
    }
  }

  /** In a container, nothing may reap an orphan. */
  private static boolean isRunning(ProcessHandle process) {
    try {
      return !Files.readString(Path.of("/proc/" + process.pid() + "/status")).contains("State:\tZ");
    } catch (IOException gone) {
      return false;
    }
  }

  @Test
  @Tag("child-process")
  void theDemonstrationShowsACrashAndARecovery() {
    ProcessBuilder demonstration = new ProcessBuilder(Environment.SOURCE.resolve("scripts/run-crash-demo").toString());
    demonstration.environment().put("JAVA_HOME", System.getProperty("java.home"));
    String out = Jvm.finish(demonstration).success();
    assertTrue(out.matches("(?s).*exit status [1-9].*of byte\\[1024].*recovered"), out);
  }
}
