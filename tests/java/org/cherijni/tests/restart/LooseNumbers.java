package org.cherijni.tests.restart;

import static org.cherijni.tests.restart.Forgetful.NAME;
import static org.cherijni.tests.restart.Scenarios.assertRefused;
import static org.cherijni.tests.restart.Scenarios.crash;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.fail;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxStatistics.State;
import org.cherijni.Sandboxes;
import org.cherijni.tests.restart.com.sun.jna.Native;
import org.cherijni.tests.support.Environment;
import org.junit.jupiter.api.function.Executable;

/** Old indices that are in no int or long field. Each class has native methods of its own, for one table in C. */
final class LooseNumbers {
  private static final String OLD = "since before the sandbox was restarted";

  private LooseNumbers() {}

  static void run() throws Throwable {
    // The first needs nothing to have been released. The last two stay suspect, as their later calls are not seen.
    List<Executable> cases = List.of(Statuses::run, Harmless::run, Checked::run, Computed::run, Unnamed::run,
        Reused::run, Interned::run, Local::run, BriefLocal::run, OtherThread::run, OnToField::run, InArray::run,
        InList::run, Later::run, PassedOn::run, Reflected::run, Narrow::run, Filled::run, SetByC::run, Wrapped::run,
        Hot::run, Streamed::run);
    for (Executable each : cases) {
      Sandboxes.resetGlobalSandbox(NAME);
      each.execute();
    }
  }

  private static void assertAmbiguous(Executable call) {
    assertRefused("call Sandboxes.resetGlobalSandbox", call);
    assertEquals(State.NEEDS_RESET, Sandboxes.statistics(NAME).state());
  }

  /** A lambda would put the number in a field. */
  private static Executable rethrown(SandboxException fault) {
    return () -> {
      throw fault;
    };
  }

  private static void assertNormal() {
    assertEquals(State.NORMAL, Sandboxes.statistics(NAME).state());
  }

  static final class Local {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      int old = add(1);
      crash();
      try {
        fail("it read " + get(old));
      } catch (SandboxException e) {
        assertRefused("Local.get was passed 0, which Java may have had from", rethrown(e));
      }
      add(2);
      try {
        fail("it read " + get(old));
      } catch (SandboxException e) {
        assertAmbiguous(rethrown(e));
      }
      Sandboxes.resetGlobalSandbox(NAME);
      assertEquals(3, get(add(3)));
      assertNormal();
    }
  }

  /** Its old indices are out of use by the time that there are new ones. */
  static final class BriefLocal {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      int first = add(1);
      assertEquals(1, get(first));
      crash();
      for (int round = 0; round < 9; round++) {
        int index = add(round);
        try {
          assertEquals(round, get(index));
        } finally {
          assertEquals(round, get(index));
        }
        crash();
        try {
          fail("it read " + get(index));
        } catch (SandboxException e) {
          assertRefused(OLD, rethrown(e));
        }
      }
      assertNormal();
    }
  }

  static final class OtherThread {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() throws Exception {
      ExecutorService threads = Environment.JDK < 21
          ? Executors.newSingleThreadExecutor()
          : (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
      CompletableFuture<Void> added = new CompletableFuture<>();
      CompletableFuture<Void> restarted = new CompletableFuture<>();
      CompletableFuture<Void> done = CompletableFuture.runAsync(() -> {
        int old = add(1);
        added.complete(null);
        restarted.join();
        assertAmbiguous(() -> get(old));
      }, threads);
      threads.shutdown();
      added.join();
      crash();
      add(2);
      restarted.complete(null);
      done.join();
    }
  }

  /** It is in a local variable at the restart, and in a field afterwards. */
  static final class OnToField {
    private static int kept = -1;

    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void keepAcrossRestart() {
      int old = add(1);
      crash();
      Forgetful.set(0);
      kept = old;
    }

    static void run() {
      keepAcrossRestart();
      add(2);
      assertAmbiguous(() -> get(kept));
    }
  }

  static final class InArray {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      byte[] old = {(byte) add(1)};
      crash();
      add(2);
      assertAmbiguous(() -> get(old[0] & 0xFF));
      assertEquals(3, get(add(3))); // No old object had this index.
    }
  }

  static final class InList {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      List<Integer> old = new ArrayList<>(List.of(add(1)));
      crash();
      assertRefused(OLD, () -> get(old.get(0)));
      crash();
      add(2);
      assertAmbiguous(() -> get(old.get(0)));
    }
  }

  /** Its first calls, which are all that is seen, give no sign that it counts. */
  static final class Hot {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static AtomicInteger fill() {
      AtomicInteger last = new AtomicInteger();
      for (int count = 0; count < 50; count++) {
        last.set(add(count));
        get(new AtomicInteger(255).get());
      }
      return last;
    }

    static void run() {
      for (int count = 0; count < 100; count++) {
        add(0);
        Forgetful.empty();
      }
      AtomicInteger old = fill();
      crash();
      fill();
      assertAmbiguous(() -> get(old.get()));
    }
  }

  /** The code that uses it is loaded after the restart. */
  static final class Later {
    static int[] old;

    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static final class Reader {
      static void read() {
        get(old[0]);
      }
    }

    static void read() {
      Reader.read();
    }

    static void run() {
      old = new int[] {add(1)};
      assertEquals(1, get(0));
      crash();
      add(2);
      assertAmbiguous(Later::read);
    }
  }

  /** It goes from a local variable to a class that is loaded after the restart. */
  static final class PassedOn {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    record Reader(int index) {
      int read() {
        return get(index);
      }
    }

    static void run() {
      int old = add(1);
      crash();
      add(2);
      assertAmbiguous(new Reader(old)::read);
    }
  }

  static final class Reflected {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() throws Exception {
      Method add = Reflected.class.getDeclaredMethod("add", int.class);
      Method get = Reflected.class.getDeclaredMethod("get", int.class);
      Object old = add.invoke(null, 1);
      crash();
      add.invoke(null, 2);
      assertAmbiguous(() -> {
        try {
          get.invoke(null, old);
        } catch (ReflectiveOperationException e) {
          throw e.getCause();
        }
      });
    }
  }

  static final class Streamed {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      int[] old = IntStream.range(0, 20).map(Streamed::add).skip(10).toArray();
      crash();
      assertRefused(OLD, () -> IntStream.of(old).map(Streamed::get).sum());
    }
  }

  /** A field has it after all, so new objects work. */
  static final class Narrow {
    private final short index;

    Narrow(int value) {
      index = (short) add(value);
    }

    int read() {
      return get(index);
    }

    @Sandbox(SandboxClass = NAME) private native int add(int value);
    @Sandbox(SandboxClass = NAME) private native int get(int index);

    static void run() {
      Narrow old = new Narrow(1);
      crash();
      assertEquals(2, new Narrow(2).read());
      assertRefused("Narrow.index", old::read);
      assertNormal();
    }
  }

  static final class Filled {
    @Sandbox(SandboxClass = NAME) static native void create(int value, int[] index);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      int[] old = {-1};
      create(1, old);
      crash();
      create(2, new int[1]);
      assertAmbiguous(() -> get(old[0]));
    }
  }

  /** C sets its field, and Java passes that back. */
  static final class SetByC {
    private int slot;

    SetByC(int value) {
      add(value);
    }

    int read() {
      return get(slot);
    }

    @Sandbox(SandboxClass = NAME) private native void add(int value);
    @Sandbox(SandboxClass = NAME) private native int get(int index);

    static void run() {
      SetByC old = new SetByC(1);
      crash();
      assertEquals(2, new SetByC(2).read());
      assertRefused("SetByC.slot", old::read);
      assertNormal();
    }
  }

  /** One native method calls all the functions. */
  static final class Wrapped {
    public interface Table {
      int add(int value);
      int get(int index);
      int check(int flags);
    }

    static void run() {
      Table table = Native.load(Table.class);
      assertEquals(0, table.check(0));
      int old = table.add(1);
      crash();
      assertEquals(0, table.check(0));
      table.add(2);
      assertEquals(0, table.check(0));
      assertAmbiguous(() -> table.get(old));
    }
  }

  /** These come back too, and name nothing that a restart could mix up. */
  static final class Harmless {
    @Sandbox(SandboxClass = NAME) static native int open(String path);
    @Sandbox(SandboxClass = NAME) static native int close(int descriptor);
    @Sandbox(SandboxClass = NAME) static native int columns(long statement);
    @Sandbox(SandboxClass = NAME) static native int column(long statement, int which);
    @Sandbox(SandboxClass = NAME) static native int pack(byte[] data);
    @Sandbox(SandboxClass = NAME) static native int unpack(byte[] data, int length);
    @Sandbox(SandboxClass = NAME) static native int lastError();
    @Sandbox(SandboxClass = NAME) static native int square(int value);
    @Sandbox(SandboxClass = NAME) static native int explain(int status);

    static void run() {
      for (int round = 0; round < 3; round++) {
        for (int call = 0; call < 5; call++) {
          long statement = Forgetful.make(1);
          List<Integer> kept = List.of(open("/dev/null"), columns(statement), pack(new byte[3]), lastError());
          assertEquals(0, close(kept.get(0)));
          assertEquals(2, column(statement, kept.get(1)));
          assertEquals(3, unpack(new byte[3], kept.get(2)));
          assertEquals(-4, explain(kept.get(3)));
          assertEquals(1 + call * call, column(statement, List.of(square(call)).get(0)));
        }
        crash();
      }
      assertNormal();
    }
  }

  /** Passes C small numbers that come out of an array. */
  private static void assertSmallNumbersPass() {
    for (int value : new int[] {0, 1, 2, 3}) {
      assertEquals(-value, Checked.negate(value));
    }
    assertNormal();
  }

  /** Each of these gives 0 for success, which goes into a box. */
  static final class Statuses {
    @Sandbox(SandboxClass = NAME) static native int createTested(int value);
    @Sandbox(SandboxClass = NAME) static native int createSwitched(int value);
    @Sandbox(SandboxClass = NAME) static native int register(int value);
    @Sandbox(SandboxClass = NAME) static native int configure(int value);
    @Sandbox(SandboxClass = NAME) static native int configureOnce(int value);

    static void work(List<Integer> log) {
      int tested = createTested(7);
      log.add(tested != 0 ? -1 : tested);
      int switched = createSwitched(7);
      switch (switched) {
        case 0 -> log.add(switched);
        default -> fail();
      }
      for (int value = 7; value < 9; value++) {
        log.add(register(value));
        log.add(configure(value));
      }
    }

    static void run() {
      List<Integer> log = new ArrayList<>(List.of(configureOnce(7)));
      work(log);
      assertSmallNumbersPass();
      crash();
      assertSmallNumbersPass();
      work(log);
      assertSmallNumbersPass();
    }
  }

  /** The results of these start at 0 and go up by one at most, as indices do. */
  static final class Computed {
    @Sandbox(SandboxClass = NAME) static native int abs(int value);
    @Sandbox(SandboxClass = NAME) static native int successor(int value);
    @Sandbox(SandboxClass = NAME) static native int next();
    @Sandbox(SandboxClass = NAME) static native int evaluate(int[] program);

    static void run() {
      List<Integer> log = new ArrayList<>();
      for (int round = 0; round < 2; round++) {
        for (int value = 0; value < 3; value++) {
          log.addAll(List.of(abs(-value), successor(value), next()));
        }
        for (int value : new int[] {0, 0, 1}) {
          log.add(evaluate(new int[] {value}));
        }
        assertSmallNumbersPass();
        crash();
        assertSmallNumbersPass();
      }
      assertEquals(24, log.size());
    }
  }

  /** No name says that these make anything, and the first results of one are its arguments. */
  static final class Unnamed {
    @Sandbox(SandboxClass = NAME) static native int store(int value);
    @Sandbox(SandboxClass = NAME) static native int open();
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      List<Integer> opened = List.of(open());
      crash();
      open();
      assertRefused("Unnamed.open " + OLD, () -> get(opened.get(0)));
      Sandboxes.resetGlobalSandbox(NAME);
      List<Integer> stored = List.of(store(0), store(1));
      crash();
      store(7);
      assertRefused("Unnamed.store " + OLD, () -> get(stored.get(0)));
    }
  }

  /** It gives one index twice, as that was released in between. */
  static final class Reused {
    @Sandbox(SandboxClass = NAME) static native int add(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      add(1);
      Forgetful.empty();
      List<Integer> old = List.of(add(2));
      crash();
      add(3);
      assertAmbiguous(() -> get(old.get(0)));
    }
  }

  /** It gives one index twice, for the same value. */
  static final class Interned {
    @Sandbox(SandboxClass = NAME) static native int intern(int value);
    @Sandbox(SandboxClass = NAME) static native int get(int index);

    static void run() {
      List<Integer> old = List.of(intern(5), intern(5));
      crash();
      intern(6);
      assertAmbiguous(() -> get(old.get(0)));
    }
  }

  /** Its status goes into a box, and has the value of an argument that comes out of an array. */
  static final class Checked {
    @Sandbox(SandboxClass = NAME) static native int prepare();
    @Sandbox(SandboxClass = NAME) static native int negate(int value);

    static void run() {
      int status = prepare();
      if (status != 0) {
        throw new IllegalStateException(String.format("status %d", status));
      }
      crash();
      for (int value : new int[] {0, 1}) {
        assertEquals(-value, negate(value));
      }
      assertNormal();
    }
  }
}
