package org.cherijni;

import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/** The MXBean of the sandboxes that have one name. */
final class ManagedSandbox implements SandboxMXBean {
  private final String sandbox;

  private ManagedSandbox(String sandbox) {
    this.sandbox = sandbox;
  }

  static void register(String sandbox) throws JMException {
    String value = sandbox.matches("[\\w.+-]+") ? sandbox : ObjectName.quote(sandbox);
    ObjectName name = new ObjectName("org.cherijni:type=Sandbox,name=" + value);
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    if (!server.isRegistered(name)) {
      server.registerMBean(new ManagedSandbox(sandbox), name);
    }
  }

  @Override
  public long getCalls() {
    return Sandboxes.statistics(sandbox).calls();
  }

  @Override
  public long getFaults() {
    return Sandboxes.statistics(sandbox).faults();
  }

  @Override
  public long getResets() {
    return Sandboxes.statistics(sandbox).resets();
  }

  @Override
  public long getInstances() {
    return Sandboxes.statistics(sandbox).instances();
  }

  @Override
  public long getMemory() {
    return Sandboxes.statistics(sandbox).memory();
  }

  @Override
  public long getReferences() {
    return Sandboxes.statistics(sandbox).references();
  }

  @Override
  public long getBuffers() {
    return Sandboxes.statistics(sandbox).buffers();
  }

  @Override
  public long getScans() {
    return Sandboxes.statistics(sandbox).scans();
  }

  @Override
  public long getLeakedBuffers() {
    return Sandboxes.statistics(sandbox).leakedBuffers();
  }

  @Override
  public long getLeakedReferences() {
    return Sandboxes.statistics(sandbox).leakedReferences();
  }

  @Override
  public long getRestarts() {
    return Sandboxes.statistics(sandbox).restarts();
  }

  @Override
  public SandboxStatistics.State getState() {
    return Sandboxes.statistics(sandbox).state();
  }
}
