package workloads;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.zip.CRC32;

/** What the workloads share. Each uses a real library, and prints the same on every run. */
public final class Workloads {
  private Workloads() {}

  /** Runs the workload {@code args[0]} in the directory {@code args[1]}, and saves the JVM's memory map there. */
  public static void main(String[] args) throws Exception {
    Class.forName(args[0]).getMethod("main", String[].class).invoke(null, (Object) new String[] {args[1]});
    Files.write(Path.of(args[1], "maps"), Files.readAllBytes(Path.of("/proc/self/maps")));
  }

  /** Returns every row of the query as text. */
  static String query(Connection db, String sql) throws SQLException {
    try (Statement statement = db.createStatement(); ResultSet rows = statement.executeQuery(sql)) {
      List<List<String>> table = new ArrayList<>();
      int columns = rows.getMetaData().getColumnCount();
      while (rows.next()) {
        List<String> row = new ArrayList<>();
        for (int i = 1; i <= columns; i++) {
          row.add(rows.getString(i));
        }
        table.add(row);
      }
      return table.toString();
    }
  }

  /** Runs the task on four threads and prints the results in a fixed order. */
  static void inParallel(IntFunction<Callable<Object>> task) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(4);
    try {
      for (Future<Object> result : pool.invokeAll(IntStream.range(0, 4).mapToObj(task).toList())) {
        System.out.println("thread " + result.get());
      }
    } finally {
      pool.shutdown();
    }
  }

  static void expectFailure(String label, Callable<?> action) {
    try {
      action.call();
    } catch (Exception e) {
      System.out.println(
          label + " " + e.getClass().getSimpleName() + ": " + String.valueOf(e.getMessage()).split("\n")[0]);
      return;
    }
    throw new AssertionError(label + " did not fail");
  }

  /** Compressible text that depends only on the seed. */
  static byte[] text(long seed, int size) {
    String[] words = {"harbour", "lantern", "granite", "meadow", "copper", "willow", "ember", "tide"};
    Random random = new Random(seed);
    StringBuilder out = new StringBuilder();
    while (out.length() < size) {
      out.append(words[random.nextInt(words.length)]).append(random.nextInt(100)).append(' ');
    }
    return Arrays.copyOf(out.toString().getBytes(StandardCharsets.US_ASCII), size);
  }

  static ByteBuffer direct(byte[] bytes) {
    return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
  }

  static byte[] remaining(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return bytes;
  }

  static String summary(byte[] bytes) {
    CRC32 crc = new CRC32();
    crc.update(bytes);
    return bytes.length + ":" + Long.toHexString(crc.getValue());
  }
}
