package org.cherijni.tests.domains;

import static org.cherijni.tests.domains.Domains.runnable;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileNotFoundException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.cherijni.Capability;
import org.cherijni.Domain;
import org.cherijni.DomainException;
import org.cherijni.RevokedException;
import org.cherijni.tests.domains.Service.Parcel;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What passes between domains, and how. No native code runs, so one kind of sandbox is enough. */
@Tag("capability")
class CapabilityTest {
  private final Domain domain = Domains.builder("one").start();
  private final Service service = Domains.service(domain);

  /** Shared with no domain. */
  public interface Secret extends Runnable {}

  /** Has every kind of parameter, result and method. */
  public interface Kinds extends Comparable<String>, Runnable {
    static int unreachable() {
      return 0;
    }

    default String describe(boolean z, long j, byte b, int[][] array, double d, char c, short s, float f, String text) {
      return List.of(z, j, b, array[0][0], d, c, s, f, text).toString();
    }

    default double half(long value) {
      return value / 2.0;
    }

    default long round(float value) {
      return Math.round(value);
    }

    default float narrow(double value) {
      return (float) value;
    }

    default boolean isUpper(char value) {
      return Character.isUpperCase(value);
    }

    @Override
    default int compareTo(String other) {
      return other.length();
    }

    @Override boolean equals(Object other);
  }

  /** No stub can implement it. */
  public sealed interface Closed {
    /** The only one. */
    record Only() implements Closed {}
  }

  private record Private() implements java.io.Serializable {}

  @AfterEach
  void terminate() {
    domain.terminate();
  }

  private Object roundTrip(Object value) {
    service.swap(value);
    return service.swap(null);
  }

  private static void assertRefused(Class<? extends Exception> type, String message, Executable call) {
    assertEquals(message, assertThrows(type, call).getMessage());
  }

  @Test
  void seesTheJdkAndItsOwnJarsOnly() {
    assertTrue(service.canLoad("java.sql.Driver"));
    assertTrue(service.canLoad("org.cherijni.SandboxException"));
    assertFalse(service.canLoad(Test.class.getName()));
    ClassLoader own = Thread.currentThread().getContextClassLoader();
    assertTrue(service.hasOwnContextLoader());
    assertSame(own, Thread.currentThread().getContextClassLoader());
  }

  @Test
  void passesEveryKindOfValue() {
    AtomicInteger runs = new AtomicInteger();
    Kinds target = runs::incrementAndGet;
    Capability<Kinds> capability = Capability.of(Kinds.class, target);
    Kinds kinds = capability.get();
    assertEquals("[true, 1099511627776, -2, 3, 0.25, x, -5, 1.5, end]",
        kinds.describe(true, 1L << 40, (byte) -2, new int[][] {{3}}, 0.25, 'x', (short) -5, 1.5f, "end"));
    assertEquals(List.of(1.5, 3L, 0.5f, true, 2),
        List.of(kinds.half(3), kinds.round(2.6f), kinds.narrow(0.5), kinds.isUpper('A'), kinds.compareTo("ab")));
    kinds.run();
    assertEquals(1, runs.get());

    capability.revoke();
    assertThrows(RevokedException.class, () -> kinds.half(1));
    assertTrue(kinds.equals(capability.get()));
    assertEquals(Kinds.class.getName() + " of the application", kinds.toString());
    assertRefused(IllegalArgumentException.class,
        Closed.class.getName() + " cannot be implemented outside its module or package",
        () -> Capability.of(Closed.class, new Closed.Only()));
  }

  @Test
  void countsTheCallsOfThreadsThatHaveEnded() throws InterruptedException {
    long before = domain.statistics().calls();
    for (int round = 0; round < 3; round++) {
      List<Thread> threads = Stream
                                 .generate(() -> new Thread(() -> {
                                   for (int i = 0; i < 1000; i++) {
                                     service.canLoad("java.lang.String");
                                   }
                                 }))
                                 .limit(4)
                                 .toList();
      threads.forEach(Thread::start);
      for (Thread thread : threads) {
        thread.join();
      }
      System.gc();
    }
    assertEquals(12_000, domain.statistics().calls() - before);
  }

  @Test
  void copiesArgumentsAndResults() {
    int[] numbers = {1, 2};
    service.swap(numbers);
    numbers[0] = 9;
    assertArrayEquals(new int[] {1, 2}, (int[]) service.swap(null));

    List<Object> list = new ArrayList<>(List.of("a", Map.of(1, Service.Action.SPIN), Path.of("/p"), String.class));
    service.swap(list);
    List<Object> before = List.copyOf(list);
    list.clear();
    assertEquals(before, service.swap(null));
  }

  @Test
  void copiesOnlyWhatRemainsOfABuffer() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4).put(new byte[] {1, 2, 3, 4}).position(1).limit(3);
    ByteBuffer copy = (ByteBuffer) roundTrip(buffer);
    buffer.put(1, (byte) 9);
    assertEquals(ByteBuffer.wrap(new byte[] {2, 3}), copy.clear());
    assertTrue(copy.isDirect());
  }

  @Test
  void passesCapabilitiesByReferenceAtAnyDepth() {
    AtomicInteger runs = new AtomicInteger();
    Runnable callback = runnable(runs::incrementAndGet);
    int[] contents = {7};
    Parcel copy = (Parcel) roundTrip(new Parcel(Optional.of("x"), List.of(contents, contents), callback));
    assertSame(callback, copy.callback());
    assertEquals(Optional.of("x"), copy.label());
    assertNotSame(contents, copy.contents().get(0));
    assertSame(copy.contents().get(0), copy.contents().get(1));
    copy.callback().run();
    assertEquals(1, runs.get());
  }

  @Test
  void refusesWhatCannotBeCopied() {
    String inward = "cannot copy a value to domain \"one\": ";
    assertRefused(DomainException.class, inward + "java.lang.Thread is not a capability, a record or Serializable",
        () -> service.swap(List.of(Thread.currentThread())));
    assertRefused(DomainException.class, inward + "the class " + Private.class.getName() + " is not shared with it",
        () -> service.swap(new Private()));
    assertRefused(DomainException.class, inward + "the class " + Secret.class.getName() + " is not shared with it",
        () -> service.swap(Capability.of(Secret.class, () -> {}).get()));
    String outward = "cannot copy a value to the application: the class " + PlugIn.class.getName();
    assertRefused(DomainException.class, outward + "$Own is not shared with it", service::ownObject);
    assertRefused(DomainException.class, outward + " is not shared with it", service::ownClass);
    assertThrows(DomainException.class, service::ownPath);
    assertNull(service.swap(null));
  }

  @Test
  void anOwnExceptionArrivesAsItsSharedSuperclass() {
    FileNotFoundException thrown = assertThrows(FileNotFoundException.class, service::throwOwnException);
    assertEquals(FileNotFoundException.class, thrown.getClass());
    assertEquals(PlugIn.class.getName() + "$OwnException: outer", thrown.getMessage());
    assertEquals("throwOwnException", thrown.getStackTrace()[0].getMethodName());
    assertEquals(FileNotFoundException.class, thrown.getSuppressed()[0].getClass());
  }

  @Test
  void eitherSideRevokesWhatItMade() {
    UnaryOperator<String> shouter = service.shouter();
    assertEquals("HI", shouter.apply("hi"));
    service.revokeOwn();
    assertRefused(RevokedException.class, "domain \"one\" has revoked this java.util.function.UnaryOperator",
        () -> shouter.apply("hi"));

    Capability<Runnable> callback = Capability.of(Runnable.class, () -> {});
    callback.revoke();
    assertTrue(callback.isRevoked());
    assertRefused(RevokedException.class, "the application has revoked this java.lang.Runnable",
        () -> service.runThenSleep(callback.get()));
    assertEquals(1, service.countInJava());
  }

  @Test
  void aCapabilityPassedToAnotherDomainEndsWithItsOwn() {
    try (Domain other = Domains.builder("other").start()) {
      Service holder = Domains.service(other);
      holder.swap(service);
      domain.terminate();
      Service held = (Service) holder.swap(null);
      assertRefused(RevokedException.class, "domain \"one\" has been terminated", held::countInJava);
      assertEquals(1, holder.countInJava());
    }
  }

  @Test
  void mistakesInTheDescriptionAreNamed() {
    assertRefused(IllegalArgumentException.class, "domain \"a\": /no/such.jar does not exist, or cannot be read",
        () -> Domain.builder("a").jars(Path.of("/no/such.jar")).start());
    assertRefused(IllegalArgumentException.class,
        "domain \"a\": bad option \"wirte=x\": there is no such option. Did you mean \"write\"?",
        () -> Domain.builder("a").policy("wirte=x").start());
    assertRefused(IllegalArgumentException.class,
        "the shared class " + Service.class.getName() + " mentions " + Service.Action.class.getName()
            + ". Share that too.",
        () -> Domain.builder("a").share(Service.class).start());
    assertRefused(IllegalStateException.class, "domain \"one\" is running. Terminate it first.", domain::start);
  }

  @Test
  void failuresToCreateAreNamed() {
    String cannot = "domain \"one\" cannot make a ";
    assertRefused(DomainException.class, cannot + "a.B: java.lang.ClassNotFoundException: a.B",
        () -> domain.create(Runnable.class, "a.B"));
    String broken = PlugIn.Broken.class.getName();
    assertRefused(DomainException.class, cannot + broken + ": java.lang.IllegalStateException: not today",
        () -> domain.create(Runnable.class, broken));
    assertRefused(DomainException.class,
        cannot + broken + ": java.lang.ClassCastException: " + Secret.class.getName()
            + " is not shared with the domain",
        () -> domain.create(Secret.class, broken));
  }
}
