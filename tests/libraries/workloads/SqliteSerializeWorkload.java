package workloads;

import java.sql.DriverManager;
import java.sql.SQLException;
import org.sqlite.SQLiteConnection;

/**
 * Copies a database. Before 3.54, sqlite-jdbc ends a critical section with the wrong pointer, which HotSpot accepts.
 */
public final class SqliteSerializeWorkload {
  public static void main(String[] args) throws SQLException {
    try (SQLiteConnection source = connect(); SQLiteConnection copy = connect()) {
      source.createStatement().execute("create table t as select 'harbour' as name");
      byte[] image = source.serialize("main");
      copy.deserialize("main", image);
      System.out.println(image.length + " " + Workloads.query(copy, "select name from t"));
    }
  }

  private static SQLiteConnection connect() throws SQLException {
    return (SQLiteConnection) DriverManager.getConnection("jdbc:sqlite::memory:");
  }
}
