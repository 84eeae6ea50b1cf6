import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;

/**
 * Succeeds if a sandbox contains a crash, answers again, and can use files and the network. Its verdict follows
 * "probe: ". The argument is a directory that it may write, or empty.
 */
final class Probe {
  private Probe() {}

  @Sandbox(SandboxClass = "probe") private static native int first(int[] values);

  @Sandbox(SandboxClass = "probe") private static native String readFiles();

  @Sandbox(SandboxClass = "probe") private static native String writeFile(String path);

  @Sandbox(SandboxClass = "probe") private static native String useNetwork();

  public static void main(String[] arguments) {
    boolean canWrite = !arguments[0].isEmpty();
    boolean hasNetwork = hasLoopback();
    try {
      check(
          first(new int[] {1}) == 1 && crashIsCaught() && first(new int[] {2}) == 2 ? null : "it gave a wrong answer");
      check(readFiles());
      check(canWrite ? writeFile(arguments[0] + "/file") : null);
      check(hasNetwork ? useNetwork() : null);
    } catch (SandboxException e) {
      check(e.getMessage());
    }
    System.out.println("probe: calls, a crash, " + (canWrite ? "files" : "reading files (no directory is writable)")
        + (hasNetwork ? " and the network" : " (Java has no network either)") + " all went as they should");
  }

  private static void check(String failure) {
    if (failure != null) {
      System.out.println("probe: " + failure);
      System.exit(1);
    }
  }

  private static boolean crashIsCaught() {
    try {
      first(null);
      return false;
    } catch (SandboxException e) {
      return e.reason() == SandboxException.Reason.NULL_POINTER;
    }
  }

  private static boolean hasLoopback() {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      return socket.isBound();
    } catch (IOException e) {
      return false;
    }
  }
}
