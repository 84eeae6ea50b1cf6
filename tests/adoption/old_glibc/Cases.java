/** Prints what each of cases.c's cases gives, then crashes the library if asked to, and calls it again. */
public class Cases {
  static native String run(int number);

  static native void crash();

  public static void main(String[] arguments) {
    System.loadLibrary("cases");
    String result;
    for (int number = 0; (result = run(number)) != null; ++number) {
      System.out.println(result);
    }
    if (arguments.length > 0) {
      try {
        crash();
      } catch (RuntimeException e) {
        System.out.println(e.getMessage() + " in " + e.getStackTrace()[0].getMethodName());
      }
      System.out.println(run(0));
    }
  }
}
