package mistakes;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.lmdbjava.Cursor;
import org.lmdbjava.Dbi;
import org.lmdbjava.DbiFlags;
import org.lmdbjava.Env;
import org.lmdbjava.Txn;

/** Moves a cursor after its environment has been closed. */
public class LmdbCursorAfterEnvClose {
  static Env<ByteBuffer> open(String dir, String name) throws Exception {
    Path home = Files.createDirectories(Path.of(dir, name));
    return Env.create().setMapSize(1 << 20).setMaxDbs(1).open(home.toFile());
  }

  static ByteBuffer number(int n) {
    return ByteBuffer.allocateDirect(4).putInt(n).flip();
  }

  static Dbi<ByteBuffer> squares(Env<ByteBuffer> env) {
    Dbi<ByteBuffer> table = env.openDbi("squares", DbiFlags.MDB_CREATE);
    for (int i = 0; i < 10; i++) {
      table.put(number(i), number(i * i));
    }
    return table;
  }

  static void mistake(String dir) throws Throwable {
    Env<ByteBuffer> env = open(dir, "first");
    Dbi<ByteBuffer> table = squares(env);
    Cursor<ByteBuffer> cursor = table.openCursor(env.txnRead());
    cursor.first();
    env.close();
    cursor.next();
  }

  static void correctWork(String dir) throws Exception {
    try (Env<ByteBuffer> env = open(dir, "second")) {
      Dbi<ByteBuffer> table = squares(env);
      try (Txn<ByteBuffer> txn = env.txnRead()) {
        if (table.get(txn, number(7)).getInt() != 49) {
          throw new AssertionError("value differs");
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], LmdbCursorAfterEnvClose::mistake, LmdbCursorAfterEnvClose::correctWork);
  }
}
