import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.IntegerDeserializer;
import org.apache.kafka.common.serialization.IntegerSerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Starts a broker, sends records in each codec, and checks that a consumer gets all that were acknowledged. */
public class KafkaJob {
  private record Codec(String name, String sandbox) {}

  private static final List<Codec> CODECS =
      List.of(new Codec("zstd", "zstd-jni"), new Codec("lz4", "lz4-java"), new Codec("snappy", "snappy"));
  private static final int ROUND = 10_000;

  private final String address = freeAddress();
  private final Process broker = startBroker();
  private final PrintStream sandboxesToKill = new PrintStream(broker.getOutputStream(), true);
  private volatile boolean isDone;

  private KafkaJob() throws IOException {}

  public static void main(String[] args) throws Exception {
    KafkaJob job = new KafkaJob();
    job.broker.onExit().thenRun(() -> {
      if (!job.isDone) {
        System.err.println("the broker has ended");
        Runtime.getRuntime().halt(1);
      }
    });
    try {
      job.createTopics();
      for (Codec codec : CODECS) {
        job.consume(codec, job.produce(codec, Integer.parseInt(args[0]), Boolean.parseBoolean(args[1])));
      }
    } finally {
      job.isDone = true;
      job.sandboxesToKill.close();
      job.broker.waitFor();
    }
  }

  private static String freeAddress() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      return "127.0.0.1:" + socket.getLocalPort();
    }
  }

  /** With this JVM's own options. */
  private Process startBroker() throws IOException {
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), "Broker", address, freeAddress()));
    return new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(new File("broker.log")).start();
  }

  private void createTopics() throws ExecutionException, InterruptedException {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", address, "default.api.timeout.ms", 600_000, "reconnect.backoff.max.ms", 100);
    try (Admin admin = Admin.create(settings)) {
      admin.createTopics(CODECS.stream().map(codec -> new NewTopic(codec.name, 1, (short) 1)).toList()).all().get();
    }
  }

  private static String value(int key) {
    SplittableRandom random = new SplittableRandom(key);
    StringBuilder text = new StringBuilder();
    while (text.length() < 500) {
      text.append("{\"item\":").append(random.nextInt(10_000)).append(",\"state\":\"shipped\"},");
    }
    return text.toString();
  }

  /**
   * Gives the keys that were acknowledged. From the second round on, the broker's sandbox is killed until a kill has
   * hit a batch, which the broker then refuses.
   */
  private BitSet produce(Codec codec, int count, boolean kills) throws InterruptedException {
    BitSet acknowledged = new BitSet();
    int refused = 0;
    String cause = "";
    Map<String, Object> settings = Map.of("bootstrap.servers", address, "compression.type", codec.name, "acks", "all",
        "batch.size", 65_536, "linger.ms", 5);
    try (var producer = new KafkaProducer<>(settings, new IntegerSerializer(), new StringSerializer())) {
      boolean killing = false;
      for (int first = 0; first < count || killing; first += ROUND) {
        require(first < count + 200 * ROUND, "no kill hit a batch");
        killing = kills && first > 0 && refused == 0;
        List<Future<?>> replies = new ArrayList<>();
        for (int key = first; key < first + ROUND; key++) {
          replies.add(producer.send(new ProducerRecord<>(codec.name, key, value(key))));
        }
        for (int i = 0; i < ROUND; i++) {
          if (killing && refused == 0 && !replies.get(i).isDone()) {
            sandboxesToKill.println(codec.sandbox);
          }
          try {
            replies.get(i).get();
            acknowledged.set(first + i);
          } catch (ExecutionException e) {
            require(kills, e.toString());
            cause = refused++ == 0 ? e.getCause().getClass().getSimpleName() : cause;
          }
        }
      }
    }
    require(!kills || refused > 0, "no batch was refused");
    if (kills) {
      System.out.println(codec.name + ": the broker refused " + refused + " records with " + cause);
    }
    return acknowledged;
  }

  private void consume(Codec codec, BitSet acknowledged) {
    BitSet seen = new BitSet();
    TopicPartition partition = new TopicPartition(codec.name, 0);
    Map<String, Object> settings = Map.of("bootstrap.servers", address, "auto.offset.reset", "earliest");
    try (var consumer = new KafkaConsumer<>(settings, new IntegerDeserializer(), new StringDeserializer())) {
      consumer.assign(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      while (consumer.position(partition) < end) {
        for (ConsumerRecord<Integer, String> record : consumer.poll(Duration.ofSeconds(1))) {
          require(
              !seen.get(record.key()) && record.value().equals(value(record.key())), "a record is wrong or repeated");
          seen.set(record.key());
        }
      }
    }
    require(seen.equals(acknowledged), seen.cardinality() + " records came, of " + acknowledged.cardinality());
    System.out.println(codec.name + ": all " + seen.cardinality() + " acknowledged records came back, and no other");
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }
}
