package org.cherijni.tests.process;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.cherijni.Sandbox;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A library takes itself to be in the JVM's process, on the thread that called it. */
@Tag("process")
class IdentityTest {
  @Sandbox(SandboxClass = "identity") private static native long processId();

  @Sandbox(SandboxClass = "identity") private static native long threadId();

  @Sandbox(SandboxClass = "identity") private static native boolean signalsItself();

  @Sandbox(SandboxClass = "identity") private static native boolean cancelsAThreadThatReads();

  @Test
  void itsIdsAreTheJvms() throws IOException {
    assertEquals(ProcessHandle.current().pid(), processId());
    assertEquals(Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString(), "" + threadId());
  }

  @Test
  void signalsToThoseIdsReachTheSandbox() {
    assertTrue(signalsItself());
    assertTrue(cancelsAThreadThatReads());
  }
}
