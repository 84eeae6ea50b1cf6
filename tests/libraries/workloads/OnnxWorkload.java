package workloads;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

/** Runs Relu(MatMul(x, w)) in ONNX Runtime, from a model encoded here, with arrays and a direct buffer as input. */
public class OnnxWorkload {
  public static void main(String[] args) throws Exception {
    byte[] graph = field(7, field(1, text(1, "x"), text(1, "w"), text(2, "p"), text(4, "MatMul")),
        field(1, text(1, "p"), text(2, "y"), text(4, "Relu")), text(2, "layer"), matrix(11, "x", 2, 3),
        matrix(11, "w", 3, 2), matrix(12, "y", 2, 2));
    byte[] model = join(number(1, 8), graph, field(8, number(2, 13)));
    Path file = Files.write(Files.createDirectories(Path.of(args[0])).resolve("layer.onnx"), model);
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    env.setTelemetry(false);
    FloatBuffer weights = ByteBuffer.allocateDirect(24)
                              .order(ByteOrder.nativeOrder())
                              .asFloatBuffer()
                              .put(new float[] {1, -1, 2, 0, 0.5f, -3})
                              .flip();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(2);
      try (OrtSession fromBytes = env.createSession(model, options);
          OrtSession fromFile = env.createSession(file.toString(), options);
          OnnxTensor x = OnnxTensor.createTensor(env, new float[][] {{1, 2, 3}, {-4, 5, -6}});
          OnnxTensor w = OnnxTensor.createTensor(env, weights, new long[] {3, 2})) {
        System.out.println("names " + fromBytes.getInputNames() + " " + fromBytes.getOutputNames());
        try (OrtSession.Result result = fromBytes.run(Map.of("x", x, "w", w))) {
          System.out.println("array " + Arrays.deepToString((float[][]) result.get(0).getValue()));
        }
        weights.put(0, 10); // The tensor shares the buffer, so the next run sees this.
        try (OrtSession.Result result = fromFile.run(Map.of("x", x, "w", w))) {
          System.out.println("buffer " + Arrays.toString(((OnnxTensor) result.get(0)).getFloatBuffer().array()));
        }
        try {
          fromBytes.run(Map.of("x", w, "w", x)).close();
        } catch (OrtException e) {
          System.out.println("wrong-shape " + e.getCode());
        }
      }
    }
  }

  /** A ValueInfoProto for a matrix of floats. */
  static byte[] matrix(int tag, String name, int rows, int columns) {
    return field(tag, text(1, name),
        field(2, field(1, number(1, 1), field(2, field(1, number(1, rows)), field(1, number(1, columns))))));
  }

  static byte[] number(int tag, int value) {
    return join(varint(tag << 3), varint(value));
  }

  static byte[] text(int tag, String value) {
    return field(tag, value.getBytes(StandardCharsets.UTF_8));
  }

  static byte[] field(int tag, byte[]... parts) {
    return join(varint(tag << 3 | 2), varint(join(parts).length), join(parts));
  }

  static byte[] varint(int value) {
    return value < 128 ? new byte[] {(byte) value} : join(new byte[] {(byte) (value | 128)}, varint(value >> 7));
  }

  static byte[] join(byte[]... parts) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    for (byte[] part : parts) {
      out.writeBytes(part);
    }
    return out.toByteArray();
  }
}
