package mistakes;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdOutputStream;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;

/** Closes a compressing stream twice. */
public class ZstdDoubleClose {
  static void mistake(String dir) throws Throwable {
    ZstdOutputStream out = new ZstdOutputStream(new ByteArrayOutputStream());
    out.write(new byte[4096]);
    out.close();
    out.close();
  }

  static void correctWork(String dir) throws Exception {
    byte[] text = "one more line of text\n".repeat(50).getBytes();
    byte[] back = Zstd.decompress(Zstd.compress(text, 3), text.length);
    if (!Arrays.equals(text, back)) {
      throw new AssertionError("round trip differs");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], ZstdDoubleClose::mistake, ZstdDoubleClose::correctWork);
  }
}
