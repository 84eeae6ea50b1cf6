package mistakes;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;

/** Takes the median of many already sorted values, which overflows the native stack. */
public class SqliteMedianStackOverflow {
  static void mistake(String dir) throws Throwable {
    try (Connection c = DriverManager.getConnection("jdbc:sqlite::memory:"); Statement s = c.createStatement();
        ResultSet r = s.executeQuery("with recursive down(n) as "
            + "(select 50000 union all select n - 1 from down where n > 1) select median(n + 0.5) from down")) {
      r.next();
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], SqliteMedianStackOverflow::mistake, Mistakes.useFreshDatabase("sqlite"));
  }
}
