package org.cherijni.tests.restart;

import static org.cherijni.tests.restart.Forgetful.NAME;
import static org.cherijni.tests.restart.Scenarios.crash;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.Consumer;
import org.cherijni.Sandboxes;
import org.cherijni.tests.restart.com.sun.jna.Native;
import org.cherijni.tests.support.Await;

/**
 * What set-up may keep, and how long it may take. The log names one call for each restart, so each case has its own.
 */
public final class Limits {
  private Limits() {}

  static final class SmallBuffer {
    static final ByteBuffer BUFFER = ByteBuffer.allocateDirect(8).put(0, (byte) 5);

    static {
      Forgetful.setFrom(BUFFER);
    }
  }

  static final class LargeBuffer {
    static final ByteBuffer BUFFER = ByteBuffer.allocateDirect((64 << 10) + 1).put(0, (byte) 7);

    static {
      Forgetful.setFrom(BUFFER);
    }
  }

  static final class ManyCrashes {
    static {
      for (int call = 0; call < 40; call++) {
        Forgetful.crashUnlessSet();
      }
    }
  }

  static final class LongText {
    static {
      Forgetful.ignore("x".repeat((8 << 20) + 1));
    }
  }

  static final class ManyResults {
    static {
      Forgetful.pack(new byte[(16 << 20) - (12 << 10)]);
      Forgetful.makeIn(new long[256]);
    }
  }

  private static int settingAfterRestart() {
    crash();
    return Forgetful.setting();
  }

  static void keep() throws Exception {
    assertNotNull(SmallBuffer.BUFFER);
    assertEquals(5, settingAfterRestart());
    SmallBuffer.BUFFER.put(0, (byte) 6);
    assertEquals(0, settingAfterRestart());
    assertNotNull(LargeBuffer.BUFFER);
    assertEquals(0, settingAfterRestart());

    Forgetful.set(1);
    new ManyCrashes();
    long faults = Sandboxes.statistics(NAME).faults();
    assertEquals(0, settingAfterRestart());
    assertEquals(faults + 2, Sandboxes.statistics(NAME).faults());

    for (String way : List.of("object", "field", "list", "method")) {
      WeakReference<ClassLoader> loader = callFromPlugIn(way);
      Await.collectingUntil("the loader is collected: " + way, () -> loader.get() == null);
    }

    new LongText();
    settingAfterRestart();
    new ManyResults();
    settingAfterRestart();
  }

  /** Of the application's. */
  public record Carrier(Object load) {}

  /** Passes something of its own to a profile's initialiser, which is repeated for as long as it is loaded. */
  public static final class PlugIn implements Consumer<String> {
    private static long registered;

    @Override
    public void accept(String way) {
      if (registered != 0) {
        Native.invokeInt(registered, 0, new Object[] {0});
        return;
      }
      registered = Native.registerMethod(switch (way) {
        case "object" -> this;
        case "field" -> new Carrier(this);
        case "list" -> List.of(this);
        default -> getClass().getDeclaredMethods()[0];
      });
    }
  }

  @SuppressWarnings("unchecked")
  private static WeakReference<ClassLoader> callFromPlugIn(String way) throws Exception {
    byte[] code;
    try (InputStream file = Limits.class.getResourceAsStream("Limits$PlugIn.class")) {
      code = file.readAllBytes();
    }
    Class<?> type = new ClassLoader(Limits.class.getClassLoader()) {
      final Class<?> defined = defineClass(null, code, 0, code.length);
    }.defined;
    Consumer<String> plugIn = (Consumer<String>) type.getConstructor().newInstance();
    plugIn.accept(way);
    System.gc();
    crash();
    plugIn.accept(way);
    return new WeakReference<>(type.getClassLoader());
  }

  /** When they are repeated, these take half as long again as the time limit together, and one never returns. */
  static final class Slow {
    static {
      for (int call = 0; call < 30; call++) {
        Forgetful.pauseUnlessSet(100);
      }
      Forgetful.set(2);
    }
  }

  static final class Hanging {
    static {
      Forgetful.hangIfSetTo(2);
    }
  }

  static void time() {
    Forgetful.set(1);
    new Slow();
    Forgetful.set(1);
    new Hanging();
    assertEquals(2, settingAfterRestart());
  }
}
