package org.cherijni.tests.lifecycle;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Footprint;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("capability")
class ScaleTest {
  @Test
  void hundredThousandObjectSandboxes() {
    System.out.println(Jvm.sandboxed().flags(Footprint.FLAGS).run(Crowd.class).success());
  }

  static final class Crowd {
    private static final int COUNT = 100_000;

    public static void main(String[] arguments) {
      List<Tenant> tenants = new ArrayList<>(COUNT);
      Tenant.count();
      Footprint empty = Footprint.now();
      for (int index = 0; index < COUNT; index++) {
        tenants.add(new Tenant());
        assertEquals(1, tenants.get(index).countInObject());
      }
      tenants.forEach(tenant -> assertEquals(2, tenant.countInObject()));
      assertEquals(COUNT + 1, Tenant.statistics().instances());
      long used = Footprint.now().kibibytes() - empty.kibibytes();
      assertTrue(used < 32L * COUNT, used + " KiB");

      tenants.clear();
      Await.collectingUntil("all are freed", () -> Tenant.statistics().instances() == 1);
      Await.until("their memory is given back", () -> Footprint.now().kibibytes() - empty.kibibytes() < used / 10);
      System.out.printf("%,d sandboxes took %.1f KiB each, and %.1f KiB once collected%n", COUNT, (double) used / COUNT,
          (double) (Footprint.now().kibibytes() - empty.kibibytes()) / COUNT);
    }
  }
}
