import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.common.Uuid;
import org.cherijni.Sandboxes;

/** Kafka's own main class, on loopback. To stand in for a crash, it kills each sandbox that its input names. */
public class Broker {
  public static void main(String[] args) throws IOException {
    String clients = args[0];
    String controller = args[1];
    Path settings = Files.write(Path.of("server.properties"),
        List.of("process.roles=broker,controller", "node.id=1", "log.dirs=data", "controller.listener.names=CONTROLLER",
            "listeners=PLAINTEXT://" + clients + ",CONTROLLER://" + controller,
            "controller.quorum.voters=1@" + controller, "offsets.topic.replication.factor=1"));
    String[] format = {"format", "--cluster-id=" + Uuid.randomUuid(), "--config", settings.toString()};
    kafka.tools.StorageTool.execute(format, System.err);
    new Thread(() -> kafka.Kafka.main(new String[] {settings.toString()})).start();
    try {
      new BufferedReader(new InputStreamReader(System.in)).lines().forEach(Sandboxes::terminate);
    } finally {
      Runtime.getRuntime().halt(0);
    }
  }
}
