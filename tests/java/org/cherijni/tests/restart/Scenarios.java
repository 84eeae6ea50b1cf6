package org.cherijni.tests.restart;

import static org.cherijni.tests.restart.Forgetful.NAME;
import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.Serializable;
import java.lang.ref.Cleaner;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.IntSupplier;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.SandboxListener;
import org.cherijni.SandboxStatistics.State;
import org.cherijni.Sandboxes;
import org.cherijni.tests.restart.com.sun.jna.CallbackReference;
import org.cherijni.tests.restart.com.sun.jna.Native;
import org.cherijni.tests.support.Await;
import org.junit.jupiter.api.function.Executable;

/** Takes the name of one of its methods, and a folder that the sandbox may write. */
final class Scenarios {
  private static Path diary;

  private Scenarios() {}

  public static void main(String[] arguments) throws Exception {
    diary = Path.of(arguments[1], "diary");
    Scenarios.class.getDeclaredMethod(arguments[0]).invoke(null);
    System.out.println("done");
  }

  static void crash() {
    assertFault(Reason.ABORT, Forgetful::crash);
  }

  static void assertRefused(String message, Executable call) {
    long faults = Sandboxes.statistics(NAME).faults();
    assertFault(Reason.USE_AFTER_FREE, message, call);
    assertEquals(faults, Sandboxes.statistics(NAME).faults());
  }

  static final class SetUp {
    static final long CHANGED = Forgetful.make(1);
    static final long[] LIST = {3};
    static final Forgetful.Box BOX = new Forgetful.Box(4);
    static final Object LISTENER = new Object();
    static final int INDEX = Forgetful.add(5);

    static {
      Forgetful.write(CHANGED, 2);
      Forgetful.makeIn(LIST);
      BOX.value = -1;
      Forgetful.listen(LISTENER);
      Forgetful.free(Forgetful.make(-1));
    }
  }

  static final class LaterSetUp {
    static final long MADE = Forgetful.make(6);

    static {
      Forgetful.write(SetUp.CHANGED, 7);
    }
  }

  static void setUp() {
    for (int call = 0; call < 100; call++) {
      Forgetful.free(Forgetful.make(0)); // These methods are past their first calls.
    }
    long inList = SetUp.LIST[0];
    long reusing = Forgetful.make(-2);
    crash();
    assertEquals(2, Forgetful.read(SetUp.CHANGED));
    assertEquals(6, Forgetful.read(LaterSetUp.MADE));
    for (int round = 0; round < 20; round++) {
      crash();
      assertEquals(7, Forgetful.read(SetUp.CHANGED));
      assertEquals(3, Forgetful.readFirst(SetUp.LIST));
      assertEquals(4, SetUp.BOX.read());
      assertEquals(5, Forgetful.get(SetUp.INDEX));
      assertEquals(6, Forgetful.read(LaterSetUp.MADE));
    }
    assertEquals(inList, SetUp.LIST[0]);
    assertEquals(-1, SetUp.BOX.value);
    assertSame(SetUp.LISTENER, Forgetful.listener());
    assertEquals(21, Sandboxes.statistics(NAME).restarts());
    assertThrows(SandboxException.class, () -> Forgetful.read(reusing));
  }

  static final class Writing {
    static final long WRITTEN = Forgetful.make(1);
    static final long UNTOUCHED = Forgetful.make(2);

    static {
      Forgetful.append(WRITTEN, diary.toString());
    }
  }

  static final class Differing {
    static final int SETTING = Forgetful.setting();
  }

  static final class Crashing {
    static {
      Forgetful.crashUnlessSet();
    }
  }

  static void work() throws Exception {
    long written = Writing.WRITTEN;
    crash();
    assertEquals(2, Forgetful.read(Writing.UNTOUCHED));
    assertThrows(SandboxException.class, () -> Forgetful.read(written));
    Forgetful.set(9);
    assertEquals(9, Differing.SETTING);
    crash();
    Forgetful.set(9);
    new Crashing();
    crash();
    assertEquals(2, Forgetful.read(Writing.UNTOUCHED));
    assertEquals("x", Files.readString(diary));
  }

  static final class Wrapped {
    private final long number;

    private Wrapped(long number) {
      this.number = checked(number);
    }

    static Wrapped of(int value) {
      return new Wrapped(Forgetful.addLong(value));
    }

    static long checked(long number) {
      if (number < 0) {
        throw new IllegalStateException();
      }
      return number;
    }

    int read() {
      return Forgetful.getLong(number);
    }
  }

  static final class Packed {
    final byte[] data = new byte[3];
    final int filled = Forgetful.pack(data);
    final int status = Forgetful.pack(data);
  }

  record Entry(int index) {}

  private static IntSupplier captured(int value) {
    int index = Forgetful.add(value);
    return () -> Forgetful.get(index);
  }

  static void stale() throws ReflectiveOperationException {
    stalePointers();
    oldPointerInCleaner();
    shownFields();
    cachedPointers();
    Sandboxes.resetGlobalSandbox(NAME);
    Wrapped wrapped = Wrapped.of(1);
    Forgetful.Printed printed = new Forgetful.Printed(1);
    Forgetful.Hidden hidden = new Forgetful.Hidden(1);
    IntSupplier captured = captured(1);
    Packed packed = new Packed();
    for (int round = 0; round < 2; round++) {
      crash();
      assertRefused("Scenarios$Wrapped.number", wrapped::read);
      assertEquals(2, Wrapped.of(2).read());
      assertEquals(2, new Forgetful.Printed(2).read());
      assertEquals(2, new Forgetful.Hidden(2).get());
      assertEquals(2, captured(2).getAsInt());
      assertRefused("Scenarios$Wrapped.number", wrapped::read);
      assertRefused("Forgetful$Printed.index", printed::read);
      assertRefused("Forgetful$Hidden.slot", hidden::get);
      assertRefused("from before the sandbox was restarted", captured::getAsInt);
      assertEquals("entry 1", printed.toString());
      assertEquals(3, Forgetful.unpack(packed.data, packed.filled));
      assertEquals(-3, Forgetful.explain(packed.status));
      assertEquals(State.NORMAL, Sandboxes.statistics(NAME).state());
    }

    Forgetful.Hidden unopened = new Forgetful.Hidden();
    crash();
    unopened.add(3);
    assertEquals(3, unopened.get());

    crash();
    Entry entry = new Entry(Forgetful.add(1));
    crash();
    assertRefused("Sandboxes.resetGlobalSandbox", () -> Forgetful.add(2));
    assertEquals(State.NEEDS_RESET, Sandboxes.statistics(NAME).state());
    assertRefused("Scenarios$Entry.index", () -> Forgetful.get(entry.index()));
    assertEquals(2, Forgetful.get(Forgetful.add(2)));
    Sandboxes.resetGlobalSandbox(NAME);
    assertEquals(entry.index(), Forgetful.add(2));
    assertEquals(State.NORMAL, Sandboxes.statistics(NAME).state());
  }

  private static void stalePointers() {
    long pointer = Forgetful.make(1);
    Forgetful.Box box = new Forgetful.Box(1);
    assertEquals(1, box.read());
    crash();
    long fresh = Forgetful.make(2);
    assertRefused("a pointer from before the sandbox was restarted (", () -> Forgetful.read(pointer));
    assertRefused("a pointer from before", box::read);
    assertRefused("a pointer from before", box::close);
    assertEquals(2, Forgetful.read(fresh));
    box.open();
    assertEquals(1, box.read());

    assertFault(Reason.USE_AFTER_FREE, () -> Forgetful.readDisguised(~pointer));
    assertEquals(3, Forgetful.read(Forgetful.make(3))); // The lock is free.
  }

  private static void oldPointerInCleaner() {
    Sandboxes.resetGlobalSandbox(NAME);
    for (int call = 0; call < 100; call++) {
      Forgetful.free(Forgetful.make(0)); // Opens a fast path, where there is one.
    }
    long pointer = Forgetful.make(1);
    Object[] owner = {new Object()};
    CompletableFuture<Void> cleaned = new CompletableFuture<>();
    Cleaner.create().register(owner[0], () -> cleaned.completeAsync(() -> {
      for (int call = 0; call < 100; call++) {
        Forgetful.free(Forgetful.make(0));
      }
      Forgetful.free(pointer);
      assertRefused("a pointer from before", () -> Forgetful.write(pointer, 0));
      return null;
    }, Runnable::run));
    crash();
    crash();
    long fresh = Forgetful.make(2);
    owner[0] = null;
    Await.collectingUntil("the cleaner has run", cleaned::isDone);
    cleaned.join();
    Runnable freeing = () -> assertRefused("a pointer from before", () -> Forgetful.free(pointer));
    freeing.run();
    CompletableFuture.runAsync(freeing, Scenarios::startDaemon).join();
    assertEquals(2, Forgetful.read(fresh));
  }

  private static void startDaemon(Runnable work) {
    Thread worker = new Thread(work);
    worker.setDaemon(true);
    worker.start();
  }

  private static void cachedPointers() {
    CallbackReference.callbackMap.put("first", Native.findSymbol("check"));
    crash();
    assertEquals(Map.of(), CallbackReference.callbackMap);
    CallbackReference.callbackMap.put("second", Native.findSymbol("check"));
    Forgetful.set(0);
    assertEquals(1, CallbackReference.callbackMap.size());
    Sandboxes.resetGlobalSandbox(NAME);
    Forgetful.set(0);
    assertEquals(Map.of(), CallbackReference.callbackMap);
  }

  static final class Shown {
    private final int index = add(1);

    public int index() {
      return index;
    }

    int read() {
      return get(index);
    }

    @Sandbox(SandboxClass = NAME) private native int add(int value);
    @Sandbox(SandboxClass = NAME) private native int get(int index);
  }

  @SuppressWarnings("serial")
  static final class Stored implements Serializable {
    private final int index = add(1);

    int read() {
      return get(index);
    }

    @Sandbox(SandboxClass = NAME) private native int add(int value);
    @Sandbox(SandboxClass = NAME) private native int get(int index);
  }

  /** Code that is not loaded yet could see these fields, so they keep their values. */
  private static void shownFields() throws ReflectiveOperationException {
    Sandboxes.resetGlobalSandbox(NAME);
    Shown shown = new Shown();
    Stored stored = new Stored();
    crash();
    assertEquals(1, new Shown().read());
    assertEquals(1, new Stored().read());
    assertRefused("Shown.index", shown::read);
    assertRefused("Stored.index", stored::read);
    assertEquals(0, Shown.class.getDeclaredField("index").getInt(shown));
    assertEquals(1, Stored.class.getDeclaredField("index").getInt(stored));
  }

  static void loose() throws Throwable {
    LooseNumbers.run();
  }

  static void keep() throws Exception {
    Limits.keep();
  }

  static void time() {
    Limits.time();
  }

  static void loop() throws InterruptedException {
    BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    SandboxListener listener =
        event -> heard.add(event.kind() + " " + event.sandbox() + " " + event.reason() + " " + Forgetful.setting());
    Forgetful.set(1);
    Sandboxes.addListener(listener);
    crash();
    assertEquals("FAULT forgetful Optional[ABORT] 0", heard.take());
    assertEquals("RESTART forgetful Optional.empty 0", heard.take());
    Sandboxes.removeListener(listener);

    for (int round = 0; round < 70; round++) {
      assertFault(Reason.ABORT, () -> Forgetful.crashIf(true));
      Forgetful.crashIf(false);
    }
    SandboxException fault;
    do {
      fault = assertThrows(SandboxException.class, Forgetful::crash);
    } while (fault.reason() == Reason.ABORT);
    assertEquals(Reason.UNAVAILABLE, fault.reason());
    assertTrue(fault.getMessage().contains("will not restart it for another"), fault::getMessage);
    assertEquals(State.BACKING_OFF, Sandboxes.statistics(NAME).state());
    assertEquals(0, Forgetful.setting());
    assertEquals(State.NORMAL, Sandboxes.statistics(NAME).state());
    crash();
  }
}
