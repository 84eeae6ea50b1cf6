package mistakes;

import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.handler.ssl.OpenSslContextOption;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import io.netty.util.ReferenceCountUtil;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.Signature;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.HexFormat;
import javax.net.ssl.SSLEngine;

/**
 * Releases a TLS context once too often while an engine of it is in its handshake. Both ends of the connection are in
 * memory.
 */
public class TcnativeContextReleasedEarly {
  static byte[] der(int tag, byte[]... parts) {
    ByteArrayOutputStream body = new ByteArrayOutputStream(), out = new ByteArrayOutputStream();
    for (byte[] part : parts) {
      body.writeBytes(part);
    }
    int n = body.size();
    out.write(tag);
    if (n > 255) {
      out.write(0x82);
      out.write(n >> 8);
    } else if (n > 127) {
      out.write(0x81);
    }
    out.write(n);
    out.writeBytes(body.toByteArray());
    return out.toByteArray();
  }

  static X509Certificate selfSigned(KeyPair keys) throws Exception {
    byte[] ecdsaSha256 = der(0x30, der(6, HexFormat.of().parseHex("2a8648ce3d040302")));
    byte[] name = der(0x30, der(0x31, der(0x30, der(6, new byte[] {0x55, 4, 3}), der(12, "test".getBytes()))));
    byte[] dates = der(0x30, der(0x17, "200101000000Z".getBytes()), der(0x17, "490101000000Z".getBytes()));
    byte[] body = der(0x30, der(2, new byte[] {1}), ecdsaSha256, name, dates, name, keys.getPublic().getEncoded());
    Signature signer = Signature.getInstance("SHA256withECDSA");
    signer.initSign(keys.getPrivate());
    signer.update(body);
    byte[] whole = der(0x30, body, ecdsaSha256, der(3, new byte[1], signer.sign()));
    return (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(
        new ByteArrayInputStream(whole));
  }

  static void step(SSLEngine engine, ByteBuffer in, ByteBuffer out, ByteBuffer say, ByteBuffer heard) throws Exception {
    if (in.flip().hasRemaining()) {
      engine.unwrap(in, heard);
    }
    in.compact();
    for (Runnable task; (task = engine.getDelegatedTask()) != null;) {
      task.run();
    }
    engine.wrap(say, out);
  }

  // Returns what the server heard.
  static String talk(boolean releaseEarly) throws Exception {
    KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
    generator.initialize(256);
    KeyPair keys = generator.generateKeyPair();
    X509Certificate certificate = selfSigned(keys);
    SSLEngine client = SslContextBuilder.forClient()
                           .sslProvider(SslProvider.JDK)
                           .trustManager(certificate)
                           .endpointIdentificationAlgorithm(null)
                           .build()
                           .newEngine(UnpooledByteBufAllocator.DEFAULT);
    SslContext context = SslContextBuilder.forServer(keys.getPrivate(), certificate)
                             .sslProvider(SslProvider.OPENSSL_REFCNT)
                             .option(OpenSslContextOption.USE_TASKS, false)
                             .build();
    SSLEngine server = context.newEngine(UnpooledByteBufAllocator.DEFAULT);
    ByteBuffer up = ByteBuffer.allocate(1 << 16), down = ByteBuffer.allocate(1 << 16),
               heard = ByteBuffer.allocate(1 << 16);
    ByteBuffer hello = ByteBuffer.wrap("hello".getBytes()), nothing = ByteBuffer.allocate(0);
    for (int i = 0; i < 20; i++) {
      step(client, down, up, hello, heard);
      if (releaseEarly && i == 0) {
        ReferenceCountUtil.release(context, 2); // one of the two is the engine's
      }
      step(server, up, down, nothing, heard);
    }
    ReferenceCountUtil.release(server);
    ReferenceCountUtil.release(context);
    return new String(heard.array(), 0, heard.position());
  }

  static void mistake(String dir) throws Throwable {
    talk(true);
  }

  static void correctWork(String dir) throws Exception {
    if (!talk(false).equals("hello")) {
      throw new AssertionError("message differs");
    }
  }

  public static void main(String[] args) throws Exception {
    Mistakes.makeAndRecover(args[0], TcnativeContextReleasedEarly::mistake, TcnativeContextReleasedEarly::correctWork);
  }
}
