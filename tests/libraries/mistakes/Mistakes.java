package mistakes;

import java.io.File;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;

/** Each program here makes a mistake that kills or hangs a plain JVM, and then does correct work. */
final class Mistakes {
  interface Step<E extends Throwable> {
    void run(String directory) throws E;
  }

  private Mistakes() {}

  static void makeAndRecover(String directory, Step<Throwable> mistake, Step<Exception> correctWork) throws Exception {
    try {
      mistake.run(directory);
      System.out.println("no exception");
    } catch (Throwable t) {
      System.out.println("caught " + t);
      t.printStackTrace();
    }
    correctWork.run(directory);
    System.out.println("recovered");
  }

  static Step<Exception> useFreshDatabase(String driver) {
    return directory -> {
      try (Connection c = DriverManager.getConnection("jdbc:" + driver + ":" + new File(directory, "fresh." + driver));
          Statement s = c.createStatement()) {
        s.execute("create table nums(n integer)");
        s.execute("insert into nums values (4), (5)");
        try (ResultSet r = s.executeQuery("select max(n) from nums")) {
          if (!r.next() || r.getInt(1) != 5) {
            throw new AssertionError("wrong answer");
          }
        }
      }
    };
  }
}
