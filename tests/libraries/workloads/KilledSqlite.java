package workloads;

import static workloads.Workloads.query;

import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** Kills SQLite's sandbox in the middle of writing, again and again, and looks for what was committed. */
public class KilledSqlite {
  static final int KILLS = 100;
  static final int ROWS_PER_TRANSACTION = 5;

  static long committed;

  public static void main(String[] args) throws Exception {
    ExecutorService killer = Executors.newSingleThreadExecutor();
    Random random = new Random(1);
    String url = "jdbc:sqlite:" + Path.of(args[0], "killed.db") + "?synchronous=OFF&journal_mode=";
    int kills = 0;
    while (kills < KILLS) {
      Connection db = DriverManager.getConnection(url + (kills < KILLS / 2 ? "DELETE" : "WAL"));
      db.createStatement().execute("create table if not exists row(id integer primary key, filler blob)");
      checkRows(db);
      db.setAutoCommit(false);
      commitRows(db);
      long delay = random.nextInt(3_000_000);
      Future<?> kill = killer.submit(() -> killSandboxAfter(delay));
      try {
        while (true) {
          commitRows(db);
        }
      } catch (RuntimeException e) {
        // If the kill fell between two calls, the second is refused for its handle from before.
        if (!e.getClass().getSimpleName().equals("SandboxException")) {
          throw e;
        }
        kills++;
      }
      kill.get();
    }
    killer.shutdown();
    try (Connection db = DriverManager.getConnection(url + "WAL")) {
      checkRows(db);
      System.out.println(kills + " kills, integrity " + query(db, "pragma integrity_check"));
    }
  }

  static void commitRows(Connection db) throws SQLException {
    PreparedStatement insert = db.prepareStatement("insert into row values(?, randomblob(3000))");
    for (int i = 0; i < ROWS_PER_TRANSACTION; i++) {
      insert.setLong(1, committed + i);
      insert.executeUpdate();
    }
    db.commit();
    committed += ROWS_PER_TRANSACTION;
    insert.close();
  }

  /** One transaction more is fine: the kill may have come just after its commit. */
  static void checkRows(Connection db) throws SQLException {
    String found = query(db, "select count(*), ifnull(max(id) + 1, 0) from row");
    for (long expected : new long[] {committed, committed + ROWS_PER_TRANSACTION}) {
      if (found.equals("[[" + expected + ", " + expected + "]]")) {
        committed = expected;
        return;
      }
    }
    throw new AssertionError(committed + " rows were committed, but the table has " + found);
  }

  /** The sandbox is this JVM's grandchild. */
  static void killSandboxAfter(long nanoseconds) {
    var sandboxes = ProcessHandle.current().children().flatMap(ProcessHandle::children).toList();
    LockSupport.parkNanos(nanoseconds);
    sandboxes.forEach(ProcessHandle::destroyForcibly);
  }
}
