package workloads;

import org.fusesource.jansi.Ansi;
import org.fusesource.jansi.AnsiConsole;
import org.fusesource.jansi.internal.CLibrary;

/** Prints colours through Jansi, which strips them once it finds that the output is no terminal. */
public class JansiWorkload {
  public static void main(String[] args) {
    AnsiConsole.systemInstall();
    System.out.println(Ansi.ansi().fgRed().a("harbour").reset() + " " + AnsiConsole.out().getType());
    System.out.println("terminal " + CLibrary.LOADED + " " + CLibrary.isatty(1) + " " + AnsiConsole.getTerminalWidth());
    AnsiConsole.systemUninstall();
  }
}
