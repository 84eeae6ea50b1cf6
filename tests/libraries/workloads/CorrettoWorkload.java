package workloads;

import static workloads.Workloads.direct;
import static workloads.Workloads.expectFailure;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import com.amazon.corretto.crypto.provider.AmazonCorrettoCryptoProvider;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.MessageDigest;
import java.security.Signature;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Digests, encrypts and signs with Amazon Corretto Crypto Provider, which unpacks its own libcrypto. */
public class CorrettoWorkload {
  public static void main(String[] args) throws Exception {
    AmazonCorrettoCryptoProvider provider = AmazonCorrettoCryptoProvider.INSTANCE;
    provider.assertHealthy();
    byte[] data = text(1, 100_000);
    MessageDigest digest = MessageDigest.getInstance("SHA-256", provider);
    digest.update(direct(data));
    System.out.println("digest " + summary(digest.digest()));

    Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding", provider);
    cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(text(2, 32), "AES"), new GCMParameterSpec(128, text(3, 12)));
    System.out.println("cipher " + summary(cipher.doFinal(data)));
    cipher.init(Cipher.DECRYPT_MODE, new SecretKeySpec(text(2, 32), "AES"), new GCMParameterSpec(128, text(3, 12)));
    expectFailure("tampered", () -> cipher.doFinal(data));

    KeyPair keys = KeyPairGenerator.getInstance("EC", provider).generateKeyPair();
    Signature signature = Signature.getInstance("SHA256withECDSA", provider);
    signature.initSign(keys.getPrivate());
    signature.update(data);
    byte[] signed = signature.sign();
    signature.initVerify(keys.getPublic());
    signature.update(data);
    System.out.println("verified " + signature.verify(signed));
  }
}
