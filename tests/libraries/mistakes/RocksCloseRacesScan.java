package mistakes;

import java.io.File;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksIterator;

/** One thread closes a database while another is scanning it. */
public class RocksCloseRacesScan {
  static void mistake(String dir) throws Throwable {
    RocksDB.loadLibrary();
    ExecutorService pool = Executors.newSingleThreadExecutor();
    try (Options o = new Options().setCreateIfMissing(true)) {
      RocksDB db = RocksDB.open(o, new File(dir, "first").getPath());
      for (int i = 0; i < 5000; i++) {
        db.put(("key" + i).getBytes(), new byte[100]);
      }
      CountDownLatch scanning = new CountDownLatch(1);
      Future<?> scanner = pool.submit(() -> {
        RocksIterator it = db.newIterator();
        scanning.countDown();
        for (int pass = 0; pass < 500; pass++) {
          for (it.seekToFirst(); it.isValid(); it.next()) {
            it.value();
          }
        }
      });
      scanning.await();
      db.close();
      scanner.get();
    } catch (ExecutionException e) {
      throw e.getCause();
    } finally {
      pool.shutdown();
    }
  }

  static void correctWork(String dir) throws Exception {
    RocksDB.loadLibrary();
    byte[] key = {7}, text = "kept".getBytes();
    try (Options o = new Options().setCreateIfMissing(true);
        RocksDB db = RocksDB.open(o, new File(dir, "fresh").getPath())) {
      db.put(key, text);
      byte[] back = db.get(key);
      if (!Arrays.equals(text, back)) {
        throw new AssertionError("round trip differs");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], RocksCloseRacesScan::mistake, RocksCloseRacesScan::correctWork);
  }
}
