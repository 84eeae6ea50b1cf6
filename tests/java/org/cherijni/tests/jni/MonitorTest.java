package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A sandbox may hold a monitor across calls, but never beyond its own life, and exits only its own. */
class MonitorTest {
  private final Object lock = new Object();

  private static Script enter(Object object) {
    return Script.of(s -> s.call("MonitorEnter", object));
  }

  private static Script exit(Object object) {
    return Script.of(s -> s.call("MonitorExit", object));
  }

  private static Executor threads(boolean virtual) throws ReflectiveOperationException {
    assumeTrue(!virtual || Environment.JDK >= 21);
    return virtual ? Threads.virtual() : Threads.PLATFORM;
  }

  private static void end(String how) {
    switch (how) {
      case "reset" -> Sandboxes.resetGlobalSandbox(Script.SANDBOX);
      case "revoke" -> Sandboxes.revokeGlobalSandbox(Script.SANDBOX);
      default -> assertFault(Reason.ABORT, Script.of(s -> s.call("FatalError", "stop"))::run);
    }
  }

  private void awaitUnlocked() {
    Await.until("another thread gets the monitor", Threads.start(() -> {
      synchronized (lock) {
        lock.notify();
  }
})::isDone);
}

@Test
void javasMonitorCannotBeExited() {
  synchronized (lock) {
    enter(lock).run();
    assertEquals(0, exit(lock).run());
    assertThrows(IllegalMonitorStateException.class, exit(lock)::run);
    assertTrue(Thread.holdsLock(lock));
  }
  assertFalse(Thread.holdsLock(lock));
}

@Test
void anotherInstancesOrThreadsMonitorCannotBeExited() {
  enter(lock).run();
  assertThrows(IllegalMonitorStateException.class, exit(lock)::runApart);
  Threads.start(() -> assertThrows(IllegalMonitorStateException.class, exit(lock)::run)).join();
  assertTrue(Thread.holdsLock(lock));
  assertEquals(0, exit(lock).run());
  assertFalse(Thread.holdsLock(lock));
}

@Test
void anInstanceThatEndsWithItsCallKeepsNoMonitor() {
  enter(lock).runApart();
  assertFalse(Thread.holdsLock(lock));
}

@ParameterizedTest
@ValueSource(strings = {"reset", "revoke", "fault"})
void aMonitorIsUnlockedWhenItsOwnThreadEndsTheInstance(String how) {
  enter(lock).run();
  enter(lock).run();
  end(how);
  assertFalse(Thread.holdsLock(lock));
}

@ParameterizedTest
@ValueSource(strings = {"reset", "revoke", "fault"})
void otherwiseItIsUnlockedByTheThreadsNextCall(String how) {
  enter(lock).run();
  Threads.start(() -> end(how)).join();
  assertThrows(IllegalMonitorStateException.class, exit(lock)::run);
  assertFalse(Thread.holdsLock(lock));
}

@ParameterizedTest
@ValueSource(booleans = {false, true})
void aMonitorIsUnlockedWhenItsThreadEnds(boolean virtual) throws ReflectiveOperationException {
  CompletableFuture.runAsync(enter(lock)::run, threads(virtual)).join();
  awaitUnlocked();
}

/** Each waits for all the others while it holds its monitor, so they share carriers and move between them. */
@Test
void aVirtualThreadTakesItsMonitorsWithIt() throws ReflectiveOperationException {
  assumeTrue(Environment.JDK >= 24, "before, a monitor pins its thread");
  Object[] locks = java.util.stream.Stream.generate(Object::new).limit(16).toArray();
  Phaser all = new Phaser(locks.length);
  Threads.runAll(Threads.virtual(), locks.length, index -> {
    enter(locks[index]).run();
    all.arriveAndAwaitAdvance();
    try {
      assertThrows(IllegalMonitorStateException.class, exit(locks[(index + 1) % locks.length])::run);
    } finally {
      all.arriveAndAwaitAdvance();
    }
    assertTrue(Thread.holdsLock(locks[index]));
    assertEquals(0, exit(locks[index]).run());
    assertFalse(Thread.holdsLock(locks[index]));
  });
}

@Test
void monitorsCannotDeadlock() {
  Object[] locks = {new Object(), new Object()};
  Phaser bothHoldOne = new Phaser(2);
  List<String> messages = Collections.synchronizedList(new ArrayList<>());
  Threads.runAll(Threads.PLATFORM, 2, index -> {
    Script script = new Script();
    script.call("MonitorEnter", locks[index]);
    script.callBack(bothHoldOne::arriveAndAwaitAdvance);
    script.call("MonitorEnter", locks[1 - index]);
    messages.add(assertThrows(SandboxException.class, script::run).getMessage());
    assertFalse(Thread.holdsLock(locks[0]) || Thread.holdsLock(locks[1]));
  });
  assertTrue(messages.stream().anyMatch(message -> message.contains("would deadlock")), messages::toString);
}

@Test
void aDeadlockWithJavaCanBeTerminated() {
  Object wanted = new Object();
  CompletableFuture<Void> hasFirst = new CompletableFuture<>();
  Script script = new Script();
  script.call("MonitorEnter", lock);
  script.callBack(() -> hasFirst.complete(null));
  script.call("MonitorEnter", wanted);
  synchronized (wanted) {
    CompletableFuture<Void> call = Threads.start(() -> assertFault(Reason.TERMINATED, script::run));
    hasFirst.join();
    LockSupport.parkNanos(50_000_000); // The test holds either way, but means to find the call waiting.
    Sandboxes.terminate(Script.SANDBOX);
    Await.until("the call has ended", call::isDone);
    call.join();
  }
}
}
