package org.cherijni.tests.domains;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.cherijni.Domain;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.domains.Service.Action;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;

/** What {@code make soak} runs. Its name keeps it out of {@code make check}. */
class Soak {
  private static final int WARM_ROUNDS = 3;
  private static final int ROUNDS = 10;
  private static final int CYCLES = 100;

  @Test
  void aThousandCyclesLeaveNothing() throws IOException, InterruptedException {
    assertEquals(0,
        Jvm.sandboxed()
            .flags(Footprint.FLAGS)
            .flags("--enable-native-access=ALL-UNNAMED")
            .command(Soak.class.getName())
            .inheritIO()
            .start()
            .waitFor());
  }

  public static void main(String[] arguments) {
    Domain domain = Domains.builder("cycled").start();
    Footprint warm = null;
    for (int round = 1 - WARM_ROUNDS; round <= ROUNDS; round++) {
      List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
      for (int cycle = 0; cycle < CYCLES; cycle++) {
        Service service = Domains.service(domain);
        loaders.add(Domains.loaderOf(service));
        service.litter();
        assertFault(Reason.ABORT, () -> service.callLoaded(Action.CRASH));
        assertFault(Reason.ABORT, () -> service.callAnnotated(Action.CRASH));
        domain.terminate();
        domain.start();
      }
      Await.collectingUntil("the loaders are collected", () -> loaders.stream().allMatch(each -> each.get() == null));
      Footprint now = Footprint.now();
      System.out.println("round " + round + ": " + now);
      warm = round <= 0 ? now : warm;
      assertTrue(now.kibibytes() < warm.kibibytes() * 1.03, "memory grew");
      assertTrue(now.descriptors() <= warm.descriptors() + 2, "descriptors grew");
      assertTrue(now.mappings() < warm.mappings() * 1.1, "mappings grew");
    }
  }
}
