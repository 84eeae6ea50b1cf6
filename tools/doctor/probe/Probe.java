import org.cherijni.Sandbox;
import org.cherijni.SandboxException;

/** Succeeds if a sandbox answers, contains a crash, and answers again. Otherwise its first line says why. */
final class Probe {
  private Probe() {}

  @Sandbox(SandboxClass = "probe") private static native int first(int[] values);

  public static void main(String[] arguments) {
    try {
      if (first(new int[] {1}) == 1 && crashIsCaught() && first(new int[] {2}) == 2) {
        return;
      }
      System.out.println("the sandbox gave a wrong answer");
    } catch (SandboxException e) {
      System.out.println(e.getMessage());
    }
    System.exit(1);
  }

  private static boolean crashIsCaught() {
    try {
      first(null);
      return false;
    } catch (SandboxException e) {
      return e.reason() == SandboxException.Reason.NULL_POINTER;
    }
  }
}
