package workloads;

import java.nio.ByteBuffer;
import org.xerial.snappy.Snappy;

/** Compresses many tiny messages, each in direct buffers that are dropped at once. It must fit in memory=256M. */
public class SnappyMessagesWorkload {
  public static void main(String[] args) throws Exception {
    long total = 0;
    for (int turn = 0; turn < 90_000; turn++) {
      ByteBuffer message = ByteBuffer.allocateDirect(64).putInt(0, turn);
      total += Snappy.compress(message, ByteBuffer.allocateDirect(128));
    }
    System.out.println(total);
  }
}
