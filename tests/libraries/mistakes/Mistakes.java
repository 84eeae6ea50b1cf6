package mistakes;

/** Each program here makes a mistake that kills or hangs a plain JVM, and then does correct work. */
final class Mistakes {
  interface Step<E extends Throwable> {
    void run(String directory) throws E;
  }

  private Mistakes() {}

  static void makeAndRecover(String directory, Step<Throwable> mistake, Step<Exception> correctWork) throws Exception {
    try {
      mistake.run(directory);
      System.out.println("no exception");
    } catch (Throwable t) {
      System.out.println("caught " + t);
      t.printStackTrace();
    }
    correctWork.run(directory);
    System.out.println("recovered");
  }
}
