package org.cherijni;

/** A sandbox class's {@link SandboxStatistics}, as the platform MBean {@code org.cherijni:type=Sandbox,name=NAME}. */
public interface SandboxMXBean {
  /** {@return the calls from Java that were begun} */
  long getCalls();

  /** {@return the instances that ended in a fault or a timeout} */
  long getFaults();

  /** {@return the instances that lost their state: to a fault, a timeout, a reset or termination} */
  long getResets();

  /** {@return the instances that hold state or run a call now} */
  long getInstances();

  /** {@return the bytes of memory that they use} */
  long getMemory();

  /** {@return the global and weak global references that they hold} */
  long getReferences();

  /** {@return the arrays, strings and direct buffers that they have on loan} */
  long getBuffers();

  /** {@return the background scans} */
  long getScans();

  /** {@return the loans that scans let go, because the sandbox no longer pointed to them} */
  long getLeakedBuffers();

  /** {@return the global references that scans found the sandbox to have lost} */
  long getLeakedReferences();

  /** {@return the Global instances that were set up in place of another} */
  long getRestarts();

  /** {@return how the Global instance is doing} */
  SandboxStatistics.State getState();
}
