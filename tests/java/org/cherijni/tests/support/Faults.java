package org.cherijni.tests.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.junit.jupiter.api.function.Executable;

/** Assertions about faults. */
public final class Faults {
  /** What a sandbox's other calls get when one aborts. A process dies as a whole, so there all see the signal. */
  public static final Reason BESIDE_ABORT = Environment.isCapability() ? Reason.TERMINATED : Reason.ABORT;

  private Faults() {}

  public static SandboxException assertFault(Reason reason, Executable call) {
    SandboxException fault = assertThrows(SandboxException.class, call);
    assertEquals(reason, fault.reason(), fault::getMessage);
    return fault;
  }

  public static SandboxException assertFault(Reason reason, String messagePart, Executable call) {
    SandboxException fault = assertFault(reason, call);
    assertTrue(fault.getMessage().contains(messagePart), fault::getMessage);
    return fault;
  }
}
