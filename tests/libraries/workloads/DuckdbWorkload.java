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
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.Random;
import org.duckdb.DuckDBAppender;
import org.duckdb.DuckDBConnection;
import org.duckdb.DuckDBFunctions;

/** Uses duckdb_jdbc: a database file, the appender, nested types, Parquet and CSV, a Java function and failing SQL. */
public class DuckdbWorkload {
  public static void main(String[] args) throws Exception {
    Path dir = Files.createTempDirectory(Files.createDirectories(Path.of(args[0])), "duckdb");
    String url = "jdbc:duckdb:" + dir.resolve("trips.db");
    Properties settings = new Properties();
    settings.setProperty("threads", "3");
    settings.setProperty("autoinstall_known_extensions", "false");
    settings.setProperty("autoload_known_extensions", "false");
    try (var db = (DuckDBConnection) DriverManager.getConnection(url, settings); Statement sql = db.createStatement()) {
      sql.execute("create table trip(id integer, city varchar, metres bigint, fare decimal(8, 2))");
      try (PreparedStatement insert = db.prepareStatement("insert into trip values(?, ?, ?, ?)")) {
        for (int id = 0; id < 20; id++) {
          Object[] row = {id, "caf\u00e9 \ud83c\udf0a", id * 100L, java.math.BigDecimal.valueOf(id * 125, 2)};
          for (int i = 0; i < row.length; i++) {
            insert.setObject(i + 1, row[i]);
          }
          insert.execute();
        }
      }
      System.out.println("prepared " + query(db, "select * from trip order by id").hashCode());

      // The appender writes straight into column memory that the library owns.
      Random random = new Random(1);
      try (DuckDBAppender rows = db.createAppender("trip")) {
        for (int id = 20; id < 5000; id++) {
          String city = (id % 5 == 0 ? "a rather long city name " : "city ") + random.nextInt(9);
          rows.beginRow().append(id).append(city).append((long) random.nextInt(20_000)).appendNull().endRow();
        }
      }
      System.out.println(
          "appended " + query(db, "select count(*), count(fare), sum(metres), count(distinct city) from trip"));
      System.out.println("rows " + query(db, "select * from trip order by id").hashCode());
      System.out.println(
          "nested " + query(db, "select [1, 2], {'k': 'v'}, map([1], ['one']), date '2020-02-29', 2::hugeint << 80"));
      try (ResultSet row = sql.executeQuery("select 'tide'::blob")) {
        System.out.println("blob " + row.next() + " " + Arrays.toString(row.getBytes(1)));
      }

      for (String name : List.of("trips.parquet", "trips.csv")) {
        sql.execute("copy trip to '" + dir.resolve(name) + "'");
        System.out.println(name + " " + query(db, "select count(*), sum(metres) from '" + dir.resolve(name) + "'"));
      }

      // The table has several row groups, so the library's own threads call the function too.
      DuckDBFunctions.scalarFunction()
          .withName("checked_half")
          .withParameter(Integer.class)
          .withReturnType(Integer.class)
          .withIntFunction(value -> {
            if (value < 0) {
              throw new IllegalArgumentException("negative");
            }
            return value / 2;
          })
          .register(db);
      sql.execute("create table number as select range::integer n from range(400000)");
      System.out.println("function " + query(db, "select sum(checked_half(n)) from number"));

      inParallel(id -> () -> {
        try (Connection reader = db.duplicate()) {
          return query(reader, "select count(*), max(metres) from trip where id % 4 = " + id);
        }
      });

      expectFailure("syntax", () -> query(db, "selec 1"));
      expectFailure("conversion", () -> query(db, "select 'tide'::integer"));
      expectFailure("callback", () -> query(db, "select checked_half(-1)"));
    }
    try (Connection db = DriverManager.getConnection(url, settings)) {
      System.out.println("reopened " + query(db, "select count(*) from trip"));
    }
  }
}
