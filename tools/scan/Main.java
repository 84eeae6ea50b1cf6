package org.cherijni.scan;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The command line of {@code cheri-jni scan}. */
public final class Main {
  private static final int ALL_SANDBOXED = 0;
  private static final int SOME_UNSANDBOXED = 10; // The script makes this 1, which to a JVM means any failure.
  private static final int COULD_NOT_SCAN = 2;

  private static final String USAGE =
      String.join("\n", "Usage: cheri-jni scan [--json] [--methods] [-Xsandbox-jni:OPTIONS] JAR_OR_FOLDER...",
          "Lists an application's native libraries and native methods, and prints the flag that sandboxes them.",
          "It reads jars, wars, folders, archives within them and a jar's Class-Path, and runs none of their code.", "",
          "  -Xsandbox-jni:OPTIONS   judge the application as it would run with these options",
          "  --methods               list every class and native method, not only their packages",
          "  --json                  write the report as JSON", "",
          "The exit status is 0 if all native code is sandboxed or trusted, 1 if some is not, and 2 on an error.");

  private Main() {}

  public static void main(String[] arguments) {
    PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
    int status = COULD_NOT_SCAN;
    try {
      status = run(arguments, out);
    } catch (ScanException e) {
      System.err.println("cheri-jni: " + Text.printable(e.getMessage()));
    } catch (IOException | InterruptedException | RuntimeException | OutOfMemoryError e) {
      System.err.println("cheri-jni: the scan failed: " + Text.printable(e.toString()));
    }
    System.exit(out.checkError() ? COULD_NOT_SCAN : status);
  }

  private static int run(String[] arguments, PrintStream out) throws ScanException, IOException, InterruptedException {
    boolean asJson = false;
    boolean withMethods = false;
    List<String> options = new ArrayList<>();
    List<Path> inputs = new ArrayList<>();
    for (String argument : arguments) {
      if (argument.equals("--help") || argument.equals("--version")) {
        out.println(argument.equals("--help") ? USAGE : "cheri-jni " + System.getProperty("scan.version"));
        return 0;
      } else if (argument.equals("--json")) {
        asJson = true;
      } else if (argument.equals("--methods")) {
        withMethods = true;
      } else if (argument.startsWith(Verdict.FLAG + ":")) {
        options.add(argument.substring(Verdict.FLAG.length() + 1));
      } else if (!argument.startsWith("-")) {
        inputs.add(Path.of(argument));
      } else if (!argument.equals(Verdict.FLAG)) {
        throw new ScanException("unknown option " + argument + ". See cheri-jni scan --help.");
      }
    }
    if (inputs.isEmpty()) {
      throw new ScanException("name a jar or a folder to scan. See cheri-jni scan --help.");
    }

    Inventory inventory = new Inventory();
    Walker walker = new Walker(inventory);
    for (Path input : inputs) {
      walker.walk(input);
    }
    Verdict verdict = new Verdict(inventory, String.join(",", options));
    out.print(asJson ? JsonReport.of(verdict) : TextReport.of(verdict, withMethods));
    return verdict.passes() ? ALL_SANDBOXED : SOME_UNSANDBOXED;
  }
}
