package org.cherijni;

/** What one sandbox class has done since the JVM started, and what its instances hold now. */
public final class SandboxStatistics {
  // In the order of Figure in jvm/agent/reporting/statistics.h. Not a record, so that figures can be added.
  private enum Figure {
    calls,
    faults,
    resets,
    instances,
    memory,
    references,
    buffers,
    scans,
    leakedBuffers,
    leakedReferences,
    restarts,
    state
  }

  /** How a sandbox class's Global instance is doing. Later releases may add states. */
  public enum State {
    // In the order of State in jvm/agent/reporting/statistics.h.
    /** It is running, or will start at the next call. */
    NORMAL,
    /**
       Java holds numbers from before a restart, and calls with those fail until {@link Sandboxes#resetGlobalSandbox}.
     */
    NEEDS_RESET,
    /** It keeps failing with no call returning in between, so the methods that fail are refused for a while. */
    BACKING_OFF
  }

  private final long[] figures;

  SandboxStatistics(long[] figures) {
    this.figures = figures;
  }

  /** {@return the calls from Java that were begun} */
  public long calls() {
    return get(Figure.calls);
  }

  /** {@return the instances that ended in a fault or a timeout} */
  public long faults() {
    return get(Figure.faults);
  }

  /** {@return the instances that lost their state: to a fault, a timeout, a reset or termination} */
  public long resets() {
    return get(Figure.resets);
  }

  /** {@return the instances that hold state or run a call now} */
  public long instances() {
    return get(Figure.instances);
  }

  /** {@return the bytes of memory that they use} */
  public long memory() {
    return get(Figure.memory);
  }

  /** {@return the global and weak global references that they hold} */
  public long references() {
    return get(Figure.references);
  }

  /** {@return the arrays, strings and direct buffers that they have on loan} */
  public long buffers() {
    return get(Figure.buffers);
  }

  /** {@return the background scans} */
  public long scans() {
    return get(Figure.scans);
  }

  /** {@return the loans that scans let go, because the sandbox no longer pointed to them} */
  public long leakedBuffers() {
    return get(Figure.leakedBuffers);
  }

  /** {@return the global references that scans found the sandbox to have lost} */
  public long leakedReferences() {
    return get(Figure.leakedReferences);
  }

  /** {@return the Global instances that were set up in place of another} */
  public long restarts() {
    return get(Figure.restarts);
  }

  /** {@return how the Global instance is doing} */
  public State state() {
    return State.values()[(int) get(Figure.state)];
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder("SandboxStatistics[");
    for (Figure figure : Figure.values()) {
      text.append(figure.ordinal() == 0 ? "" : ", ").append(figure).append('=');
      text.append(figure == Figure.state ? state() : get(figure));
    }
    return text.append(']').toString();
  }

  private long get(Figure figure) {
    return figures[figure.ordinal()];
  }
}
