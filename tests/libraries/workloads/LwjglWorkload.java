package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.text;

import java.nio.ByteBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.system.MemoryUtil;
import org.lwjgl.system.libc.LibCString;
import org.lwjgl.util.xxhash.XXHash;

/** Hashes with LWJGL's xxHash, which is a second library, over its allocator, its stack and a buffer of Java's. */
public class LwjglWorkload {
  public static void main(String[] args) {
    ByteBuffer allocated = MemoryUtil.memAlloc(50_000).put(text(1, 50_000)).flip();
    System.out.println("allocated " + XXHash.XXH64(allocated, 7));
    LibCString.memset(allocated, 9);
    System.out.println("filled " + allocated.get(49_999));
    MemoryUtil.memFree(allocated);
    try (MemoryStack stack = MemoryStack.stackPush()) {
      System.out.println("stack " + XXHash.XXH32(stack.UTF8("harbour lantern"), 7));
    }
    System.out.println("direct " + XXHash.XXH3_64bits(direct(text(2, 5000))));
  }
}
