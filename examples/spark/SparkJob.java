import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import org.apache.spark.ExceptionFailure;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Writes Parquet files in zstd and snappy, reads them back through an lz4 shuffle, and checks the result. */
public class SparkJob {
  private static final int GROUPS = 5;

  public static void main(String[] args) throws IOException, TimeoutException {
    long rows = Long.parseLong(args[0]);
    boolean kills = Boolean.parseBoolean(args[1]);
    SparkConf settings = new SparkConf()
                             .setAppName("cheri-jni")
                             .setMaster("local-cluster[2,1,1024]") // Two workers, each of which starts an executor JVM.
                             .set("spark.cores.max", "2")
                             .set("spark.scheduler.minRegisteredResourcesRatio", "1")
                             .set("spark.scheduler.maxRegisteredResourcesWaitingTime", "10min")
                             .set("spark.locality.wait", "0")
                             .set("spark.ui.enabled", "false")
                             .set("spark.io.compression.codec", "lz4")
                             .set("spark.sql.shuffle.partitions", "4")
                             .set("spark.plugins", kills ? SandboxKiller.class.getName() : "");
    try (SparkSession spark = SparkSession.builder().config(settings).getOrCreate()) {
      History history = new History();
      spark.sparkContext().addSparkListener(history);
      Dataset<Row> table = spark.range(0, rows, 1, 8).selectExpr("id", "concat('order ', id * 7919) as note");
      for (String codec : List.of("zstd", "snappy")) {
        String path = Path.of(codec).toAbsolutePath().toString();
        table.write().option("compression", codec).parquet(path);
        check(codec, spark.read().parquet(path), rows);
      }
      spark.sparkContext().listenerBus().waitUntilEmpty();
      history.check(kills);
    }
  }

  private static void check(String codec, Dataset<Row> table, long rows) {
    long[] expected = new long[GROUPS];
    for (long id = 0; id < rows; id++) {
      expected[(int) (id % GROUPS)] += id * 7919;
    }
    List<Row> sums = table.repartition(4)
                         .selectExpr("id % " + GROUPS + " as kind", "bigint(substr(note, 7)) as number")
                         .groupBy("kind")
                         .sum("number")
                         .collectAsList();
    require(sums.size() == GROUPS && sums.stream().allMatch(row -> row.getLong(1) == expected[(int) row.getLong(0)]),
        codec + " gave " + sums);
    System.out.println(codec + ": the sums of " + rows + " rows are right");
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }

  /** What the driver hears of tasks and executors. */
  private static final class History extends SparkListener {
    private final List<String> failures = new CopyOnWriteArrayList<>();
    private final Set<String> lost = ConcurrentHashMap.newKeySet();
    private volatile boolean retrySucceeded;
    private volatile boolean victimWorkedAgain;

    @Override
    public void onTaskEnd(SparkListenerTaskEnd end) {
      TaskInfo task = end.taskInfo();
      if (task.successful()) {
        retrySucceeded |= task.attemptNumber() > 0;
        victimWorkedAgain |= !failures.isEmpty() && task.executorId().equals(SandboxKiller.VICTIM);
      } else {
        String cause = end.reason() instanceof ExceptionFailure failure ? failure.fullStackTrace() : "" + end.reason();
        failures.add(cause.lines().filter(line -> line.contains("SandboxException")).findFirst().orElse(cause));
      }
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved removed) {
      lost.add(removed.executorId());
    }

    void check(boolean kills) {
      require(lost.isEmpty(), "lost the executors " + lost);
      require(failures.size() == (kills ? 1 : 0), "the tasks that failed: " + failures);
      if (kills) {
        require(failures.get(0).contains("SandboxException"), failures.get(0));
        require(retrySucceeded && victimWorkedAgain, "the task was not retried, or its executor did no more work");
        System.out.println("one task failed: " + failures.get(0));
        System.out.println("it was retried, and executor " + SandboxKiller.VICTIM + " went on working");
      }
    }
  }
}
