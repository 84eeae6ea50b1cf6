package org.cherijni.tests.lifecycle;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each limit stops in a child JVM what this one, with the defaults, allows. */
class LimitTest {
  private static final int MEGABYTE = 1 << 20;

  @Test
  void defaultsAllowAllOfThis() {
    Limited.allocate();
    assertEquals(1, Tenant.useStack(2 * MEGABYTE));
    Limited.makeReferences();
    List<Tenant> tenants = List.of(new Tenant(), new Tenant(), new Tenant(), new Tenant());
    tenants.forEach(tenant -> assertEquals(1, tenant.countInObject()));
    tenants.forEach(Sandboxes::close);
    Sandboxes.resetGlobalSandbox(Tenant.NAME);
  }

  @Test
  void memoryStackReferencesAndInstances(@TempDir Path directory) throws IOException {
    Path policy = Files.writeString(directory.resolve("policy.toml"),
        "version = 1\n[sandbox.tenant]\nstack = \"1M\"\nreferences = 100\ninstances = 3\n");
    assertEquals("limited", Jvm.sandboxed("policy=" + policy, "memory=32M").run(Limited.class).success());
  }

  @Test
  void time() {
    assertEquals(
        "timed out", Jvm.sandboxed("timeout=1s").flags("-XX:+UseSerialGC", "-Xmx32m").run(Late.class).success());
  }

  static final class Limited {
    static void allocate() {
      for (int block = 0; block < 256; block++) {
        Tenant.allocate(MEGABYTE, (byte) 1);
      }
    }

    static void makeReferences() {
      for (int count = 0; count < 101; count++) {
        Tenant.keepReference(count);
      }
    }

    public static void main(String[] arguments) {
      assertFault(Reason.LIMIT_EXCEEDED, "memory", Limited::allocate);
      assertEquals(1, Tenant.useStack(MEGABYTE / 2));
      assertFault(Reason.STACK_OVERFLOW, () -> Tenant.useStack(2 * MEGABYTE));
      assertFault(Reason.LIMIT_EXCEEDED, "references", Limited::makeReferences);

      List<Tenant> tenants = List.of(new Tenant(), new Tenant(), new Tenant());
      tenants.forEach(Tenant::countInObject);
      assertFault(Reason.LIMIT_EXCEEDED, "3 instances", new Tenant()::countInObject);
      Sandboxes.close(tenants.get(0));
      for (int garbage = 0; garbage < 3; garbage++) {
        assertEquals(1, new Tenant().countInObject()); // Each makes room by having the last one collected.
      }
      assertEquals(2, tenants.get(1).countInObject());
      System.out.println("limited");
    }
  }

  static final class Late {
    static volatile Object garbage;

    public static void main(String[] arguments) {
      // The collector has to wait for the array, and the timeout must not wait for the collector.
      Thread allocator = new Thread(() -> {
        while (true) {
          garbage = new byte[10_000];
        }
      });
      allocator.setDaemon(true);
      Tenant.count();
      allocator.start();
      int[] held = Environment.isCapability() ? new int[1] : null;
      assertFault(Reason.TIMEOUT, "1000 ms", () -> Tenant.spin(null, held));
      assertFault(Reason.TIMEOUT, () -> Tenant.spinInMethod(null));
      assertEquals(1, Tenant.count());
      assertEquals(2, Tenant.statistics().faults());
      System.out.println("timed out");
    }
  }
}
