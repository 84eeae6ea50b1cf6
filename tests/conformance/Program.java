import java.io.File;

/** Runs the main function of the C program in the library that its argument names, and exits with its status. */
public final class Program {
  private Program() {}

  private static native int run();

  public static void main(String[] arguments) {
    System.load(new File(arguments[0]).getAbsolutePath());
    System.exit(run());
  }
}
