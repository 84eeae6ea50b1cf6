package workloads;

import java.util.Arrays;
import java.util.Random;
import jnr.ffi.LibraryLoader;
import jnr.ffi.Memory;
import jnr.ffi.Pointer;
import jnr.ffi.Runtime;
import jnr.ffi.Struct;
import jnr.ffi.annotations.Delegate;
import jnr.ffi.annotations.In;
import jnr.ffi.annotations.Out;
import jnr.ffi.byref.LongLongByReference;

/** Calls the C library through jnr-ffi: numbers, strings, a structure, native memory, a callback and errno. */
public class JnrWorkload {
  public interface Compare {
    @Delegate int call(Pointer left, Pointer right);
  }

  public static class Tm extends Struct {
    final Signed32 sec = new Signed32(), min = new Signed32(), hour = new Signed32(), mday = new Signed32(),
                   mon = new Signed32();
    final Signed32 year = new Signed32(), wday = new Signed32(), yday = new Signed32(), isdst = new Signed32();
    final Signed64 gmtoff = new Signed64(), zone = new Signed64();

    public Tm(Runtime runtime) {
      super(runtime);
    }
  }

  public interface C {
    int abs(int value);
    long strlen(String text);
    String strerror(int number);
    long strtol(String text, Pointer end, int base);
    Pointer gmtime_r(@In LongLongByReference time, @Out Tm result);
    Pointer calloc(long count, long size);
    void free(Pointer pointer);
    void qsort(Pointer base, long count, long size, Compare compare);
  }

  public static void main(String[] args) {
    C c = LibraryLoader.create(C.class).failImmediately().load("c");
    Runtime runtime = Runtime.getRuntime(c);
    System.out.println("number " + c.abs(-42));
    System.out.println("strings " + c.strlen("granite") + " " + c.strerror(2));
    System.out.println("errno " + c.strtol("99999999999999999999999", null, 10) + " " + runtime.getLastError());
    Tm tm = new Tm(runtime);
    c.gmtime_r(new LongLongByReference(1_000_000_000L), tm);
    System.out.println(
        "struct " + (1900 + tm.year.get()) + " " + tm.yday.get() + " " + tm.hour.get() + ":" + tm.min.get());
    Pointer block = c.calloc(4, 8);
    block.putLong(8, 123456789L);
    System.out.println("calloc " + block.getLong(0) + " " + block.getLong(8));
    c.free(block);
    int[] numbers = new Random(1).ints(500, 0, 10_000).toArray(), sorted = new int[numbers.length];
    Pointer memory = Memory.allocateDirect(runtime, 4 * numbers.length);
    memory.put(0, numbers, 0, numbers.length);
    c.qsort(memory, numbers.length, 4, (left, right) -> Integer.compare(left.getInt(0), right.getInt(0)));
    memory.get(0, sorted, 0, sorted.length);
    Arrays.sort(numbers);
    System.out.println("qsort " + Arrays.equals(numbers, sorted) + " " + sorted[250]);
  }
}
