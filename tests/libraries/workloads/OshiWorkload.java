package workloads;

import com.sun.security.auth.module.UnixSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import oshi.SystemInfo;
import oshi.hardware.CentralProcessor;
import oshi.hardware.HardwareAbstractionLayer;
import oshi.software.os.OSProcess;
import oshi.software.os.OperatingSystem;

/** Asks OSHI about this process and machine, and prints whether each answer agrees with what Java itself knows. */
public class OshiWorkload {
  public static void main(String[] args) throws Exception {
    SystemInfo info = new SystemInfo();
    OperatingSystem os = info.getOperatingSystem();
    ProcessHandle self = ProcessHandle.current();
    System.out.println("pid " + (os.getProcessId() == self.pid()));
    System.out.println(
        "thread " + Files.readSymbolicLink(Path.of("/proc/thread-self")).endsWith(String.valueOf(os.getThreadId())));
    OSProcess process = os.getCurrentProcess();
    System.out.println("parent " + (process.getParentProcessID() == self.parent().map(ProcessHandle::pid).orElse(0L)));
    System.out.println("executable " + process.getPath().equals(self.info().command().orElseThrow()));
    System.out.println("user " + process.getUserID().equals(String.valueOf(new UnixSystem().getUid())));
    var system = (com.sun.management.UnixOperatingSystemMXBean)
                     java.lang.management.ManagementFactory.getOperatingSystemMXBean();
    System.out.println("file-limit " + (process.getSoftOpenFileLimit() == system.getMaxFileDescriptorCount()));
    System.out.println("kernel " + os.getVersionInfo().getBuildNumber().equals(System.getProperty("os.version")));
    System.out.println("threads " + (os.getThreadCount() >= Thread.activeCount()));
    HardwareAbstractionLayer hardware = info.getHardware();
    CentralProcessor processor = hardware.getProcessor();
    System.out.println(
        "processors " + (processor.getLogicalProcessorCount() >= Runtime.getRuntime().availableProcessors()));
    System.out.println("load " + (processor.getSystemLoadAverage(1)[0] >= 0 == system.getSystemLoadAverage() >= 0));
    System.out.println("memory " + (hardware.getMemory().getTotal() >= system.getTotalMemorySize()));
  }
}
