package mistakes;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** One thread closes a connection while another is still reading from it. */
public class SqliteCloseRacesQuery {
  static void mistake(String dir) throws Throwable {
    ExecutorService pool = Executors.newSingleThreadExecutor();
    try {
      for (int round = 0; round < 500; round++) {
        Connection c = DriverManager.getConnection("jdbc:sqlite::memory:");
        PreparedStatement query = c.prepareStatement("select 1 union all select 2");
        CountDownLatch reading = new CountDownLatch(1);
        Future<?> reader = pool.submit(() -> {
          for (;;) {
            try (ResultSet r = query.executeQuery()) {
              while (r.next()) {
                r.getInt(1);
              }
            } finally {
              reading.countDown();
            }
          }
        });
        reading.await();
        c.close();
        try {
          reader.get();
        } catch (ExecutionException e) {
          // An SQLException means the driver noticed the close in time; go round again.
          if (!(e.getCause() instanceof SQLException)) {
            throw e.getCause();
          }
        }
      }
    } finally {
      pool.shutdown();
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], SqliteCloseRacesQuery::mistake, Mistakes.useFreshDatabase("sqlite"));
  }
}
