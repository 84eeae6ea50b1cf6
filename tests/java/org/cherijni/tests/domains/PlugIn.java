package org.cherijni.tests.domains;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import org.cherijni.Capability;
import org.cherijni.RevokedException;
import org.cherijni.Sandbox;

/** What runs in the tests' domains. */
public final class PlugIn implements Service {
  private static final ThreadLocal<Object> OWN = ThreadLocal.withInitial(Own::new);
  private static final ThreadLocal<List<Object>> OWN_IN_LIST = ThreadLocal.withInitial(ArrayList::new);
  private static int count;

  private Object kept;
  private Capability<UnaryOperator<String>> shouter;

  /** A library that Java loads. */
  static final class Loaded {
    static {
      System.loadLibrary("plug_in");
    }

    private Loaded() {}

    static native int act(int action);

    static native boolean create(String path);
  }

  /** Its constructor fails. */
  public static final class Broken implements Runnable {
    public Broken() {
      throw new IllegalStateException("not today");
    }

    @Override
    public void run() {}
  }

  private record Own() implements java.io.Serializable {}

  private static final class OwnException extends FileNotFoundException {
    private static final long serialVersionUID = 1L;

    OwnException(String message) {
      super(message);
    }
  }

  @Sandbox(SandboxClass = "plug_in") private static native int annotated(int action);

  @Override
  public int callAnnotated(Action action) {
    return annotated(action.ordinal());
  }

  @Override
  public int callLoaded(Action action) {
    return Loaded.act(action.ordinal());
  }

  @Override
  public boolean createFromC(String path) {
    return Loaded.create(path);
  }

  @Override
  public int countInJava() {
    return ++count;
  }

  @Override
  public boolean canLoad(String className) {
    try {
      Class.forName(className);
      return true;
    } catch (ClassNotFoundException e) {
      return false;
    }
  }

  @Override
  public boolean hasOwnContextLoader() {
    return Thread.currentThread().getContextClassLoader() == getClass().getClassLoader();
  }

  @Override
  public Object swap(Object value) {
    Object before = kept;
    kept = value;
    return before;
  }

  @Override
  public Object ownObject() {
    return List.of(new Own());
  }

  @Override
  public Object ownClass() {
    return getClass();
  }

  @Override
  public Object ownPath() {
    return Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Path.class},
        (proxy, method, arguments) -> FileSystems.getDefault());
  }

  @Override
  public String openAsForeign(String path) {
    try {
      Class<?> arenas = Class.forName("java.lang.foreign.Arena");
      Class.forName("java.lang.foreign.SymbolLookup")
          .getMethod("libraryLookup", Path.class, arenas)
          .invoke(null, Path.of(path), arenas.getMethod("global").invoke(null));
      return null;
    } catch (ReflectiveOperationException e) {
      return String.valueOf(e.getCause());
    }
  }

  @Override
  public void throwOwnException() throws IOException {
    OwnException thrown = new OwnException("outer");
    thrown.addSuppressed(new OwnException("inner"));
    throw thrown;
  }

  @Override
  @SuppressWarnings("unchecked")
  public UnaryOperator<String> shouter() {
    Class<?> type = UnaryOperator.class;
    shouter = Capability.of((Class<UnaryOperator<String>>) type, text -> text.toUpperCase(Locale.ROOT));
    return shouter.get();
  }

  @Override
  public void revokeOwn() {
    shouter.revoke();
  }

  @Override
  public void runThenSleep(Runnable first) {
    first.run();
    try {
      Thread.sleep(Long.MAX_VALUE);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  public void runThenCall(Runnable first, Action action) {
    first.run();
    callLoaded(action);
  }

  @Override
  public void startTicking(Runnable tick) {
    new Thread(() -> {
      try {
        while (true) {
          tick.run();
          Thread.yield();
        }
      } catch (RevokedException e) {
        return;
      }
    }, "ticking").start();
  }

  @Override
  public void startSleeping(Runnable first) {
    new Thread("sleeping") {
      @Override
      public void run() {
        try {
          runThenSleep(first);
        } catch (RevokedException e) {
          return;
        }
      }
    }.start();
  }

  @Override
  public void litter() {
    OWN_IN_LIST.get().add(OWN.get());
    Runtime.getRuntime().addShutdownHook(new Thread(this::countInJava));
    try {
      DriverManager.registerDriver((Driver) Proxy.newProxyInstance(
          getClass().getClassLoader(), new Class<?>[] {Driver.class}, (proxy, method, arguments) -> null));
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
  }
}
