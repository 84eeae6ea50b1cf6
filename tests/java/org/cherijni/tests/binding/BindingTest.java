package org.cherijni.tests.binding;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Threads;
import org.junit.jupiter.api.Test;

class BindingTest {
  @Test
  void overloadsOfEveryType() {
    int[][] nested = {{1}};
    assertTrue(Shapes.echo(true));
    assertFalse(Shapes.echo(false));
    assertEquals(Byte.MIN_VALUE, Shapes.echo(Byte.MIN_VALUE));
    assertEquals(Character.MAX_VALUE, Shapes.echo(Character.MAX_VALUE));
    assertEquals(Short.MIN_VALUE, Shapes.echo(Short.MIN_VALUE));
    assertEquals(Integer.MIN_VALUE, Shapes.echo(Integer.MIN_VALUE));
    assertEquals(Long.MIN_VALUE + 1, Shapes.echo(Long.MIN_VALUE + 1));
    assertEquals(-0.0f, Shapes.echo(-0.0f));
    assertEquals(Math.PI, Shapes.echo(Math.PI));
    assertSame("text", Shapes.echo("text"));
    assertNull(Shapes.echo((String) null));
    assertSame(nested, Shapes.echo(nested));
  }

  @Test
  void argumentsOnTheStack() {
    assertEquals("-1 2 -3 4 65535 6 -7 8 -9000000000 10 1 12 3 14 -15 16 1 18 -19 20",
        Shapes.crowd((byte) -1, 2, (short) -3, 4, (char) 65535, 6, -7, 8, -9_000_000_000L, 10, true, 12, "abc", 14,
            (byte) -15, 16, null, 18, (short) -19, 20));
  }

  @Test
  void receiversAndOddNames() {
    Shapes shapes = new Shapes();
    assertSame(shapes, shapes.receiver());
    assertSame(Shapes.class, Shapes.staticReceiver());
    assertEquals(1, Shapes.under_score$andé中());
  }

  @Test
  void synchronizedMethodsHoldTheirLockAndLoseItOnAFault() {
    Shapes shapes = new Shapes();
    shapes.whileLocked(() -> assertTrue(Thread.holdsLock(shapes)));
    Shapes.whileClassLocked(() -> assertTrue(Thread.holdsLock(Shapes.class)));
    assertFault(Reason.TERMINATED, () -> shapes.whileLocked(() -> Sandboxes.terminate("shapes")));
    assertFalse(Thread.holdsLock(shapes));
  }

  @Test
  void ordinaryLibraryKeepsItsOwnMethodsAndCannotTakeAnnotatedOnes() {
    assertEquals(1, Rivalry.unannotated());
    assertEquals(2, Rivalry.annotated());
    assertFault(Reason.UNAVAILABLE, "nowhere.sandbox", Rivalry::annotatedButMissing);
    Rivalry.registerOwn();
    assertEquals(2, Rivalry.annotated());
    Rivalry.unregisterAll();
    assertEquals(2, Rivalry.annotated());
    assertFault(Reason.UNAVAILABLE, "nowhere.sandbox", Rivalry::annotatedButMissing);
  }

  @Test
  void registerNativesAffectsOnlyItsOwnInstanceAndAnnotatedMethods() {
    Registered first = new Registered();
    Registered second = new Registered();
    assertEquals(1, first.inObject());
    assertEquals(1, second.inObject());
    first.rebind();
    assertEquals(2, first.inObject());
    assertEquals(1, second.inObject());
    assertThrows(UnsatisfiedLinkError.class, first::unannotated);
  }

  @Test
  void staticInitialisersCallsAreRepeatedAfterAFault() {
    assertEquals(42, new Registered().readField());
    Registered.initIDs("a", 100);
    assertEquals(142, new Registered().readField());
    assertFault(Reason.ABORT, Registered::abort);
    assertEquals(42, new Registered().readField());
  }

  @Test
  void startDoesNotDeadlockWithAClassThatIsBeingInitialised() {
    CompletableFuture<Void> initialising = Threads.start(() -> assertEquals(1, Entangled.Late.FIRST));
    Entangled.INITIALISING.join();
    assertEquals(2, Entangled.count());
    initialising.join();
  }

  @Test
  void anyClassLoaderWillDoAndCanStillBeCollected() throws Exception {
    IntSupplier foreign = define(isolatedClassFile());
    assertEquals(new Isolated().getAsInt() + 1, foreign.getAsInt());
    WeakReference<ClassLoader> loader = new WeakReference<>(foreign.getClass().getClassLoader());
    foreign = null;
    Await.collectingUntil("the loader is collected", () -> loader.refersTo(null));
    assertEquals(new Isolated().getAsInt() + 1, define(isolatedClassFile()).getAsInt());
  }

  @Test
  void annotationFromALaterReleaseIsRefused() throws Exception {
    String file = new String(isolatedClassFile(), StandardCharsets.ISO_8859_1);
    IntSupplier foreign = define(file.replace("Global", "Thread").getBytes(StandardCharsets.ISO_8859_1));
    assertFault(Reason.UNAVAILABLE, "does not know the scope \"Thread\"", foreign::getAsInt);
  }

  private static byte[] isolatedClassFile() throws IOException {
    try (InputStream in = Isolated.class.getResourceAsStream("Isolated.class")) {
      return in.readAllBytes();
    }
  }

  /** In a loader that sees nothing but java.*, not even the annotation, and does not say what it is defining. */
  private static IntSupplier define(byte[] file) throws ReflectiveOperationException {
    class Hermit extends ClassLoader {
      final Class<?> defined = defineClass(null, file, 0, file.length);

      @Override
      protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("java.")) {
          throw new ClassNotFoundException(name);
        }
        return super.loadClass(name, resolve);
      }
    }
    return (IntSupplier) new Hermit().defined.getConstructor().newInstance();
  }
}
