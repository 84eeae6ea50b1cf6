package org.cherijni.bench;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.BenchmarkParams;

/** Unchanged jars from Maven Central. {@code size} is the bytes in one call, or the number of rows. */
@State(Scope.Benchmark)
public class Libraries {
  private static final int LEVEL = 3;

  @Param("65536") public int size;
  private byte[] text;
  private byte[][] blocks; // Taken in turn: a process sandbox need not copy what it has just been given.
  private int turn;

  @Setup
  public void setUp(BenchmarkParams parameters) throws IOException, SQLException {
    text = Data.read("text");
    blocks = new byte[4][];
    Arrays.setAll(blocks, index -> Arrays.copyOfRange(text, index * size, (index + 1) * size));
    String name = parameters.getBenchmark();
    Data.agree(name + size,
        name.endsWith("sqlite") ? sqlite() : Arrays.hashCode(name.endsWith("Block") ? zstdBlock() : zstdStream()));
  }

  @Benchmark
  public byte[] zstdBlock() {
    return Zstd.compress(blocks[turn++ & 3], LEVEL);
  }

  @Benchmark
  public byte[] zstdStream() throws IOException {
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream out = new ZstdOutputStream(packed, LEVEL)) {
      for (int offset = 0; offset < text.length; offset += size) {
        out.write(text, offset, size);
      }
    }
    return packed.toByteArray();
  }

  @Benchmark
  public long sqlite() throws SQLException {
    try (Connection database = DriverManager.getConnection("jdbc:sqlite::memory:");
        Statement statement = database.createStatement()) {
      statement.execute("CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, price REAL)");
      database.setAutoCommit(false);
      try (PreparedStatement insert = database.prepareStatement("INSERT INTO item VALUES (?, ?, ?)")) {
        for (int row = 0; row < size; row++) {
          insert.setInt(1, row);
          insert.setString(2, "item " + row);
          insert.setDouble(3, row / 4.0);
          insert.addBatch();
        }
        insert.executeBatch();
      }
      database.commit();
      long total = 0;
      try (ResultSet rows = statement.executeQuery("SELECT id, name, price FROM item")) {
        while (rows.next()) {
          total = 31 * total + rows.getInt(1) + rows.getString(2).hashCode() + (long) rows.getDouble(3);
        }
      }
      return total;
    }
  }
}
