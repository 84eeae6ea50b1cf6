package mistakes;

import java.io.File;
import java.sql.Connection;
import java.sql.DriverManager;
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

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], SqliteHandlerAfterClose::mistake, Mistakes.useFreshDatabase("sqlite"));
  }
}
