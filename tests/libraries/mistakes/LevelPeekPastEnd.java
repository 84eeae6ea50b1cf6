package mistakes;

import java.io.File;
import org.fusesource.leveldbjni.JniDBFactory;
import org.iq80.leveldb.DB;
import org.iq80.leveldb.DBIterator;
import org.iq80.leveldb.Options;

/** Steps past the last entry, then peeks backwards. */
public class LevelPeekPastEnd {
  static DB filled(String dir, String name) throws Exception {
    DB db = JniDBFactory.factory.open(new File(dir, name), new Options().createIfMissing(true));
    for (int i = 0; i < 10; i++) {
      db.put(("key" + i).getBytes(), ("value" + i).getBytes());
    }
    return db;
  }

  static void mistake(String dir) throws Throwable {
    try (DB db = filled(dir, "first"); DBIterator entries = db.iterator()) {
      entries.seekToLast();
      entries.next();
      entries.peekPrev();
    }
  }

  static void correctWork(String dir) throws Exception {
    try (DB db = filled(dir, "second"); DBIterator entries = db.iterator()) {
      int count = 0;
      for (entries.seekToFirst(); entries.hasNext(); entries.next()) {
        count++;
      }
      if (count != 10 || !new String(db.get("key7".getBytes())).equals("value7")) {
        throw new AssertionError("entries differ");
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], LevelPeekPastEnd::mistake, LevelPeekPastEnd::correctWork);
  }
}
