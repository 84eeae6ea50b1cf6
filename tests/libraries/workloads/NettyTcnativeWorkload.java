package workloads;

import io.netty.buffer.PooledByteBufAllocator;
import io.netty.handler.ssl.OpenSsl;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.netty.util.ReferenceCountUtil;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Random;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSession;

/** Shakes hands and sends data between two in-memory SSLEngines of netty-tcnative's BoringSSL, in TLS 1.2 and 1.3. */
public class NettyTcnativeWorkload {
  public static void main(String[] args) throws Exception {
    Path file = Files.createDirectories(Path.of(args[0])).resolve("key.p12");
    Files.deleteIfExists(file);
    new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(), "-genkeypair", "-alias",
        "key", "-keyalg", "EC", "-dname", "CN=localhost", "-storepass", "workload", "-keystore", file.toString())
        .redirectErrorStream(true)
        .redirectOutput(ProcessBuilder.Redirect.DISCARD)
        .start()
        .waitFor();
    KeyStore store = KeyStore.getInstance(file.toFile(), "workload".toCharArray());
    PrivateKey key = (PrivateKey) store.getKey("key", "workload".toCharArray());
    X509Certificate certificate = (X509Certificate) store.getCertificate("key");
    OpenSsl.ensureAvailability();
    System.out.println("library " + OpenSsl.versionString());
    for (String protocol : List.of("TLSv1.2", "TLSv1.3")) {
      SSLEngine server = SslContextBuilder.forServer(key, certificate)
                             .sslProvider(SslProvider.OPENSSL)
                             .protocols(protocol)
                             .build()
                             .newEngine(PooledByteBufAllocator.DEFAULT);
      SSLEngine client = SslContextBuilder.forClient()
                             .trustManager(certificate)
                             .sslProvider(SslProvider.OPENSSL)
                             .protocols(protocol)
                             .build()
                             .newEngine(PooledByteBufAllocator.DEFAULT, "localhost", 443);
      byte[] data = new byte[100_000];
      new Random(1).nextBytes(data);
      ByteBuffer request = ByteBuffer.wrap(data), received = ByteBuffer.allocateDirect(1 << 18),
                 none = ByteBuffer.allocate(0);
      ByteBuffer up = ByteBuffer.allocateDirect(1 << 16), down = ByteBuffer.allocate(1 << 16),
                 unused = ByteBuffer.allocate(1 << 16);
      client.beginHandshake();
      server.beginHandshake();
      for (int round = 0; round < 200 && received.position() < data.length; round++) {
        step(client, request, up, server, received);
        step(server, none, down, client, unused);
      }
      SSLSession session = client.getSession();
      System.out.println(session.getProtocol() + " " + session.getPeerPrincipal() + " same-suite "
          + session.getCipherSuite().equals(server.getSession().getCipherSuite()) + " intact "
          + received.flip().equals(ByteBuffer.wrap(data)));
      ReferenceCountUtil.release(client);
      ReferenceCountUtil.release(server);
    }
  }

  /** Moves whatever one engine has to say over to the other. */
  static void step(SSLEngine from, ByteBuffer source, ByteBuffer wire, SSLEngine to, ByteBuffer target)
      throws SSLException {
    from.wrap(source, wire);
    for (Runnable task; (task = from.getDelegatedTask()) != null;) {
      task.run();
    }
    to.unwrap(wire.flip(), target);
    wire.compact();
    for (Runnable task; (task = to.getDelegatedTask()) != null;) {
      task.run();
    }
  }
}
