package mistakes;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import jnr.ffi.LibraryLoader;
import jnr.ffi.Pointer;

/** Passes a number for a string, so that fprintf faults with its stream locked. Another thread then uses the stream. */
public class JnrFaultHoldsStreamLock {
  public interface C {
    Pointer fopen(String path, String mode);
    int fprintf(Pointer stream, String format, Object... arguments);
    int fputs(String text, Pointer stream);
    int fclose(Pointer stream);
    int abs(int value);
    int toupper(int letter);
  }

  private static C c;
  private static Pointer old;
  private static int letter;

  static void mistake(String dir) throws Throwable {
    c = LibraryLoader.create(C.class).load("c");
    letter = c.abs(-'q');
    old = c.fopen(dir + "/old", "w");
    c.fputs("first", old);
    c.fprintf(old, "%s", 42);
  }

  static void correctWork(String dir) throws Exception {
    Pointer fresh = c.fopen(dir + "/fresh", "w");
    CompletableFuture.runAsync(() -> Mistakes.expectFailure(() -> c.fputs("lost", old))).join();
    c.fprintf(fresh, "%s %d", "answer", 42);
    if (c.fclose(fresh) != 0 || !Files.readString(Path.of(dir, "fresh")).equals("answer 42")
        || c.toupper(letter) != 'Q') {
      throw new AssertionError("text differs");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], JnrFaultHoldsStreamLock::mistake, JnrFaultHoldsStreamLock::correctWork);
  }
}
