package org.cherijni;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;

/** The application's listeners, and the thread that calls them. That starts with the first. */
final class Listeners {
  static final List<SandboxListener> ALL = new CopyOnWriteArrayList<>();

  private static final BlockingQueue<byte[]> EVENTS = new LinkedBlockingQueue<>(4096);

  static {
    Thread thread = new Thread(null, Listeners::serve, "cheri-jni listeners", 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(null);
    thread.start();
    subscribe(EVENTS);
  }

  private Listeners() {}

  private static void serve() {
    while (true) {
      try {
        tell(new SandboxEvent(EVENTS.take()));
      } catch (InterruptedException ignored) {
        // A listener may have interrupted its own thread, which the others still need.
      }
    }
  }

  private static void tell(SandboxEvent event) {
    if (event.kind() == SandboxEvent.Kind.FAULT && !ALL.isEmpty()) {
      restart(event.sandbox());
    }
    for (SandboxListener listener : ALL) {
      try {
        listener.onEvent(event);
      } catch (Throwable thrown) {
        Thread.currentThread().getUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), thrown);
      }
    }
  }

  private static native void subscribe(Queue<byte[]> events);

  /** Starts the next Global instance, if that is due. A failure is another event. */
  private static native void restart(String sandbox);
}
