/** What the host shares with its plug-ins. */
public interface Counter {
  /** Says which release of the library answers. */
  int version();

  /** Counts the words of a text. */
  int countWords(String text);
}
