import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.Sandboxes;

/** Answers each line "SANDBOX COMMAND ARGUMENT" of its input with one line. hosted.c has most commands. */
public final class Hosted {
  private Hosted() {}

  @Sandbox(SandboxClass = "capability") static native String capability(String command, String argument);

  @Sandbox(SandboxClass = "process") static native String process(String command, String argument);

  @Sandbox(SandboxClass = "translated") static native String translated(String command, String argument);

  public static void main(String[] arguments) throws IOException, InterruptedException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ", 3);
      try {
        System.out.println(answer(words[0], words[1], words[2]));
      } catch (SandboxException e) {
        System.out.println(e.reason() + " " + e.getMessage());
      }
    }
  }

  private static String answer(String sandbox, String command, String argument) throws InterruptedException {
    if (command.equals("await-freed")) {
      while (Sandboxes.statistics(sandbox).faults() == 0 || Sandboxes.statistics(sandbox).memory() > 16 << 20) {
        Thread.sleep(10);
      }
      return "ok";
    }
    return switch (sandbox) {
      case "capability" -> capability(command, argument);
      case "process" -> process(command, argument);
      default -> translated(command, argument);
    };
  }
}
