package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.remaining;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.security.Provider;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.HexFormat;
import java.util.function.IntFunction;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.TrustManagerFactory;
import org.conscrypt.Conscrypt;

/** Uses Conscrypt, which keeps the addresses of direct buffers in Java: digests, ciphers, and TLS within one JVM. */
public class ConscryptWorkload {
  static final Provider PROVIDER = Conscrypt.newProvider();

  public static void main(String[] args) throws Exception {
    byte[] data = text(1, 200_000);
    MessageDigest digest = MessageDigest.getInstance("SHA-256", PROVIDER);
    digest.update(direct(data).position(1000));
    System.out.println("digest " + summary(digest.digest()) + " " + summary(digest.digest(data)));

    byte[] sealed = cipher(Cipher.ENCRYPT_MODE).doFinal(data);
    ByteBuffer opened = ByteBuffer.allocateDirect(sealed.length);
    cipher(Cipher.DECRYPT_MODE).doFinal(direct(sealed), opened);
    System.out.println("cipher " + summary(sealed) + " " + summary(remaining(opened.flip())));
    sealed[5] ^= 1;
    expectFailure("tampered", () -> cipher(Cipher.DECRYPT_MODE).doFinal(sealed));

    SSLContext context = newContext();
    System.out.println("heap " + transfer(context, context, "TLSv1.2", ByteBuffer::allocate, data));
    inParallel(id -> () -> transfer(context, context, "TLSv1.3", ByteBuffer::allocateDirect, text(id, 50_000)));
    expectFailure("stranger", () -> transfer(newContext(), context, "TLSv1.3", ByteBuffer::allocate, data));
  }

  static Cipher cipher(int mode) throws Exception {
    Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding", PROVIDER);
    cipher.init(mode, new SecretKeySpec(text(2, 32), "AES"), new GCMParameterSpec(128, text(3, 12)));
    return cipher;
  }

  /** Sends the data from a client engine to a server engine, and describes what arrived. */
  static String transfer(SSLContext clientContext, SSLContext serverContext, String protocol,
      IntFunction<ByteBuffer> allocate, byte[] data) throws SSLException {
    SSLEngine client = clientContext.createSSLEngine();
    SSLEngine server = serverContext.createSSLEngine();
    client.setUseClientMode(true);
    server.setUseClientMode(false);
    client.setEnabledProtocols(new String[] {protocol});
    ByteBuffer source = allocate.apply(data.length).put(data).flip();
    ByteBuffer target = allocate.apply(data.length + 20_000);
    ByteBuffer toServer = allocate.apply(40_000);
    ByteBuffer toClient = allocate.apply(40_000);
    for (int round = 0; round < 1000 && target.position() < data.length; round++) {
      client.wrap(source, toServer);
      server.unwrap(toServer.flip(), target);
      toServer.compact();
      server.wrap(ByteBuffer.allocate(0), toClient);
      client.unwrap(toClient.flip(), ByteBuffer.allocate(20_000));
      toClient.compact();
    }
    return server.getSession().getProtocol() + " " + summary(remaining(target.flip()));
  }

  /** With a fresh key, and trusting only that. */
  static SSLContext newContext() throws Exception {
    KeyPair keys = KeyPairGenerator.getInstance("EC", PROVIDER).generateKeyPair();
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    store.setKeyEntry("key", keys.getPrivate(), new char[0], new Certificate[] {selfSigned(keys)});
    KeyManagerFactory own = KeyManagerFactory.getInstance("SunX509");
    own.init(store, new char[0]);
    TrustManagerFactory trusted = TrustManagerFactory.getInstance("PKIX", PROVIDER);
    trusted.init(store);
    SSLContext context = SSLContext.getInstance("TLS", PROVIDER);
    context.init(own.getKeyManagers(), trusted.getTrustManagers(), null);
    return context;
  }

  /** The JDK has no public way to make a certificate. */
  static Certificate selfSigned(KeyPair keys) throws Exception {
    byte[] ecdsaWithSha256 = der(0x30, HexFormat.of().parseHex("06082a8648ce3d040302"));
    byte[] name = der(0x30, der(0x31, der(0x30, HexFormat.of().parseHex("0603550403"), der(0x0c, ascii("test")))));
    byte[] validity = der(0x30, der(0x17, ascii("000101000000Z")), der(0x18, ascii("99991231235959Z")));
    byte[] body =
        der(0x30, der(0x02, new byte[] {1}), ecdsaWithSha256, name, validity, name, keys.getPublic().getEncoded());
    Signature signer = Signature.getInstance("SHA256withECDSA", PROVIDER);
    signer.initSign(keys.getPrivate());
    signer.update(body);
    byte[] encoded = der(0x30, body, ecdsaWithSha256, der(0x03, new byte[1], signer.sign()));
    return CertificateFactory.getInstance("X.509", PROVIDER).generateCertificate(new ByteArrayInputStream(encoded));
  }

  static byte[] der(int tag, byte[]... parts) {
    ByteArrayOutputStream contents = new ByteArrayOutputStream();
    for (byte[] part : parts) {
      contents.writeBytes(part);
    }
    int size = contents.size();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(tag);
    if (size > 0xff) {
      out.writeBytes(new byte[] {(byte) 0x82, (byte) (size >> 8)});
    } else if (size > 0x7f) {
      out.write(0x81);
    }
    out.write(size);
    out.writeBytes(contents.toByteArray());
    return out.toByteArray();
  }

  static byte[] ascii(String text) {
    return text.getBytes(StandardCharsets.US_ASCII);
  }
}
