package mistakes;

import java.io.File;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import org.sqlite.ProgressHandler;

/** Removes the progress handler of a connection that is already closed. */
public class SqliteHandlerAfterClose {
  static void mistake(String dir) throws Throwable {
    Connection c = DriverManager.getConnection("jdbc:sqlite:" + new File(dir, "first.db"));
    try (c) {
      ProgressHandler.setHandler(c, 100, new ProgressHandler() {
        @Override
        protected int progress() {
          return 0;
        }
      });
    }
    ProgressHandler.clearHandler(c);
  }

  static void correctWork(String dir) throws Exception {
    try (Connection c = DriverManager.getConnection("jdbc:sqlite:" + new File(dir, "fresh.db"));
        Statement s = c.createStatement()) {
      s.execute("create table nums(n integer)");
      s.execute("insert into nums values (4), (5)");
      try (ResultSet r = s.executeQuery("select max(n) from nums")) {
        if (!r.next() || r.getInt(1) != 5) {
          throw new AssertionError("wrong answer");
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], SqliteHandlerAfterClose::mistake, SqliteHandlerAfterClose::correctWork);
  }
}
