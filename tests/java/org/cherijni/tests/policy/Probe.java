package org.cherijni.tests.policy;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxRequest;
import org.cherijni.Sandboxes;

/** Takes steps such as "read in/file", most of them in C, and prints each with its outcome. */
final class Probe {
  static final String SANDBOX = "policy_probe";

  private static FileChannel held;
  private static String heldNumber;

  private Probe() {}

  @Sandbox(SandboxClass = SANDBOX) static native String perform(String action, String argument);

  public static void main(String[] steps) throws IOException {
    for (String step : steps) {
      String[] words = (step + " ").split(" ", 2);
      System.out.println(step + " -> " + outcome(words[0], words[1].strip()));
    }
  }

  private static String outcome(String action, String argument) throws IOException {
    try {
      switch (action) {
        case "reset" -> Sandboxes.resetGlobalSandbox(SANDBOX);
        case "veto" -> Sandboxes.setPolicy(request -> !describe(request).endsWith(argument));
        case "java-hold" -> hold(Path.of(argument));
        case "java-holds" -> {
          return Files.readString(Path.of("/proc/self/fdinfo", heldNumber)).contains("POSIX") ? "yes" : "no";
        }
        case "write-held" -> {
          return perform("number", heldNumber);
        }
        case "java-lock" -> {
          return tryLock(Path.of(argument));
        }
        default -> {
          return perform(action, argument);
        }
      }
      return "ok";
    } catch (SandboxException e) {
      System.err.println(e);
      return e.reason().name();
    }
  }

  private static String describe(SandboxRequest request) {
    return request.kind() + " " + request.target();
  }

  /** Locks the file for good. */
  private static void hold(Path path) throws IOException {
    held = FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    held.lock();
    try (DirectoryStream<Path> links = Files.newDirectoryStream(Path.of("/proc/self/fd"))) {
      for (Path link : links) {
        if (Files.exists(link) && Files.isSameFile(link, path)) {
          heldNumber = link.getFileName().toString();
        }
      }
    }
  }

  private static String tryLock(Path path) throws IOException {
    try (FileChannel file = FileChannel.open(path, StandardOpenOption.WRITE)) {
      return file.tryLock() == null ? "held" : "free";
    }
  }
}
