package mistakes;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Several threads run queries on one connection at once. */
public class DuckConnectionSharedByThreads {
  static void mistake(String dir) throws Throwable {
    ExecutorService pool = Executors.newFixedThreadPool(4);
    try (Connection c = DriverManager.getConnection("jdbc:duckdb:")) {
      Callable<Void> worker = () -> {
        for (int i = 0; i < 1000; i++) {
          try (Statement s = c.createStatement(); ResultSet r = s.executeQuery("select count(*) from range(20000)")) {
            r.next();
          }
        }
        return null;
      };
      for (Future<Void> f : pool.invokeAll(Collections.nCopies(4, worker))) {
        f.get();
      }
    } catch (ExecutionException e) {
      throw e.getCause();
    } finally {
      pool.shutdown();
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], DuckConnectionSharedByThreads::mistake, Mistakes.useFreshDatabase("duckdb"));
  }
}
