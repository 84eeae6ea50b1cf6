package workloads;

import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.rocksdb.AbstractComparator;
import org.rocksdb.AbstractEventListener;
import org.rocksdb.Checkpoint;
import org.rocksdb.ComparatorOptions;
import org.rocksdb.CompressionType;
import org.rocksdb.FlushJobInfo;
import org.rocksdb.Options;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksIterator;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteOptions;

/** Uses rocksdbjni: batches, direct buffers, snapshots, compaction, a checkpoint, Java callbacks and failing opens. */
public class RocksdbWorkload {
  public static void main(String[] args) throws Exception {
    Path dir = Files.createTempDirectory(Files.createDirectories(Path.of(args[0])), "rocksdb");
    String path = dir.resolve("main").toString(), copy = dir.resolve("copy").toString();
    RocksDB.loadLibrary();
    CountDownLatch flushed = new CountDownLatch(1);
    var listener = new AbstractEventListener(AbstractEventListener.EnabledEventCallback.ON_FLUSH_COMPLETED) {
      @Override
      public void onFlushCompleted(RocksDB db, FlushJobInfo info) {
        flushed.countDown();
      }
    };
    try (listener; Options options = new Options().setCreateIfMissing(true).setListeners(List.of(listener));
        RocksDB db = RocksDB.open(options.setCompressionType(CompressionType.LZ4_COMPRESSION), path);
        WriteOptions writes = new WriteOptions(); WriteBatch batch = new WriteBatch();
        ReadOptions reads = new ReadOptions()) {
      Random random = new Random(1);
      for (int i = 0; i < 2000; i++) {
        batch.put(bytes("key" + i), bytes("value" + random.nextInt(1000)));
      }
      db.write(writes, batch);
      reads.setSnapshot(db.getSnapshot());
      db.delete(bytes("key7"));
      System.out.println("snapshot " + text(db.get(reads, bytes("key7"))) + " " + text(db.get(bytes("key7"))));
      db.releaseSnapshot(reads.snapshot());
      reads.setSnapshot(null);
      System.out.println(
          "multi " + db.multiGetAsList(List.of(bytes("key1"), bytes("none"))).stream().map(v -> text(v)).toList());

      ByteBuffer key = ByteBuffer.allocateDirect(16).put(bytes("direct")).flip(), value = ByteBuffer.allocateDirect(64);
      db.put(writes, key, ByteBuffer.allocateDirect(16).put(bytes("buffer")).flip());
      System.out.println("direct " + db.get(reads, key.rewind(), value) + " " + StandardCharsets.UTF_8.decode(value));

      inParallel(id -> () -> {
        for (int i = 0; i < 250; i++) {
          db.put(bytes("t" + id + "-" + i), bytes("v" + i * id));
        }
        return text(db.get(bytes("t" + id + "-249")));
      });

      // The flush and the listener run on a background thread of the library.
      db.compactRange();
      System.out.println("flushed " + flushed.await(30, TimeUnit.SECONDS) + " " + scan(db));
      try (Checkpoint checkpoint = Checkpoint.create(db)) {
        checkpoint.createCheckpoint(copy);
      }
    }
    try (RocksDB db = RocksDB.openReadOnly(copy)) {
      System.out.println("checkpoint " + scan(db));
      expectFailure("read-only", () -> {
        db.put(bytes("k"), bytes("v"));
        return null;
      });
    }

    // The comparator is called on the writing thread, and on a background thread during compaction.
    try (ComparatorOptions settings = new ComparatorOptions();
        AbstractComparator descending =
            new AbstractComparator(settings) {
              @Override
              public String name() {
                return "descending";
              }
              @Override
              public int compare(ByteBuffer left, ByteBuffer right) {
                return right.compareTo(left);
              }
            };
        Options options = new Options().setCreateIfMissing(true).setComparator(descending);
        RocksDB db = RocksDB.open(options, dir.resolve("ordered").toString())) {
      for (int i = 0; i < 60; i++) {
        db.put(bytes("key" + i), bytes("value" + i));
      }
      db.compactRange();
      System.out.println("comparator " + scan(db));
    }
    expectFailure("wrong-comparator", () -> RocksDB.openReadOnly(dir.resolve("ordered").toString()));
  }

  /** Returns the first entry, the number of entries and a hash of them all. */
  static String scan(RocksDB db) {
    List<String> entries = new ArrayList<>();
    try (RocksIterator cursor = db.newIterator()) {
      for (cursor.seekToFirst(); cursor.isValid(); cursor.next()) {
        entries.add(text(cursor.key()) + "=" + text(cursor.value()));
      }
    }
    return entries.get(0) + " " + entries.size() + " " + entries.hashCode();
  }

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static String text(byte[] bytes) {
    return bytes == null ? "absent" : new String(bytes, StandardCharsets.UTF_8);
  }
}
