package mistakes;

import java.nio.ByteBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.system.MemoryUtil;
import org.lwjgl.util.xxhash.XXH64State;
import org.lwjgl.util.xxhash.XXHash;

/** Frees a hash's state twice. LWJGL keeps its allocator's functions in static fields, and a stack for each thread. */
public class LwjglStateFreedTwice {
  private static long expected;

  static long hash() {
    ByteBuffer allocated = MemoryUtil.memUTF8("harbour ", false);
    XXH64State state = XXHash.XXH64_createState();
    try (MemoryStack stack = MemoryStack.stackPush()) {
      XXHash.XXH64_reset(state, 7);
      XXHash.XXH64_update(state, allocated);
      XXHash.XXH64_update(state, stack.UTF8("lantern", false));
      return XXHash.XXH64_digest(state);
    } finally {
      XXHash.XXH64_freeState(state);
      MemoryUtil.memFree(allocated);
    }
  }

  static void mistake(String dir) throws Throwable {
    expected = hash();
    XXH64State state = XXHash.XXH64_createState();
    XXHash.XXH64_freeState(state);
    XXHash.XXH64_freeState(state);
  }

  static void correctWork(String dir) throws Exception {
    if (expected == 0 || hash() != expected) {
      throw new AssertionError("hashes differ");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], LwjglStateFreedTwice::mistake, LwjglStateFreedTwice::correctWork);
  }
}
