package java.cherijni.jdk;

/**
 * A call did not run, as its instance had ended. {@link Function#enter} then tries again, so the JDK never sees this.
 */
final class Replaced extends RuntimeException {
  private static final long serialVersionUID = 1L;

  Replaced() {
    super(null, null, false, false);
  }
}
