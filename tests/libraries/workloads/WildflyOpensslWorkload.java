package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;

import java.nio.ByteBuffer;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import org.wildfly.openssl.OpenSSLProvider;

/** Starts a TLS handshake in memory. WildFly OpenSSL has a class loader that can be asked for each class only once. */
public class WildflyOpensslWorkload {
  public static void main(String[] args) throws Exception {
    OpenSSLProvider.register();
    SSLContext context = SSLContext.getInstance("openssl.TLS");
    context.init(null, null, null);
    SSLEngine client = context.createSSLEngine();
    client.setUseClientMode(true);
    ByteBuffer hello = ByteBuffer.allocateDirect(40_000);
    System.out.println(client.wrap(ByteBuffer.allocate(0), hello) + " " + hello.get(0) + " " + hello.get(5));
    byte[] wrongAnswer = {22, 3, 3, 0, 4, 9, 0, 0, 0};
    expectFailure("wrong answer", () -> client.unwrap(direct(wrongAnswer), ByteBuffer.allocateDirect(40_000)));
  }
}
