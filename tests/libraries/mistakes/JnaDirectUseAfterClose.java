package mistakes;

import com.sun.jna.Callback;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.List;

/** Closes a directory twice through direct mapping. A callback is kept in a static field, and old Memory is cleaned. */
public class JnaDirectUseAfterClose {
  public interface Order extends Callback {
    int invoke(Pointer left, Pointer right);
  }

  static final class C {
    static {
      Native.register("c");
    }

    static native Pointer opendir(String path);
    static native int closedir(Pointer directory);
    static native void qsort(Pointer elements, long count, long size, Order order);
  }

  private static final Order ASCENDING = (left, right) -> Integer.compare(left.getInt(0), right.getInt(0));
  private static final List<Memory> OLD = new ArrayList<>();

  static int median(Memory numbers) {
    numbers.write(0, new int[] {9, 2, 5}, 0, 3);
    C.qsort(numbers, 3, Integer.BYTES, ASCENDING);
    return numbers.getInt(Integer.BYTES);
  }

  static void mistake(String dir) throws Throwable {
    for (int i = 0; i < 20; i++) {
      OLD.add(new Memory(12));
      median(OLD.get(i));
    }
    Pointer directory = C.opendir(dir);
    C.closedir(directory);
    C.closedir(directory);
  }

  static void correctWork(String dir) throws Exception {
    try (Memory fresh = new Memory(12)) {
      OLD.clear();
      Mistakes.runCleaners();
      if (median(fresh) != 5 || C.closedir(C.opendir(dir)) != 0) {
        throw new AssertionError("order differs");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], JnaDirectUseAfterClose::mistake, JnaDirectUseAfterClose::correctWork);
  }
}
