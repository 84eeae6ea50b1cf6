package org.cherijni.bench;

import java.util.Arrays;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

/** The shortest useful program on a large library, for the time that starting takes. It is given a directory. */
public final class RocksStart {
  private RocksStart() {}

  public static void main(String[] arguments) throws RocksDBException {
    byte[] word = {1, 2, 3};
    try (Options options = new Options().setCreateIfMissing(true);
        RocksDB database = RocksDB.open(options, arguments[0])) {
      database.put(word, word);
      if (!Arrays.equals(word, database.get(word))) {
        throw new AssertionError("wrong result");
      }
    }
  }
}
