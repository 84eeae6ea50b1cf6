package org.cherijni.bench;

import com.github.luben.zstd.Zstd;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.LongAdder;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import javax.imageio.ImageIO;
import net.jpountz.lz4.LZ4Factory;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/**
 * Works one library from several threads, as a server does, and checks each result. It needs no JMH, whose own threads
 * and start would take most of a short run.
 */
public final class Load {
  private static final int ROWS = 10_000;
  private static final int WARM_UP_MILLISECONDS = Integer.getInteger("bench.warm-up", 2000);
  private static final int MILLISECONDS = Integer.getInteger("bench.milliseconds", 1000);

  private interface Step {
    void run(int turn) throws IOException, RocksDBException, SQLException;
  }

  private Load() {}

  /**
   * Takes a scratch directory, a case and a number of threads. Prints the nanoseconds for each operation of all threads
   * together, by the clock and in processor time.
   */
  public static void main(String[] arguments) throws Exception {
    Callable<Step> worker = worker(arguments[1], arguments[0]);
    CountDownLatch ready = new CountDownLatch(Integer.parseInt(arguments[2]));
    LongAdder done = new LongAdder();
    for (long left = ready.getCount(); left > 0; left--) {
      new Thread(() -> work(worker, ready, done)).start();
    }
    CpuTime.now(); // Loads its classes.
    ready.await();
    Thread.sleep(WARM_UP_MILLISECONDS);
    long[] before = {CpuTime.now(), System.nanoTime(), done.sum()};
    Thread.sleep(MILLISECONDS);
    long[] after = {CpuTime.now(), System.nanoTime(), done.sum()};
    double operations = after[2] - before[2];
    System.out.printf(
        Locale.ROOT, "%.2f\t%.2f%n", (after[1] - before[1]) / operations, (after[0] - before[0]) / operations);
    Runtime.getRuntime().halt(0); // A library's exit handlers must not run under the workers.
  }

  private static void work(Callable<Step> worker, CountDownLatch ready, LongAdder done) {
    try {
      Step step = worker.call();
      ready.countDown();
      ready.await();
      for (int turn = 0;; turn++) {
        step.run(turn);
        done.increment();
      }
    } catch (Exception | Error failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static Callable<Step> worker(String name, String scratch) throws RocksDBException {
    return switch (name) {
      case "sqlite" -> Load::sqlite;
      case "rocksdb" -> rocksdb(scratch);
      case "lz4" -> Load::lz4;
      case "zstd" -> Load::zstd;
      case "jdk-jpeg" -> Load::jpeg;
      case "jdk-zip" -> Load::gzip;
      default -> throw new IllegalArgumentException(name);
    };
  }

  /** Reads ten rows of three columns by key, on a connection of its own. */
  private static Step sqlite() throws SQLException {
    Connection database = DriverManager.getConnection("jdbc:sqlite::memory:");
    database.createStatement().execute("create table t(id integer primary key, name text, price real)");
    database.createStatement().execute("with recursive n(i) as (select 0 union all select i + 1 from n where i < "
        + (ROWS + 10) + ") insert into t select i, 'item ' || i, i / 4.0 from n");
    PreparedStatement query = database.prepareStatement("select id, name, price from t where id >= ? limit 10");
    return turn -> {
      int id = turn % ROWS;
      query.setInt(1, id);
      try (ResultSet rows = query.executeQuery()) {
        for (; rows.next(); id++) {
          check(rows.getInt(1) == id && rows.getString(2).startsWith("item") && rows.getDouble(3) == id / 4.0);
        }
      }
      check(id == turn % ROWS + 10);
    };
  }

  /** Gets one value from a database that all threads share. */
  private static Callable<Step> rocksdb(String scratch) throws RocksDBException {
    RocksDB.loadLibrary();
    RocksDB database = RocksDB.open(new Options().setCreateIfMissing(true), scratch + "/db");
    for (int row = 0; row < ROWS; row++) {
      database.put(key(row), Arrays.copyOf(key(row), 200));
    }
    return () -> turn -> {
      byte[] key = key(turn * 31L % ROWS);
      check(Arrays.equals(database.get(key), 0, key.length, key, 0, key.length));
    };
  }

  /** Compresses and restores a 4 KB message. */
  private static Step lz4() {
    LZ4Factory lz4 = LZ4Factory.nativeInstance();
    byte[] text = text();
    byte[] packed = new byte[8192];
    byte[] message = new byte[4096];
    byte[] restored = new byte[message.length];
    return turn -> {
      System.arraycopy(text, turn % 255 * message.length, message, 0, message.length);
      lz4.safeDecompressor().decompress(packed, 0, lz4.fastCompressor().compress(message, packed), restored, 0);
      check(Arrays.equals(message, restored));
    };
  }

  /** Compresses and restores a 64 KB block. */
  private static Step zstd() {
    byte[] text = text();
    byte[] block = new byte[65_536];
    return turn -> {
      System.arraycopy(text, turn % 15 * block.length, block, 0, block.length);
      check(Arrays.equals(block, Zstd.decompress(Zstd.compress(block, 3), block.length)));
    };
  }

  /** Reads a JPEG of 1024 by 768 pixels, with about as much detail as a photograph. */
  private static Step jpeg() throws IOException {
    BufferedImage picture = new BufferedImage(1024, 768, BufferedImage.TYPE_3BYTE_BGR);
    byte[] samples = ((DataBufferByte) picture.getRaster().getDataBuffer()).getData();
    Random random = new Random(1);
    for (int at = 0; at < samples.length; at++) {
      samples[at] = (byte) (at % 3072 / (16 + at % 3 * 8) + at / 3072 % 24 + random.nextInt(32));
    }
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ImageIO.setUseCache(false);
    ImageIO.write(picture, "jpeg", file);
    byte[] bytes = file.toByteArray();
    int corner = ImageIO.read(new ByteArrayInputStream(bytes)).getRGB(1023, 767);
    return turn -> check(ImageIO.read(new ByteArrayInputStream(bytes)).getRGB(1023, 767) == corner);
  }

  /** Restores 64 KB through a GZIPInputStream, whose buffer has the default size. */
  private static Step gzip() throws IOException {
    byte[] block = Arrays.copyOf(text(), 65_536);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    try (OutputStream stream = new GZIPOutputStream(file)) {
      stream.write(block);
    }
    byte[] packed = file.toByteArray();
    return turn -> {
      try (InputStream stream = new GZIPInputStream(new ByteArrayInputStream(packed))) {
        check(Arrays.equals(block, stream.readAllBytes()));
      }
    };
  }

  private static byte[] key(long row) {
    return ("key " + row).getBytes(StandardCharsets.US_ASCII);
  }

  private static byte[] text() {
    String[] words = {"harbour", "lantern", "granite", "meadow", "copper", "willow", "ember", "tide"};
    Random random = new Random(1);
    StringBuilder text = new StringBuilder();
    while (text.length() < 1 << 20) {
      text.append(words[random.nextInt(words.length)]).append(random.nextInt(100)).append(' ');
    }
    return text.toString().getBytes(StandardCharsets.US_ASCII);
  }

  private static void check(boolean isRight) {
    if (!isRight) {
      throw new AssertionError("wrong result");
    }
  }
}
