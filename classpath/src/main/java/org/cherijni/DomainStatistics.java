package org.cherijni;

import java.time.Duration;

/** What one {@link Domain} has used since it was first started, and what it holds now. */
public final class DomainStatistics {
  private final long calls;
  private final Duration processorTime;
  private final long nativeMemory;

  DomainStatistics(long calls, Duration processorTime, long nativeMemory) {
    this.calls = calls;
    this.processorTime = processorTime;
    this.nativeMemory = nativeMemory;
  }

  /** {@return the calls that were begun through its capabilities} */
  public long calls() {
    return calls;
  }

  /** {@return the processor time of its Java and native code. That of Java threads is sampled, every 10 ms or so.} */
  public Duration processorTime() {
    return processorTime;
  }

  /** {@return the bytes that its sandboxes use now} */
  public long nativeMemory() {
    return nativeMemory;
  }

  @Override
  public String toString() {
    return "DomainStatistics[calls=" + calls + ", processorTime=" + processorTime + ", nativeMemory=" + nativeMemory
        + ']';
  }
}
