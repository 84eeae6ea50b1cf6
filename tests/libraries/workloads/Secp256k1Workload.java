package workloads;

import static workloads.Workloads.expectFailure;
import static workloads.Workloads.inParallel;
import static workloads.Workloads.summary;
import static workloads.Workloads.text;

import fr.acinq.secp256k1.Secp256k1;

/** Signs with libsecp256k1. The library, its loader, its native methods and its exception are in four jars. */
public class Secp256k1Workload {
  public static void main(String[] args) throws Exception {
    Secp256k1 curve = Secp256k1.get();
    byte[] secret = text(1, 32);
    byte[] message = text(2, 32);
    byte[] key = curve.pubkeyCreate(secret);
    byte[] signature = curve.sign(message, secret);
    System.out.println("signature " + summary(signature) + " " + curve.verify(signature, message, key));
    System.out.println("combined " + summary(curve.pubKeyCombine(new byte[][] {key, curve.pubkeyCreate(message)})));
    expectFailure("bad key", () -> curve.pubkeyParse(new byte[33]));
    inParallel(i -> () -> summary(curve.ecdh(text(10 + i, 32), key)));
  }
}
