package org.cherijni.tests.monitoring;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.management.JMException;
import javax.management.JMX;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException.Reason;
import org.cherijni.SandboxMXBean;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MonitoringTest {
  @Sandbox(SandboxClass = "observed") private static native void keep(Object object);
  @Sandbox(SandboxClass = "observed") private static native void abort();
  @Sandbox(SandboxClass = "observed") private static native int open(String path);

  @Test
  void flightRecorderSeesFaultsDenialsResetsAndScans(@TempDir Path directory) throws IOException {
    Path secret = Files.writeString(directory.toRealPath().resolve("secret"), "");
    Path file = directory.resolve("recording.jfr");
    Sandboxes.resetGlobalSandbox("observed");
    try (Recording recording = new Recording()) {
      recording.start();
      assertEquals(-1, open(secret.toString()));
      assertFault(Reason.ABORT, MonitoringTest::abort);
      long scans = Sandboxes.statistics("observed").scans();
      keep("something to scan for");
      Await.until("it is scanned", () -> Sandboxes.statistics("observed").scans() > scans);
      Sandboxes.resetGlobalSandbox("observed");
      Await.until("the scanner has committed its event", () -> !events(recording, file, "Scan").isEmpty());

      RecordedEvent fault = events(recording, file, "Fault").get(0);
      assertEquals("ABORT", fault.getString("reason"));
      RecordedEvent denial = events(recording, file, "Denial").get(0);
      assertEquals(
          List.of("READ_PATH", secret.toString()), List.of(denial.getString("kind"), denial.getString("target")));
      assertEquals(List.of(false, true),
          events(recording, file, "Reset").stream().map(reset -> reset.getBoolean("afterFault")).sorted().toList());
    }
  }

  private static List<RecordedEvent> events(Recording recording, Path file, String type) {
    try {
      recording.dump(file);
      return RecordingFile.readAllEvents(file)
          .stream()
          .filter(event -> event.getEventType().getName().equals("org.cherijni." + type))
          .filter(event -> event.getString("sandbox").equals("observed"))
          .toList();
    } catch (IOException e) {
      throw new AssertionError(e);
    }
  }

  @Test
  void statisticsAreAnMxBean() throws JMException {
    keep("held");
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    ObjectName name = new ObjectName("org.cherijni:type=Sandbox,name=observed");
    Await.until("it is registered", () -> server.isRegistered(name));
    SandboxMXBean bean = JMX.newMXBeanProxy(server, name, SandboxMXBean.class);
    long calls = bean.getCalls();
    long faults = bean.getFaults();
    assertEquals(1, bean.getReferences());
    assertFault(Reason.ABORT, MonitoringTest::abort);
    assertEquals(List.of(calls + 1, faults + 1, 0L), List.of(bean.getCalls(), bean.getFaults(), bean.getReferences()));
  }

  @Test
  void neitherIsStartedForAnApplicationThatDoesNotUseIt() {
    String loaded = Jvm.sandboxed().flags("-Xlog:class+load").run(Quiet.class).success();
    assertTrue(loaded.contains("org.cherijni.SandboxException"));
    assertFalse(loaded.contains("jdk.jfr.") || loaded.contains("javax.management."));
  }

  static final class Quiet {
    @Sandbox(SandboxClass = "observed") private static native void absent();

    public static void main(String[] arguments) {
      assertFault(Reason.UNAVAILABLE, Quiet::absent);
    }
  }
}
