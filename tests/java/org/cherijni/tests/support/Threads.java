package org.cherijni.tests.support;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Tasks on threads of their own. */
public final class Threads {
  /** Starts a daemon thread for each task. */
  public static final Executor PLATFORM = task -> {
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
  };

  private Threads() {}

  /** Starts a virtual thread for each task, on a JDK that has them. */
  public static Executor virtual() throws ReflectiveOperationException {
    return (Executor) java.util.concurrent.Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  public static CompletableFuture<Void> start(Runnable task) {
    return CompletableFuture.runAsync(task, PLATFORM);
  }

  /** Runs the task once for each index, all at once, and throws if any of them does. */
  public static void runAll(Executor executor, int count, IntConsumer task) {
    List<CompletableFuture<Void>> running =
        IntStream.range(0, count)
            .mapToObj(index -> CompletableFuture.runAsync(() -> task.accept(index), executor))
            .toList();
    running.forEach(CompletableFuture::join);
  }
}
