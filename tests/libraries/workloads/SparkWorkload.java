package workloads;

import io.netty.channel.epoll.Epoll;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Runs Spark in local mode: a shuffle in LZ4, Parquet files in Snappy and Zstandard, and its Netty transport. */
public class SparkWorkload {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder()
                             .master("local[2]")
                             .config("spark.driver.host", "127.0.0.1")
                             .config("spark.driver.bindAddress", "127.0.0.1")
                             .config("spark.ui.enabled", "false")
                             .config("spark.sql.shuffle.partitions", "2")
                             .config("spark.sql.warehouse.dir", Path.of(args[0], "warehouse").toString())
                             .getOrCreate();
    Dataset<Row> squares = spark.range(20_000).selectExpr("id % 5 as kind", "id * id as square");
    for (String codec : List.of("snappy", "zstd")) {
      String path = Path.of(args[0], codec).toString();
      squares.write().option("compression", codec).parquet(path);
      System.out.println(
          codec + " " + spark.read().parquet(path).groupBy("kind").sum("square").sort("kind").collectAsList());
    }
    // A result of this size comes back through the block manager, and not with the task's status.
    System.out.println("rows " + spark.range(600_000).selectExpr("sha2(string(id), 256)").collectAsList().size());
    System.out.println("epoll " + Epoll.isAvailable());
    spark.stop();
  }
}
