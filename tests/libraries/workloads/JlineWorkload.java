package workloads;

import org.jline.nativ.CLibrary;

/** Asks JLine about standard input, which is no terminal here. */
public class JlineWorkload {
  public static void main(String[] args) {
    System.out.println("terminal " + CLibrary.isatty(0) + " " + CLibrary.ttyname(0));
    System.out.println("sizes " + CLibrary.Termios.SIZEOF + " " + CLibrary.WinSize.SIZEOF + " " + CLibrary.TIOCGWINSZ);
    System.out.println("attributes " + CLibrary.tcgetattr(0, new CLibrary.Termios()));
    System.out.println("window " + CLibrary.ioctl(1, CLibrary.TIOCGWINSZ, new CLibrary.WinSize()));
  }
}
