package org.cherijni.tests.domains;

import static org.cherijni.tests.domains.Domains.runnable;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.cherijni.Domain;
import org.cherijni.RevokedException;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.domains.Service.Action;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;

/** A domain's sandboxes, its policy, its end and its accounts. */
class DomainTest {
  private final Domain domain = Domains.builder("first").start();
  private final Service service = Domains.service(domain);

  @AfterEach
  void terminate() {
    domain.terminate();
  }

  @Test
  void domainsShareNoStateEvenOfOneLibraryFile() {
    try (Domain second = Domains.builder("second").start()) {
      Service other = Domains.service(second);
      for (Service each : new Service[] {service, other}) {
        assertEquals(1, each.callAnnotated(Action.COUNT));
        assertEquals(1, each.callLoaded(Action.COUNT));
        assertEquals(1, each.countInJava());
      }
      SandboxException fault = assertFault(Reason.ABORT, () -> other.callLoaded(Action.CRASH));
      assertEquals("second/plug_in", fault.sandbox());
      assertEquals(2, service.callLoaded(Action.COUNT));
      assertEquals(1, Sandboxes.statistics("second/plug_in").faults());
    }
  }

  @Test
  void eachHasItsOwnPolicy(@TempDir Path directory) {
    try (Domain writer = Domains.builder("writer", "write=" + directory, "timeout=50ms").start()) {
      Service other = Domains.service(writer);
      assertFalse(service.createFromC(directory + "/refused"));
      assertFalse(Files.exists(directory.resolve("refused")));
      assertFault(Reason.TIMEOUT, () -> other.callAnnotated(Action.SPIN));
    }
    try (Domain writer = Domains.builder("writer", "write=" + directory).start()) {
      assertTrue(Domains.service(writer).createFromC(directory + "/granted"));
    }
  }

  @Test
  void aLearnedPolicyIsWrittenAtTermination(@TempDir Path directory) throws IOException {
    Path policy = directory.resolve("learned.toml");
    String file = Files.createDirectory(directory.resolve("data")) + "/file";
    for (String option : new String[] {"learn=", "policy="}) {
      try (Domain learner = Domains.builder("learner", option + policy).start()) {
        assertTrue(Domains.service(learner).createFromC(file));
      }
    }
  }

  @Test
  void startingAgainRenewsBothHalves() {
    service.countInJava();
    service.callLoaded(Action.COUNT);
    service.callAnnotated(Action.COUNT);
    domain.terminate();
    assertFalse(domain.isRunning());
    assertThrows(RevokedException.class, () -> Domains.service(domain));
    domain.start();
    assertThrows(RevokedException.class, service::countInJava);
    Service renewed = Domains.service(domain);
    assertEquals(1, renewed.countInJava());
    assertEquals(1, renewed.callLoaded(Action.COUNT));
    assertEquals(1, renewed.callAnnotated(Action.COUNT));
  }

  @Test
  void terminatingEndsNativeCalls() {
    CompletableFuture<Void> loaded = startRevoked(() -> service.callLoaded(Action.SPIN));
    CompletableFuture<Void> annotated = startRevoked(() -> service.callAnnotated(Action.SPIN));
    Await.until("both are in C", () -> {
      try {
        return Sandboxes.statistics("first/plug_in").instances() == 2;
      } catch (IllegalArgumentException notYet) {
        return false;
      }
    });
    domain.terminate();
    loaded.join();
    annotated.join();
    assertEquals(0, domain.statistics().nativeMemory());
  }

  @Test
  void terminatingWakesACallerAndLeavesItUninterrupted() {
    AtomicReference<Thread> caller = new AtomicReference<>();
    CompletableFuture<Void> call =
        startRevoked(() -> service.runThenSleep(runnable(() -> caller.set(Thread.currentThread()))));
    Await.until("it sleeps", () -> caller.get() != null && caller.get().getState() == Thread.State.TIMED_WAITING);
    domain.terminate();
    call.join();
  }

  @Test
  void aTerminatedDomainIsNotReturnedTo() {
    assertThrows(RevokedException.class, () -> service.runThenSleep(runnable(() -> {
      domain.terminate();
      assertFalse(Thread.currentThread().isInterrupted());
    })));
  }

  @Test
  void itsOwnThreadsCanCallNoOneAfterwards() throws InterruptedException {
    CompletableFuture<Thread> ticking = new CompletableFuture<>();
    service.startTicking(runnable(() -> ticking.complete(Thread.currentThread())));
    Thread thread = ticking.join();
    domain.terminate();
    Await.until("the thread ends", () -> !thread.isAlive());
  }

  @Test
  void itsClassesAreCollectedThoughCapabilitiesAreKept() {
    WeakReference<ClassLoader> loader = Domains.loaderOf(service);
    service.litter();
    service.callAnnotated(Action.COUNT);
    SandboxException fault = assertFault(Reason.ABORT, () -> service.callLoaded(Action.CRASH));
    domain.terminate();
    Await.collectingUntil("the loader is collected", () -> loader.get() == null);
    assertThrows(RevokedException.class, service::countInJava);
    assertEquals(Reason.ABORT, fault.reason());
  }

  @Test
  void itsEndedThreadsDoNotKeepItsClasses() {
    WeakReference<ClassLoader> loader = Domains.loaderOf(service);
    CompletableFuture<Void> hasCalled = new CompletableFuture<>();
    service.startSleeping(runnable(() -> hasCalled.complete(null)));
    hasCalled.join();
    domain.terminate();
    Await.collectingUntil("the loader is collected", () -> loader.get() == null);
  }

  @Test
  @EnabledForJreRange(min = JRE.JAVA_22)
  void theForeignFunctionApiLoadsNothingUnconfined() {
    assertEquals(null, service.openAsForeign(Environment.plainLibrary("plug_in").toString()));
    assertEquals(1, Sandboxes.statistics("first/plug_in").instances());
    assertEquals(1, service.callLoaded(Action.COUNT));
  }

  @Test
  void accountsForCallsMemoryAndProcessorTime() {
    try (Domain idle = Domains.builder("idle").start()) {
      long calls = domain.statistics().calls();
      service.callLoaded(Action.FILL);
      service.callAnnotated(Action.FILL);
      assertEquals(calls + 2, domain.statistics().calls());
      Await.until("the memory is counted", () -> domain.statistics().nativeMemory() >= 64 << 20);
      workUntilCharged(() -> service.callLoaded(Action.WORK));
      workUntilCharged(() -> service.canLoad("no.such.Class"));
      Duration used = domain.statistics().processorTime();
      domain.terminate();
      assertTrue(domain.statistics().processorTime().compareTo(used) >= 0);
      assertEquals(Duration.ZERO, idle.statistics().processorTime());
    }
  }

  private void workUntilCharged(Runnable work) {
    Duration wanted = domain.statistics().processorTime().plusMillis(30);
    Await.until("the time is charged", () -> {
      for (int i = 0; i < 100; i++) {
        work.run();
      }
      return domain.statistics().processorTime().compareTo(wanted) >= 0;
    });
  }

  private static CompletableFuture<Void> startRevoked(Runnable call) {
    return Threads.start(() -> {
      assertEquals(
          "domain \"first\" has been terminated", assertThrows(RevokedException.class, call::run).getMessage());
      assertFalse(Thread.currentThread().isInterrupted());
    });
  }
}
