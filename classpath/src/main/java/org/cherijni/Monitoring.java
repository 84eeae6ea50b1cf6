package org.cherijni;

import java.nio.charset.StandardCharsets;

/** The agent's way in to Flight Recorder and JMX. Each has its own class, as a runtime may lack either module. */
final class Monitoring {
  private Monitoring() {}

  /** Takes an Event of jvm/agent/reporting/monitoring.h. */
  static void commit(int type, byte[] sandbox, byte[] detail, long first, long second, long third) {
    Events.commit(type, decode(sandbox), decode(detail), first, second, third);
  }

  static void register(byte[] sandbox) throws Exception {
    ManagedSandbox.register(decode(sandbox));
  }

  private static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }
}
