package org.cherijni.tests.libc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.cherijni.Sandbox;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("capability")
class ThreadsTest {
  private static final int THREADS = 8;

  @Sandbox(SandboxClass = "libc_threads") static native boolean keepsOwnState(int value, int threads);

  @Sandbox(SandboxClass = "libc_threads") static native boolean count(int rounds, int threads);

  @Sandbox(SandboxClass = "libc_threads") static native long total(int which);

  @Sandbox(SandboxClass = "libc_threads") static native String printLines(int thread, int lines, int threads);

  private static <T> List<T> onEveryThread(IntFunction<T> work) {
    List<CompletableFuture<T>> results =
        IntStream.range(0, THREADS)
            .mapToObj(thread -> CompletableFuture.supplyAsync(() -> work.apply(thread), job -> new Thread(job).start()))
            .toList();
    return results.stream().map(CompletableFuture::join).toList();
  }

  @Test
  void eachThreadHasItsOwnErrnoAndKeyValues() {
    assertEquals(Collections.nCopies(THREADS, true), onEveryThread(thread -> keepsOwnState(100 + thread, THREADS)));
  }

  @Test
  void contendedLocksLoseNoUpdate() {
    int rounds = 400;
    assertEquals(Collections.nCopies(THREADS, true), onEveryThread(thread -> count(rounds, THREADS)));
    for (int which = 0; which < 4; which++) {
      assertEquals(THREADS * rounds, total(which));
    }
  }

  @Test
  void linesPrintedToOneStreamStayWhole() {
    int lines = 3000;
    int[] next = new int[THREADS];
    for (String line : onEveryThread(thread -> printLines(thread, lines, THREADS)).get(0).split("\n")) {
      int thread = line.charAt(0) - '0';
      assertEquals(thread + " " + next[thread] + " " + next[thread]++ + ".25", line);
    }
    assertEquals(Collections.nCopies(THREADS, lines), IntStream.of(next).boxed().toList());
  }
}
