package org.cherijni;

import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;

/** Flight Recorder events. Their names and fields are public interface. */
final class Events {
  // In the order of Event::Type in jvm/agent/reporting/monitoring.h.
  private enum Type { FAULT, DENIAL, RESET, SCAN }

  @Category("cheri-jni")
  abstract static class SandboxEvent extends Event {
    @Label("Sandbox") String sandbox;
  }

  @Name("org.cherijni.Fault")
  @Label("Sandbox Fault")
  @Description("A call threw SandboxException, or a sandbox failed between calls")
  static final class Fault extends SandboxEvent {
    @Label("Reason") String reason;
    @Label("Message") String message;
  }

  @Name("org.cherijni.Denial")
  @Label("Sandbox Denial")
  @Description("The policy or the application refused a request")
  static final class Denial extends SandboxEvent {
    @Label("Kind") String kind;
    @Label("Target") String target;
  }

  @Name("org.cherijni.Reset")
  @Label("Sandbox Reset")
  @Description("An instance lost its state")
  static final class Reset extends SandboxEvent {
    @Label("After a Fault") boolean afterFault;
  }

  @Name("org.cherijni.Scan")
  @Label("Sandbox Scan")
  @Description("An instance was searched for what it no longer mentions")
  @StackTrace(false)
  static final class Scan extends SandboxEvent {
    @Label("Time Taken") @Timespan long timeTaken;
    @Label("Buffers Let Go") long leakedBuffers;
    @Label("References Lost") long leakedReferences;
  }

  private Events() {}

  static void commit(int type, String sandbox, String detail, long first, long second, long third) {
    SandboxEvent event = create(Type.values()[type], detail, first, second, third);
    event.sandbox = sandbox;
    event.commit();
  }

  private static SandboxEvent create(Type type, String detail, long first, long second, long third) {
    switch (type) {
      case FAULT:
        Fault fault = new Fault();
        fault.reason = SandboxException.Reason.values()[(int) first].name();
        fault.message = detail;
        return fault;
      case DENIAL:
        Denial denial = new Denial();
        denial.kind = SandboxRequest.Kind.values()[(int) first].name();
        denial.target = detail;
        return denial;
      case RESET:
        Reset reset = new Reset();
        reset.afterFault = first != 0;
        return reset;
      default:
        Scan scan = new Scan();
        scan.timeTaken = first;
        scan.leakedBuffers = second;
        scan.leakedReferences = third;
        return scan;
    }
  }
}
