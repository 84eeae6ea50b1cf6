package workloads;

import com.sun.jna.Callback;
import com.sun.jna.LastErrorException;
import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.ptr.LongByReference;
import com.sun.jna.ptr.PointerByReference;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;

/** Calls the C library through JNA: strings, structures, Memory, a qsort callback, errno and direct mapping. */
public class JnaWorkload {
  public interface Compare extends Callback {
    int invoke(Pointer left, Pointer right);
  }

  @Structure.FieldOrder({"quot", "rem"})
  public static class Quotient extends Structure implements Structure.ByValue {
    public long quot, rem;
  }

  @Structure.FieldOrder({"sec", "min", "hour", "mday", "mon", "year", "wday", "yday", "isdst", "gmtoff", "zone"})
  public static class Tm extends Structure {
    public int sec, min, hour, mday, mon, year, wday, yday, isdst;
    public long gmtoff;
    public String zone;
  }

  public interface C extends Library {
    long strlen(String text);
    Pointer strdup(String text);
    void free(Pointer pointer);
    int snprintf(byte[] target, long size, String format, Object... values);
    long strtol(String text, PointerByReference end, int base) throws LastErrorException;
    Quotient ldiv(long dividend, long divisor);
    Pointer gmtime_r(LongByReference time, Tm result);
    void qsort(Pointer base, long count, long size, Compare compare);
    Pointer memset(ByteBuffer target, int value, long size);
  }

  static native double hypot(double x, double y);

  public static void main(String[] args) {
    C c = Native.load("c", C.class);
    Pointer copy = c.strdup("harbour lantern");
    System.out.println("strings " + c.strlen("granite") + " " + copy.getString(8));
    c.free(copy);
    byte[] line = new byte[64];
    System.out.println(
        "varargs " + c.snprintf(line, line.length, "%s=%05d %.2f", "tide", 42, 2.5) + " " + Native.toString(line));
    Quotient quotient = c.ldiv(1000003, 97);
    System.out.println("by-value " + quotient.quot + " " + quotient.rem);
    Tm tm = new Tm();
    c.gmtime_r(new LongByReference(1_000_000_000L), tm);
    System.out.println(
        "by-reference " + (1900 + tm.year) + " " + tm.yday + " " + tm.hour + ":" + tm.min + " " + tm.zone);
    int[] numbers = new Random(1).ints(500, 0, 10_000).toArray();
    try (Memory memory = new Memory(4L * numbers.length)) {
      memory.write(0, numbers, 0, numbers.length);
      c.qsort(memory, numbers.length, 4, (left, right) -> Integer.compare(left.getInt(0), right.getInt(0)));
      Arrays.sort(numbers);
      System.out.println("qsort " + Arrays.equals(numbers, memory.getIntArray(0, numbers.length)));
      System.out.println("view " + memory.getByteBuffer(0, memory.size()).getInt(4 * 250));
    }
    ByteBuffer direct = ByteBuffer.allocateDirect(16);
    c.memset(direct, 7, 8);
    System.out.println("direct " + direct.get(7) + " " + direct.get(8));
    try {
      c.strtol("99999999999999999999999", null, 10);
    } catch (LastErrorException e) {
      System.out.println("errno " + e.getErrorCode());
    }
    Native.register(JnaWorkload.class, "m");
    System.out.println("registered " + hypot(3, 4));
  }
}
