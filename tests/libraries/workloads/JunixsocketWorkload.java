package workloads;

import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import java.io.File;
import java.util.concurrent.FutureTask;
import org.newsclub.net.unix.AFUNIXServerSocket;
import org.newsclub.net.unix.AFUNIXSocket;
import org.newsclub.net.unix.AFUNIXSocketAddress;

/** Sends data over a Unix socket in the data directory with junixsocket, and asks who is at the other end. */
public class JunixsocketWorkload {
  public static void main(String[] args) throws Exception {
    AFUNIXSocketAddress address = AFUNIXSocketAddress.of(new File(args[0], "socket"));
    try (AFUNIXServerSocket server = AFUNIXServerSocket.bindOn(address)) {
      FutureTask<String> receiving = new FutureTask<>(() -> {
        try (AFUNIXSocket accepted = server.accept()) {
          boolean isOwn = accepted.getPeerCredentials().getPid() == ProcessHandle.current().pid();
          return summary(accepted.getInputStream().readAllBytes()) + " same-pid " + isOwn;
        }
      });
      new Thread(receiving).start();
      try (AFUNIXSocket client = AFUNIXSocket.connectTo(address)) {
        client.getOutputStream().write(text(1, 300_000));
      }
      System.out.println("received " + receiving.get());
    }
  }
}
