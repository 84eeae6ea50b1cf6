package mistakes;

import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** Tells a C function that its output buffer is far larger than it is. */
public class JnaOutputBufferTooSmall {
  public interface C extends Library {
    Pointer strncpy(Pointer to, String from, long room);
    long strlen(Pointer text);
  }

  static void mistake(String dir) throws Throwable {
    C c = Native.load("c", C.class);
    try (Memory reply = new Memory(64)) {
      c.strncpy(reply, "a short reply", 256L << 20); // pads with zeros up to the size given
    }
  }

  static void correctWork(String dir) throws Exception {
    C c = Native.load("c", C.class);
    try (Memory reply = new Memory(64)) {
      c.strncpy(reply, "seven up", reply.size());
      if (c.strlen(reply) != 8 || !reply.getString(0).equals("seven up")) {
        throw new AssertionError("copy differs");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], JnaOutputBufferTooSmall::mistake, JnaOutputBufferTooSmall::correctWork);
  }
}
