import java.nio.file.Path;
import org.cherijni.Domain;
import org.cherijni.RevokedException;
import org.cherijni.SandboxException;

/** Runs two releases of one JNI library side by side, and replaces the one that crashes. */
public final class Host {
  private Host() {}

  private static Domain start(String name, String release) {
    return Domain.builder(name)
        .jars(Path.of("out/plugin"))
        .libraries(Path.of("out", release))
        .share(Counter.class)
        .policy("timeout=5s,memory=64M")
        .start();
  }

  private static Counter counter(Domain domain) {
    return domain.create(Counter.class, "NativeCounter").get();
  }

  private static void show(String who, Counter counter, String text) {
    System.out.println(who + ": release " + counter.version() + " counts " + counter.countWords(text));
  }

  public static void main(String[] arguments) {
    try (Domain blue = start("blue", "1"); Domain green = start("green", "2")) {
      Counter old = counter(blue);
      Counter current = counter(green);
      show("blue", old, "side by side");
      show("green", current, "side by side");
      try {
        old.countWords("");
      } catch (SandboxException e) {
        System.out.println(e.sandbox() + " failed with " + e.reason());
        blue.terminate();
      }
      try {
        old.version();
      } catch (RevokedException e) {
        System.out.println(e.getMessage());
      }
      try (Domain replacement = start("blue", "2")) {
        show("blue", counter(replacement), "");
      }
      show("green", current, "never disturbed");
    }
  }
}
