package workloads;

import static workloads.Workloads.text;

import java.nio.charset.StandardCharsets;
import java.util.zip.Checksum;
import software.amazon.awssdk.crt.auth.credentials.Credentials;
import software.amazon.awssdk.crt.auth.signing.AwsSigner;
import software.amazon.awssdk.crt.auth.signing.AwsSigningConfig;
import software.amazon.awssdk.crt.checksums.CRC32C;
import software.amazon.awssdk.crt.checksums.CRC64NVME;
import software.amazon.awssdk.crt.http.HttpHeader;
import software.amazon.awssdk.crt.http.HttpRequest;
import software.amazon.awssdk.crt.io.EventLoopGroup;

/** Uses the parts of the AWS Common Runtime that need no network. The key is made up, and the request is not sent. */
public class AwsCrtWorkload {
  public static void main(String[] args) throws Exception {
    for (Checksum sum : new Checksum[] {new CRC32C(), new CRC64NVME()}) {
      sum.update(text(1, 100_000), 5, 90_000);
      System.out.println("checksum " + Long.toHexString(sum.getValue()));
    }

    try (AwsSigningConfig config = new AwsSigningConfig()) {
      config.setRegion("nowhere");
      config.setService("test");
      config.setTime(0);
      config.setCredentials(new Credentials("name".getBytes(StandardCharsets.US_ASCII), text(2, 40), null));
      HttpRequest request = new HttpRequest("GET", "/a", new HttpHeader[] {new HttpHeader("Host", "localhost")}, null);
      for (HttpHeader header : AwsSigner.signRequest(request, config).get().getHeaders()) {
        System.out.println(header.getName() + ": " + header.getValue());
      }
    }

    EventLoopGroup loops = new EventLoopGroup(2);
    loops.close();
    loops.getShutdownCompleteFuture().get();
    System.out.println("event loops ended");
  }
}
