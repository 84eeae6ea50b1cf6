package mistakes;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdDictCompress;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;

/** Gives a compressing stream a null dictionary object. */
public class ZstdNullDictionary {
  static void mistake(String dir) throws Throwable {
    ZstdDictCompress missing = null;
    new ZstdOutputStreamNoFinalizer(new ByteArrayOutputStream()).setDict(missing);
  }

  static void correctWork(String dir) throws Exception {
    byte[] text = "one more line of text\n".repeat(50).getBytes();
    byte[] back = Zstd.decompress(Zstd.compress(text, 3), text.length);
    if (!Arrays.equals(text, back)) {
      throw new AssertionError("round trip differs");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], ZstdNullDictionary::mistake, ZstdNullDictionary::correctWork);
  }
}
