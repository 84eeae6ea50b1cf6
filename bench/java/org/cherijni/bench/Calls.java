package org.cherijni.bench;

import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import org.cherijni.Sandbox;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** What a crossing costs, and how that grows. {@code size} is the number of elements, references or instances. */
@State(Scope.Benchmark)
public class Calls {
  @Sandbox(SandboxClass = "calls") private static native void inGlobal();
  @Sandbox(scope = Sandbox.Scope.Object, SandboxClass = "calls") private native void inObject();
  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "calls") private static native void inMethod();
  @Sandbox(SandboxClass = "calls") private static native void take(Object first, Object second, Object third);
  @Sandbox(SandboxClass = "calls") private static native int lengthOf(int[] array);
  @Sandbox(SandboxClass = "calls") private static native int getpid();
  @Sandbox(SandboxClass = "calls") private static native int borrow(int[] array);
  @Sandbox(SandboxClass = "calls") private static native int sum(int[] array, int length);
  @Sandbox(SandboxClass = "calls") private static native long hold(Object object);
  @Sandbox(SandboxClass = "calls") private static native long replace(long reference, Object object);

  @Param("1") public int size;
  private int[] array;
  private int next;

  /** One call in a JVM of its own, for the time that starting takes. Plain JNI is given its library's path. */
  public static void main(String[] arguments) {
    for (String library : arguments) {
      System.load(library);
    }
    inGlobal();
  }

  @Setup
  public void setUp() throws IOException {
    Variant.load("calls");
    array = new Random(1).ints(size).toArray();
    Data.agree("calls " + size, (long) sum(array, size) + borrow(array) + lengthOf(array));
  }

  @Benchmark
  public void empty() {
    inGlobal();
  }

  @Benchmark
  public void emptyInMethodScope() {
    inMethod();
  }

  @Benchmark
  public void threeReferences() {
    take(array, array, array);
  }

  @Benchmark
  public int oneJniCall() {
    return lengthOf(array);
  }

  @Benchmark
  public int systemCall() {
    return getpid();
  }

  @Benchmark
  public int getAndRelease() {
    return borrow(array);
  }

  @Benchmark
  public int read() {
    return sum(array, size);
  }

  /** Global references, which are replaced in turn. */
  @State(Scope.Benchmark)
  public static class References {
    private long[] held;

    @Setup
    public void setUp(Calls calls) {
      held = new long[calls.size];
      Arrays.setAll(held, index -> hold(calls));
    }
  }

  @Benchmark
  public void references(References references) {
    int index = advance();
    references.held[index] = replace(references.held[index], this);
  }

  /** Objects with a sandbox each, which are called in turn. */
  @State(Scope.Benchmark)
  public static class Instances {
    private Calls[] owners;

    @Setup
    public void setUp(Calls calls) {
      owners = new Calls[calls.size];
      for (int index = 0; index < owners.length; index++) {
        owners[index] = new Calls();
        owners[index].inObject();
      }
    }
  }

  @Benchmark
  public void instances(Instances instances) {
    instances.owners[advance()].inObject();
  }

  private int advance() {
    next = next + 1 == size ? 0 : next + 1;
    return next;
  }
}
