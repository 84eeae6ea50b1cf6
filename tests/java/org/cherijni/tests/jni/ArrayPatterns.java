package org.cherijni.tests.jni;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.cherijni.Sandbox;

/**
 * Prints what C and Java see in each pattern of array_patterns.c, as plain JNI if it is told which library to load.
 * Standard error names the patterns whose first array was lent in place, or in its thread's buffer.
 */
final class ArrayPatterns {
  private static final String NAME = "array_patterns";

  /** A process sandbox copies a critical array of the second length on demand. */
  private static final int[] LENGTHS = {6, 40_000};

  private ArrayPatterns() {}

  public static void main(String[] arguments) throws ReflectiveOperationException {
    if (arguments.length != 0) {
      System.load(arguments[0]);
    }
    List<Method> patterns =
        Stream.of(ArrayPatterns.class.getDeclaredMethods())
            .filter(method -> method.getParameterCount() == 3 && method.getReturnType() == int.class)
            .sorted(Comparator.comparing(Method::getName))
            .toList();
    for (int length : LENGTHS) {
      for (Method pattern : patterns) {
        int[] same = array(length, 1);
        run(pattern, same, same);
        run(pattern, array(length, 1), array(length, 5));
        if (wasInPlace()) {
          System.err.println("in place: " + pattern.getName());
        }
      }
      int[] array = array(length, 1);
      openAndWrite(array);
      array[1] = array[0];
      int seen = readAndClose(array);
      System.out.println("criticalAcrossCalls " + seen + " " + describe(array));
    }
  }

  private static void run(Method pattern, int[] a, int[] b) throws ReflectiveOperationException {
    boolean usesThread = pattern.getName().equals("shareWithAnotherThread");
    int[] seenByJava = {0};
    Runnable task = () -> {
      seenByJava[0] = a[0];
      a[3] = 6;
      incrementCritical(a);
      if (usesThread) {
        java.util.concurrent.CompletableFuture.runAsync(ArrayPatterns::incrementKept).join();
      }
    };
    Object result = pattern.invoke(null, a, b, task);
    System.out.printf("%s(%s) %s %d %s %s%n", pattern.getName(), a == b ? "a, a" : "a, b", result, seenByJava[0],
        describe(a), describe(b));
  }

  private static int[] array(int length, int first) {
    return Arrays.copyOf(new int[] {first, first + 1, first + 2, first + 3}, length);
  }

  private static String describe(int[] array) {
    return Arrays.toString(Arrays.copyOf(array, 4)) + "#" + Arrays.hashCode(array);
  }

  @Sandbox(SandboxClass = NAME) private static native boolean wasInPlace();
  @Sandbox(SandboxClass = NAME) static native void keepUnderFalseClaim(int[] array);
  @Sandbox(SandboxClass = NAME) static native void incrementKept();
  @Sandbox(SandboxClass = NAME) static native int commitThenOpenAgain(int[] array, int[] answered);
  @Sandbox(SandboxClass = NAME) private static native void incrementCritical(int[] array);
  @Sandbox(SandboxClass = NAME) private static native void openAndWrite(int[] array);
  @Sandbox(SandboxClass = NAME) private static native int readAndClose(int[] array);

  @Sandbox(SandboxClass = NAME) private static native int readThenAbort(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readThenReleaseInAnyMode(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readAndNeverRelease(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readThroughAStructure(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readThenCallBackThenAbort(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenRelease(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenCommitThenAbort(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int reverse(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeBoth(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readAcrossSetRegion(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int releaseOverSetRegion(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readAcrossCritical(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readThenReleaseToTheOther(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int scratchThenAbort(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int scratchThroughAStructure(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int scratchThroughACopiedPointer(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int scratchByGetRegion(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenAbortOnFailure(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int commitThenWriteThenAbort(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeAndNeverRelease(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenGetAgain(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenCallBack(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int readAcrossCallBack(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int releaseOverCallBack(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int writeThenReleaseToTheOther(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int shareWithAnotherThread(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int releaseInAnUnknownMode(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int releaseAsOtherTypes(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int emptyArray(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalTwice(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalTwiceAmongMany(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalBooleansTwice(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME)
  private static native int criticalClosedWithWrongPointers(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalClosedByCommit(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalAcrossRegions(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalAcrossElements(int[] a, int[] b, Runnable task);
  @Sandbox(SandboxClass = NAME) private static native int criticalAcrossCallBack(int[] a, int[] b, Runnable task);
}
