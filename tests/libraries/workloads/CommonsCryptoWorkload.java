package workloads;

import java.util.Arrays;
import java.util.Properties;
import org.apache.commons.crypto.random.CryptoRandom;
import org.apache.commons.crypto.random.CryptoRandomFactory;

/** Draws random bytes with Commons Crypto, which calls dlopen for OpenSSL. Its ciphers do not work with OpenSSL 3. */
public class CommonsCryptoWorkload {
  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.setProperty(CryptoRandomFactory.CLASSES_KEY, CryptoRandomFactory.RandomProvider.OPENSSL.getClassName());
    try (CryptoRandom random = CryptoRandomFactory.getCryptoRandom(settings)) {
      byte[] bytes = new byte[32];
      random.nextBytes(bytes);
      System.out.println(random.getClass().getSimpleName() + " " + !Arrays.equals(bytes, new byte[32]));
    }
  }
}
