/** An ordinary JNI class, which knows nothing of domains. */
public final class NativeCounter implements Counter {
  static {
    System.loadLibrary("words");
  }

  @Override public native int version();

  @Override public native int countWords(String text);
}
