package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("capability")
class ScannerTest {
  @BeforeEach
  void reset() {
    Sandboxes.resetGlobalSandbox(Tenant.NAME);
  }

  private static WeakReference<Object> lendBuffer() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(1).put(0, (byte) 7);
    Tenant.keepBuffer(buffer);
    return new WeakReference<>(buffer);
  }

  private static WeakReference<Object> lendArray() {
    byte[] array = {7};
    Tenant.keepElements(array);
    return new WeakReference<>(array);
  }

  private static void awaitScan() {
    long scans = Tenant.statistics().scans();
    Tenant.count();
    Await.until("the sandbox is scanned", () -> Tenant.statistics().scans() > scans);
  }

  private static void assertKeptUntilForgotten(WeakReference<Object> lent, boolean inPlace) {
    long leaked = Tenant.statistics().leakedBuffers();
    awaitScan();
    System.gc();
    assertFalse(inPlace && lent.refersTo(null)); // A copy does not need its original.
    assertEquals(1, Tenant.statistics().buffers());
    assertEquals(7, Tenant.keptByte());
    Tenant.forgetBytes();
    Await.collectingUntil(
        "it is let go", () -> lent.refersTo(null) && Tenant.statistics().leakedBuffers() == leaked + 1);
    assertEquals(0, Tenant.statistics().buffers());
  }

  @Test
  void directBufferLivesWhileTheSandboxPointsToIt() {
    assertKeptUntilForgotten(lendBuffer(), true);
  }

  @Test
  void arrayThatIsNeverReleasedIsLetGo() {
    assertKeptUntilForgotten(lendArray(), false);
  }

  @Test
  void sandboxThatIsNeverIdleIsScanned() throws InterruptedException {
    CountDownLatch started = new CountDownLatch(1);
    CompletableFuture<Void> call =
        Threads.start(() -> assertFault(Reason.TERMINATED, () -> Tenant.spin(started::countDown, null)));
    try {
      started.await();
      WeakReference<Object> lost = lendBuffer();
      WeakReference<Object> kept = lendBuffer();
      Await.collectingUntil("the lost buffer is let go", () -> lost.refersTo(null));
      assertFalse(kept.refersTo(null));
      assertEquals(7, Tenant.keptByte());
    } finally {
      Sandboxes.terminate(Tenant.NAME);
    }
    call.join();
  }

  @Test
  void lostReferenceIsReportedButKept() {
    Jvm.Outcome outcome = Jvm.sandboxed().run(Loser.class);
    assertEquals("in C, in a long", outcome.success());
    assertTrue(outcome.err().contains("no longer mentions 1 of its global references"), outcome.err());
  }

  @Test
  void lostReferenceIsSweptIfThePolicyAsks(@TempDir Path directory) throws IOException {
    Path policy =
        Files.writeString(directory.resolve("policy.toml"), "version = 1\n[sandbox.tenant]\nsweep_references = true\n");
    assertEquals("in C, INVALID_HANDLE", Jvm.sandboxed("policy=" + policy).run(Loser.class).success());
  }

  static final class Loser {
    public static void main(String[] arguments) {
      Tenant.keepReference("in C");
      long reference = Tenant.referenceAsLong("in a long");
      Await.until("the leak is found", () -> Tenant.statistics().leakedReferences() == 1);
      System.out.print(Tenant.keptReference() + ", ");
      try {
        System.out.println(Tenant.referenceFromLong(reference));
      } catch (SandboxException fault) {
        System.out.println(fault.reason());
      }
    }
  }
}
