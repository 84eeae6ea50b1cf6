package workloads;

import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.query;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.Locale;
import java.util.Random;
import org.sqlite.Collation;
import org.sqlite.Function;
import org.sqlite.ProgressHandler;
import org.sqlite.SQLiteConnection;

/** Uses sqlite-jdbc: a WAL database, blobs, Java callbacks, backup, concurrent readers and failing SQL. */
public class SqliteWorkload {
  static class Product extends Function.Aggregate {
    long value = 1;
    @Override
    protected void xStep() throws SQLException {
      value = value * (value_int(0) + 1) % 1_000_003;
    }
    @Override
    protected void xFinal() throws SQLException {
      result(value);
    }
  }

  public static void main(String[] args) throws Exception {
    Path dir = Files.createTempDirectory(Files.createDirectories(Path.of(args[0])), "sqlite");
    String url = "jdbc:sqlite:" + dir.resolve("shop.db");
    try (Connection db = DriverManager.getConnection(url); Statement sql = db.createStatement()) {
      SQLiteConnection sqlite = db.unwrap(SQLiteConnection.class);
      System.out.println(
          "open " + sqlite.getDatabase().getClass().getSimpleName() + query(db, "pragma journal_mode=wal"));
      sql.execute("create table item(id integer primary key, name text not null, stock int, image blob)");
      int[] updates = {0};
      sqlite.addUpdateListener((type, schema, table, row) -> updates[0]++);
      Random random = new Random(1);
      db.setAutoCommit(false);
      try (PreparedStatement insert = db.prepareStatement("insert into item values(?, ?, ?, ?)")) {
        for (int id = 0; id < 2000; id++) {
          byte[] image = new byte[random.nextInt(300)];
          random.nextBytes(image);
          Object[] row = {id, "caf\u00e9 \ud83c\udf0a " + random.nextInt(500), random.nextInt(50), image};
          for (int i = 0; i < row.length; i++) {
            insert.setObject(i + 1, row[i]);
          }
          insert.addBatch();
        }
        insert.executeBatch();
      }
      db.setAutoCommit(true);
      System.out.println(
          "inserted " + updates[0] + " rows " + query(db, "select * from item where id < 500").hashCode());
      try (ResultSet row = sql.executeQuery("select image from item where id = 7")) {
        System.out.println("blob " + row.next() + " " + Arrays.hashCode(row.getBytes(1)));
      }

      Function.create(db, "shout", new Function() {
        @Override
        protected void xFunc() throws SQLException {
          if (value_text(0) == null) {
            throw new SQLException("nothing to shout");
          }
          result(value_text(0).toUpperCase(Locale.ROOT));
        }
      });
      Function.create(db, "product", new Product());
      Collation.create(db, "backwards", new Collation() {
        @Override
        protected int xCompare(String left, String right) {
          return right.compareTo(left);
        }
      });
      System.out.println("function " + query(db, "select shout(name) from item where id < 200").hashCode());
      System.out.println("aggregate " + query(db, "select product(stock) from item group by id % 3"));
      System.out.println("collation " + query(db, "select id from item order by name collate backwards, id limit 3"));

      // A small cache makes the index build sort in temporary files, on worker threads.
      sql.executeUpdate("pragma cache_size=10; pragma threads=2; create table big as select a.id * 7919 % 1009 k,"
          + " b.image v from item a, item b where a.id < 10; create index by_value on big(v, k); vacuum");
      inParallel(id -> () -> {
        try (Connection reader = DriverManager.getConnection(url)) {
          return query(reader, "select count(*), sum(length(v)) from big where k % 4 = " + id);
        }
      });

      sql.executeUpdate("backup to \"" + dir.resolve("copy.db") + "\"");
      try (Connection copy = DriverManager.getConnection("jdbc:sqlite:" + dir.resolve("copy.db"))) {
        System.out.println("backup " + query(copy, "pragma integrity_check") + sqlite.serialize("main").length);
      }
      expectFailure("syntax", () -> query(db, "selec 1"));
      expectFailure("constraint", () -> sql.execute("insert into item values(1, 'twin', 0, null)"));
      expectFailure("callback", () -> query(db, "select shout(null)"));
      ProgressHandler.setHandler(db, 100, new ProgressHandler() {
        @Override
        protected int progress() {
          return 1;
        }
      });
      expectFailure("cancelled", () -> query(db, "select sum(k) from big"));
    }
  }
}
