package mistakes;

import java.io.File;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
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

  /** For a use of an object from before the restart. */
  static void expectFailure(Runnable use) {
    try {
      use.run();
    } catch (RuntimeException expected) {
      return;
    }
    throw new AssertionError("an old object still works");
  }

  /** Lets finalizers, and the threads that libraries have for the same job, see what has been dropped. */
  @SuppressWarnings("removal")
  static void runCleaners() throws InterruptedException {
    for (int round = 0; round < 3; round++) {
      ReferenceQueue<Object> collected = new ReferenceQueue<>();
      PhantomReference<Object> marker = new PhantomReference<>(new Object(), collected);
      System.gc();
      collected.remove();
      Reference.reachabilityFence(marker);
      System.runFinalization();
    }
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
