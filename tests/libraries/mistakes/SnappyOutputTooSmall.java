package mistakes;

import java.util.Arrays;
import java.util.Random;
import org.xerial.snappy.Snappy;

/** Compresses into an output array far smaller than the result. */
public class SnappyOutputTooSmall {
  static void mistake(String dir) throws Throwable {
    byte[] input = new byte[16 << 20];
    new Random(1).nextBytes(input);
    byte[] output = new byte[1024];
    Snappy.compress(input, 0, input.length, output, 0);
  }

  static void correctWork(String dir) throws Exception {
    byte[] text = "one more line of text\n".repeat(50).getBytes();
    byte[] back = Snappy.uncompress(Snappy.compress(text));
    if (!Arrays.equals(text, back)) {
      throw new AssertionError("round trip differs");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], SnappyOutputTooSmall::mistake, SnappyOutputTooSmall::correctWork);
  }
}
