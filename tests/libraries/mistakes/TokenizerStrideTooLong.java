package mistakes;

import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import java.io.ByteArrayInputStream;
import java.util.Arrays;
import java.util.Map;

/** Truncates a pair of texts so far that one keeps no more tokens than the stride. Rust panics. */
public class TokenizerStrideTooLong {
  // clang-format off
  static final String WORDS = """
      {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
       "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "red": 1, "green": 2, "blue": 3}}}
      """;
      // clang-format on

      static HuggingFaceTokenizer
      open(String dir, Map<String, String> options) throws Exception {
    // Without these two, DJL asks a cloud metadata address and reports its use.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    System.setProperty("DJL_CACHE_DIR", dir);
    return HuggingFaceTokenizer.newInstance(new ByteArrayInputStream(WORDS.getBytes()), options);
  }

  static void mistake(String dir) throws Throwable {
    try (HuggingFaceTokenizer tokenizer = open(dir, Map.of("truncation", "true", "maxLength", "8", "stride", "5"))) {
      tokenizer.encode("red ".repeat(20), "blue ".repeat(20));
    }
  }

  static void correctWork(String dir) throws Exception {
    try (HuggingFaceTokenizer tokenizer = open(dir, Map.of())) {
      if (!Arrays.equals(tokenizer.encode("blue red green").getIds(), new long[] {3, 1, 2})) {
        throw new AssertionError("tokens differ");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], TokenizerStrideTooLong::mistake, TokenizerStrideTooLong::correctWork);
  }
}
