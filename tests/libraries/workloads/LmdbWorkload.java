package workloads;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.lmdbjava.CursorIterable;
import org.lmdbjava.Dbi;
import org.lmdbjava.DbiFlags;
import org.lmdbjava.Env;
import org.lmdbjava.KeyRange;
import org.lmdbjava.PutFlags;
import org.lmdbjava.Txn;

/** Stores, scans, rolls back and reopens with lmdbjava, whose values are views of the mapped database. */
public class LmdbWorkload {
  public static void main(String[] args) throws Exception {
    File directory = Files.createTempDirectory(Files.createDirectories(Path.of(args[0])), "lmdb").toFile();
    try (Env<ByteBuffer> env = Env.create().setMapSize(16 << 20).setMaxDbs(1).open(directory)) {
      Dbi<ByteBuffer> db = env.openDbi("squares", DbiFlags.MDB_CREATE);
      try (Txn<ByteBuffer> txn = env.txnWrite()) {
        for (int i = 0; i < 1000; i++) {
          db.put(txn, direct("key" + (1000 + i)), direct("square " + i * i));
        }
        System.out.println("deleted " + db.delete(txn, direct("key1501")));
        System.out.println("overwritten " + db.put(txn, direct("key1007"), direct("other"), PutFlags.MDB_NOOVERWRITE));
        txn.commit();
      }
      try (Txn<ByteBuffer> txn = env.txnWrite()) {
        db.put(txn, direct("abandoned"), direct("never committed"));
      }
    }
    try (Env<ByteBuffer> env = Env.create().setMapSize(16 << 20).setMaxDbs(1).open(directory)) {
      Dbi<ByteBuffer> db = env.openDbi("squares");
      try (Txn<ByteBuffer> txn = env.txnRead();
          CursorIterable<ByteBuffer> range = db.iterate(txn, KeyRange.closed(direct("key1499"), direct("key1503")))) {
        System.out.println("entries " + db.stat(txn).entries + " abandoned " + db.get(txn, direct("abandoned")));
        System.out.println("get " + UTF_8.decode(db.get(txn, direct("key1007"))));
        for (var entry : range) {
          System.out.println(UTF_8.decode(entry.key().duplicate()) + " " + UTF_8.decode(entry.val()));
        }
      }
    }
  }

  static ByteBuffer direct(String text) {
    byte[] bytes = text.getBytes(UTF_8);
    return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
  }
}
