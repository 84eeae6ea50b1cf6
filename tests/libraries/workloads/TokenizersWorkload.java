package workloads;

import ai.djl.huggingface.tokenizers.Encoding;
import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Encodes and decodes with DJL's Hugging Face tokenizers, offline, from a WordPiece vocabulary written here. */
public class TokenizersWorkload {
  // clang-format off
  private static final String DESCRIPTION = """
      {"version": "1.0", "added_tokens": [],
       "normalizer": {"type": "BertNormalizer", "clean_text": true,
         "handle_chinese_chars": true, "lowercase": true},
       "pre_tokenizer": {"type": "BertPreTokenizer"},
       "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
       "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
       "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
         "max_input_chars_per_word": 50,
         "vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "the": 4, "harbour": 5, "lantern": 6,
                   "##s": 7, "glow": 8, "##ing": 9, "cafe": 10, ".": 11}}}
      """;
      // clang-format on

      public static void
      main(String[] args) throws Exception {
    // Without the first two, DJL reports its use over the network. The third keeps it from looking for a GPU build.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    System.setProperty("RUST_FLAVOR", "cpu");
    System.setProperty("DJL_CACHE_DIR", Path.of(System.getProperty("java.io.tmpdir"), "djl-cache").toString());
    Path file = Files.writeString(Files.createDirectories(Path.of(args[0])).resolve("tokenizer.json"), DESCRIPTION);
    try (HuggingFaceTokenizer tokenizer = HuggingFaceTokenizer.newInstance(file, Map.of("padding", "true"))) {
      Encoding one = tokenizer.encode("The harbour lanterns glowing, Caf\u00e9.");
      System.out.println("tokens " + Arrays.toString(one.getTokens()) + " " + Arrays.toString(one.getIds()));
      System.out.println("span " + one.getCharTokenSpans()[3].getStart() + "-" + one.getCharTokenSpans()[3].getEnd());
      System.out.println("decoded " + tokenizer.decode(one.getIds()));
      System.out.println("pair " + Arrays.toString(tokenizer.encode("the harbour", "lanterns").getTypeIds()));
      for (Encoding row : tokenizer.batchEncode(List.of("glow", "the harbours glow.", "unknown lantern"))) {
        System.out.println("batch " + Arrays.toString(row.getIds()) + " " + Arrays.toString(row.getAttentionMask()));
      }
    }
    try {
      HuggingFaceTokenizer.newInstance(Files.writeString(file, "{\"model\": 1")).close();
    } catch (RuntimeException e) {
      System.out.println("malformed " + e.getClass().getSimpleName());
    }
  }
}
