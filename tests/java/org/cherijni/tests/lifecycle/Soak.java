package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What {@code make soak} runs. Its name keeps it out of {@code make check}. */
@Tag("capability")
class Soak {
  private static final int ROUNDS = 10;
  private static final int CALLS = 1_000_000;
  private static final int FAULTS = 10_000;

  @Test
  void nothingGrows(@TempDir Path directory) throws IOException, InterruptedException {
    Path policy =
        Files.writeString(directory.resolve("policy.toml"), "version = 1\n[sandbox.tenant]\nsweep_references = true\n");
    assertEquals(0,
        Jvm.sandboxed("policy=" + policy)
            .flags(Footprint.FLAGS)
            .command(Soak.class.getName())
            .inheritIO()
            .start()
            .waitFor());
  }

  public static void main(String[] arguments) {
    Footprint warm = null;
    for (int round = 1; round <= ROUNDS; round++) {
      // On new threads each time, and with no reset meanwhile: only the scanner can get these leaks back.
      Threads.runAll(Threads.PLATFORM, 4, thread -> leak(CALLS / 4));
      Await.collectingUntil(
          "the leaks are collected", () -> Tenant.statistics().references() + Tenant.statistics().buffers() < 100);
      for (int fault = 0; fault < FAULTS; fault++) {
        Tenant.allocate(10_000, (byte) 1);
        leak(10);
        assertFault(Reason.ABORT, Tenant::abort);
      }
      Await.collectingUntil("the objects' sandboxes are freed", () -> Tenant.statistics().instances() == 0);
      Footprint now = Footprint.now();
      System.out.println("round " + round + ": " + now);
      warm = round <= 3 ? now : warm;
      assertTrue(now.kibibytes() < warm.kibibytes() * 1.1, "memory grew");
      assertTrue(now.descriptors() <= warm.descriptors(), "descriptors grew");
      assertTrue(now.mappings() < warm.mappings() * 1.1, "mappings grew");
    }
    Tenant.churn(100_000_000);
    System.out.println("100 million malloc and free pairs in one call: " + Footprint.now());
    System.out.println(Tenant.statistics());
  }

  private static void leak(int calls) {
    for (int call = 0; call < calls; call++) {
      switch (call % 100) {
        case 0 -> Tenant.keepReference(new byte[100]);
        case 1 -> Tenant.keepElements(new byte[100]);
        case 2 -> Tenant.keepBuffer(ByteBuffer.allocateDirect(100));
        case 3 -> Tenant.churn(100);
        default -> assertEquals(call, Tenant.sum(new int[] {call}));
      }
      if (call % 1000 == 999) {
        assertEquals(1, new Tenant().countInObject());
      }
    }
  }
}
