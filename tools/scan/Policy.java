package org.cherijni.scan;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * What the user's options say of each library. match.cc answers, with the agent's own reading of options and files.
 * {@code others} is the status of a method whose library has no known name.
 */
record Policy(String options, Status others, Map<Library, Answer> answers) {
  /** {@code glob} is a pattern for {@code libs=} that matches the library under any of its names. */
  record Answer(Status status, String glob) {}

  static Policy ask(String options, List<Library> libraries) throws IOException, InterruptedException, ScanException {
    Process match = new ProcessBuilder(System.getProperty("scan.match"), options)
                        .redirectError(ProcessBuilder.Redirect.INHERIT)
                        .start();
    try (OutputStream questions = match.getOutputStream()) {
      for (Library library : libraries) {
        questions.write(
            (library.loadedAs.replace('\0', '?') + '\0' + library.soname + '\0').getBytes(StandardCharsets.UTF_8));
      }
    } catch (IOException expected) {
      // It stopped at the options, and says why below.
    }
    Iterator<String> lines =
        new String(match.getInputStream().readAllBytes(), StandardCharsets.UTF_8).lines().iterator();
    if (match.waitFor() != 0) {
      throw new ScanException(lines.hasNext() ? lines.next() : "the options could not be checked");
    }
    Status others =
        Map.of("sandboxes", Status.SANDBOXED, "refuses", Status.GUARDED).getOrDefault(lines.next(), Status.UNKNOWN);
    Map<Library, Answer> answers = new HashMap<>();
    for (Library library : libraries) {
      String[] words = lines.next().split(" ");
      answers.put(library, new Answer(Status.valueOf(words[0].toUpperCase(Locale.ROOT)), words[1]));
    }
    return new Policy(options, others, answers);
  }
}
