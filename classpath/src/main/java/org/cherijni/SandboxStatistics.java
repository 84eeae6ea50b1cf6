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
    leakedReferences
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

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder("SandboxStatistics[");
    for (Figure figure : Figure.values()) {
      text.append(figure.ordinal() == 0 ? "" : ", ").append(figure).append('=').append(get(figure));
    }
    return text.append(']').toString();
  }

  private long get(Figure figure) {
    return figures[figure.ordinal()];
  }
}
