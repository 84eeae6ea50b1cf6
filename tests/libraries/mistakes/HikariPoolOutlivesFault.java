package mistakes;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.sqlite.ProgressHandler;

/** A pool has connections open, one in a transaction, when another connection crashes SQLite. */
public class HikariPoolOutlivesFault {
  private static HikariDataSource pool;

  static void mistake(String dir) throws Throwable {
    System.setProperty("com.zaxxer.hikari.aliveBypassWindowMs", "-1"); // It tests each connection that it lends.
    HikariConfig settings = new HikariConfig();
    settings.setJdbcUrl("jdbc:sqlite:" + dir + "/pooled.db");
    settings.setMaximumPoolSize(3);
    pool = new HikariDataSource(settings);
    try (Connection idle = pool.getConnection(); Connection busy = pool.getConnection();
        Statement statement = busy.createStatement()) {
      statement.execute("create table nums(n integer)");
      statement.execute("insert into nums values (4)");
      busy.setAutoCommit(false);
      statement.execute("insert into nums values (100)");
      Connection other = DriverManager.getConnection("jdbc:sqlite::memory:");
      other.close();
      ProgressHandler.clearHandler(other);
    }
  }

  static void correctWork(String dir) throws SQLException {
    try (HikariDataSource closed = pool; Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      statement.execute("insert into nums values (5)");
      try (ResultSet sum = statement.executeQuery("select sum(n) from nums")) {
        if (!sum.next() || sum.getInt(1) != 9) {
          throw new AssertionError("wrong answer");
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], HikariPoolOutlivesFault::mistake, HikariPoolOutlivesFault::correctWork);
  }
}
