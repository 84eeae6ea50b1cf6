package workloads;

import com.fazecast.jSerialComm.SerialPort;

/** Loads jSerialComm. It lists no ports, since that would open the machine's real ones. */
public class SerialCommWorkload {
  public static void main(String[] args) {
    System.out.println("version " + SerialPort.getVersion());
  }
}
