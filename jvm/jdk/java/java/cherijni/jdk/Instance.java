package java.cherijni.jdk;

import org.cherijni.SandboxException;

/** One run of a sandbox, from its start until a fault or a reset. A pointer means something only in its own. */
final class Instance {
  final long number;
  volatile boolean hasEnded;
  volatile int setUpCallsMade;
  private final Adapter adapter;

  Instance(Adapter adapter, long number) {
    this.adapter = adapter;
    this.number = number;
  }

  /** Throws {@link Replaced}, {@link SandboxException} or what the library throws. */
  long run(Call call) {
    try {
      return call.function.callIn(number, call.objects, call.numbers);
    } catch (Replaced replaced) {
      hasEnded = true;
      throw replaced;
    }
  }

  /** For a call that only gives something up, as the end of the instance does too. Says whether it returned. */
  boolean runIfAlive(Call call) {
    try {
      run(call);
      return true;
    } catch (Replaced | SandboxException ended) {
      return false; // A fault has been logged.
    }
  }

  /** Ends the instance, which has given an impossible result, and throws. */
  Error refuse(String result) {
    try {
      Agent.end(adapter.library, number, "it gave " + result);
    } catch (Replaced replaced) {
      hasEnded = true;
    }
    throw adapter.lost(result);
  }
}
