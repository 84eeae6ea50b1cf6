package mistakes;

import java.util.ArrayList;
import java.util.List;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.Pointer;

/** Frees a pointer that also has a deallocator. Other pointers' deallocators run after the restart. */
public class JavacppFreedThenClosed {
  private static final List<BytePointer> OLD = new ArrayList<>();

  static void mistake(String dir) throws Throwable {
    for (int i = 0; i < 50; i++) {
      OLD.add(new BytePointer("text " + i));
    }
    try (BytePointer bytes = new BytePointer(64)) {
      Pointer.free(bytes);
    }
  }

  static void correctWork(String dir) throws Exception {
    try (IntPointer fresh = new IntPointer(4, 5, 6)) {
      Mistakes.expectFailure(() -> OLD.get(0).getString());
      Mistakes.expectFailure(() -> OLD.get(1).close());
      OLD.clear();
      Mistakes.runCleaners();
      if (Thread.getAllStackTraces().keySet().stream().noneMatch(each -> each.getName().contains("Deallocator"))) {
        throw new AssertionError("the thread that frees pointers has ended");
      }
      try (BytePointer text = new BytePointer("again")) {
        if (fresh.get(2) != 6 || !text.getString().equals("again") || BytePointer.strlen(text) != 5) {
          throw new AssertionError("contents differ");
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], JavacppFreedThenClosed::mistake, JavacppFreedThenClosed::correctWork);
  }
}
