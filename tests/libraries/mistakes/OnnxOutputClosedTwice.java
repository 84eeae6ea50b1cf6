package mistakes;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.Map;

/** Closes an output value, and then the result that owns it. */
public class OnnxOutputClosedTwice {
  // A protocol buffer field of fewer than 128 bytes.
  static byte[] field(int number, byte[]... parts) {
    ByteArrayOutputStream body = new ByteArrayOutputStream(), out = new ByteArrayOutputStream();
    for (byte[] part : parts) {
      body.writeBytes(part);
    }
    out.write(number << 3 | 2);
    out.write(body.size());
    out.writeBytes(body.toByteArray());
    return out.toByteArray();
  }

  static byte[] text(int number, String s) {
    return field(number, s.getBytes());
  }

  static byte[] small(int number, int n) {
    return new byte[] {(byte) (number << 3), (byte) n};
  }

  // The model y = -x, for three floats.
  static byte[] model() {
    byte[] type = field(2, field(1, small(1, 1), field(2, field(1, small(1, 3)))));
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.writeBytes(small(1, 8));
    out.writeBytes(field(7, field(1, text(1, "x"), text(2, "y"), text(4, "Neg")), text(2, "negate"),
        field(11, text(1, "x"), type), field(12, text(1, "y"), type)));
    out.writeBytes(field(8, small(2, 13)));
    return out.toByteArray();
  }

  static void mistake(String dir) throws Throwable {
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions();
        OrtSession session = env.createSession(model(), options);
        OnnxTensor x = OnnxTensor.createTensor(env, new float[] {1, 2, 3});
        OrtSession.Result result = session.run(Map.of("x", x))) {
      result.get(0).close();
    }
  }

  static void correctWork(String dir) throws Exception {
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions();
        OrtSession session = env.createSession(model(), options);
        OnnxTensor x = OnnxTensor.createTensor(env, new float[] {1, 2, 3});
        OrtSession.Result result = session.run(Map.of("x", x))) {
      if (!Arrays.equals((float[]) result.get(0).getValue(), new float[] {-1, -2, -3})) {
        throw new AssertionError("output differs");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], OnnxOutputClosedTwice::mistake, OnnxOutputClosedTwice::correctWork);
  }
}
