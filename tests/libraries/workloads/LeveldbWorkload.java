package workloads;

import static org.fusesource.leveldbjni.JniDBFactory.asString;
import static org.fusesource.leveldbjni.JniDBFactory.bytes;
import static org.fusesource.leveldbjni.JniDBFactory.factory;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.iq80.leveldb.DB;
import org.iq80.leveldb.DBIterator;
import org.iq80.leveldb.Options;
import org.iq80.leveldb.ReadOptions;
import org.iq80.leveldb.Snapshot;
import org.iq80.leveldb.WriteBatch;
import org.iq80.leveldb.WriteOptions;

/** Writes batches to LevelDB through leveldbjni, then reads a snapshot, compacts, reopens and scans. */
public class LeveldbWorkload {
  public static void main(String[] args) throws Exception {
    File directory = Files.createTempDirectory(Files.createDirectories(Path.of(args[0])), "leveldb").toFile();
    Options options = new Options().createIfMissing(true).writeBufferSize(64 << 10).cacheSize(1 << 20);
    try (DB db = factory.open(directory, options)) {
      for (int start = 0; start < 3000; start += 500) {
        try (WriteBatch batch = db.createWriteBatch()) {
          for (int i = start; i < start + 500; i++) {
            batch.put(bytes("key" + (1000 + i)), bytes("square " + i * i));
          }
          db.write(batch, new WriteOptions().sync(start == 0));
        }
      }
      try (Snapshot snapshot = db.getSnapshot()) {
        db.delete(bytes("key1501"));
        System.out.println("now " + asString(db.get(bytes("key1501"))));
        System.out.println("snapshot " + asString(db.get(bytes("key1501"), new ReadOptions().snapshot(snapshot))));
      }
      db.compactRange(null, null);
    }
    try (DB db = factory.open(directory, options); DBIterator rows = db.iterator()) {
      rows.seek(bytes("key1499"));
      for (int i = 0; i < 4; i++) {
        System.out.println(asString(rows.peekNext().getKey()) + " " + asString(rows.next().getValue()));
      }
      int count = 0;
      for (rows.seekToFirst(); rows.hasNext(); rows.next()) {
        count++;
      }
      System.out.println("count " + count);
    }
    try {
      factory.open(directory, new Options().errorIfExists(true)).close();
    } catch (java.io.IOException e) {
      System.out.println("exists " + e.getClass().getSimpleName());
    }
    factory.destroy(directory, options);
    System.out.println("destroyed " + !directory.exists());
  }
}
