package workloads;

import com.sun.jna.Library;
import com.sun.jna.Native;
import java.io.FileDescriptor;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Uses JNA on things that belong to the JVM's process: its id, and the descriptor of a file that Java opened. */
public class JnaDescriptorWorkload {
  public interface C extends Library {
    int getpid();
    long write(int fd, byte[] bytes, long count);
    long pread(int fd, byte[] bytes, long count, long offset);
    int posix_fadvise(int fd, long offset, long length, int advice);
    int fsync(int fd);
  }

  public static void main(String[] args) throws Exception {
    Path path = Files.createDirectories(Path.of(args[0])).resolve("journal.txt");
    C c = Native.load("c", C.class);
    System.out.println("same-pid " + (c.getpid() == ProcessHandle.current().pid()));
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
      file.setLength(0);
      int fd = number(file.getFD());
      file.writeBytes("java,");
      byte[] bytes = "native,".getBytes(StandardCharsets.US_ASCII);
      System.out.println("write " + c.write(fd, bytes, bytes.length) + " position " + file.getFilePointer());
      file.writeBytes("java again");
      System.out.println("fsync " + c.fsync(fd) + " fadvise " + c.posix_fadvise(fd, 0, 0, 4));
      byte[] start = new byte[32];
      System.out.println("pread " + c.pread(fd, start, 11, 0) + " " + Native.toString(start));
    }
    System.out.println("file " + Files.readString(path));
  }

  /** The descriptor's number, through the package that is already open to this program. */
  static int number(FileDescriptor descriptor) throws Exception {
    return (int) Class.forName("sun.nio.ch.IOUtil").getMethod("fdVal", FileDescriptor.class).invoke(null, descriptor);
  }
}
