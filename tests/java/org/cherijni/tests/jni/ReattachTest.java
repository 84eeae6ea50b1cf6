package org.cherijni.tests.jni;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.function.IntConsumer;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** As a thread detaches, the JVM gives it back the signal mask that it came with. Timeouts need a signal. */
@Tag("capability")
class ReattachTest {
  private static native void attachTwice(IntConsumer task);

  @Test
  void aThreadThatBlocksSignalsAndAttachesAgainStillTimesOut() {
    Jvm jvm = Jvm.sandboxed("timeout=200ms").flags("-agentpath:" + Environment.plainLibrary("reattach"));
    assertEquals("TIMEOUT\nTIMEOUT", jvm.run(ReattachTest.class).success());
  }

  public static void main(String[] arguments) {
    attachTwice(round -> FastPathTest.main(arguments));
  }
}
