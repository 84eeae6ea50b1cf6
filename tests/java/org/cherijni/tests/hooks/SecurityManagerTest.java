package org.cherijni.tests.hooks;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;

/** The JDK's own security manager and policy files, with each permission granted in one run and missing in another. */
@EnabledForJreRange(max = JRE.JAVA_17)
class SecurityManagerTest {
  @TempDir private Path directory;

  private String allowedWith(boolean installedLate, String fileActions, String... runtimePermissions)
      throws IOException {
    return run(Attempts.class, installedLate, fileActions, runtimePermissions);
  }

  private String run(Class<?> main, boolean installedLate, String fileActions, String... runtimePermissions)
      throws IOException {
    Path file = Files.writeString(directory.toRealPath().resolve("file"), "a");
    StringBuilder grants = new StringBuilder("grant {\n");
    grants.append("permission java.io.FilePermission \"" + file + "\", \"" + fileActions + "\";\n");
    for (String permission : runtimePermissions) {
      grants.append("permission java.lang.RuntimePermission \"" + permission + "\";\n");
    }
    Path policy = Files.writeString(directory.resolve("java.policy"), grants + "};\n");
    return Jvm.sandboxed("write=" + directory)
        .flags("-Djava.security.manager" + (installedLate ? "=allow" : ""), "-Djava.security.policy=" + policy)
        .run(main, file.toString())
        .success();
  }

  @Test
  @Tag("capability")
  void eachPermissionAllowsItsOwnRequest() throws IOException {
    assertEquals("[getpid, openToRead, read, openToWrite, openForBoth, reset, terminate]",
        allowedWith(false, "read,write", "syscall", "readFileDescriptor", "resetSandbox"));
    assertEquals("[openToRead, openToWrite, openForBoth, write, revoke, setPolicy]",
        allowedWith(true, "read,write", "writeFileDescriptor", "revokeSandbox", "setSandboxPolicy"));
  }

  @Test
  void openingNeedsAFilePermission() throws IOException {
    assertEquals("[getpid, openToRead, read]",
        allowedWith(false, "read", "syscall", "readFileDescriptor", "writeFileDescriptor"));
    assertEquals("[getpid, openToWrite, write]",
        allowedWith(true, "write", "syscall", "readFileDescriptor", "writeFileDescriptor"));
  }

  @Test
  @Tag("process")
  void librarysOwnThreadGetsOnlyWhatAllCodeIsGranted() throws IOException {
    assertEquals("false", run(OwnThread.class, false, "read", "syscall"));
    assertEquals("true", run(OwnThread.class, false, "write", "syscall"));
  }

  static final class OwnThread {
    public static void main(String[] arguments) {
      System.out.println(Requests.openOnOwnThread(arguments[0]) >= 0);
    }
  }

  static final class Attempts {
    private static final List<String> ALLOWED = new ArrayList<>();

    @SuppressWarnings("removal")
    public static void main(String[] arguments) {
      if (System.getSecurityManager() == null) {
        Requests.getpid();
        System.setSecurityManager(new SecurityManager());
      }
      String file = arguments[0];
      attempt("getpid", () -> Requests.getpid() > 0);
      attempt("openToRead", () -> Requests.open(file, false) >= 0);
      attempt("read", () -> Requests.read(Requests.open(file, false)) == 'a');
      attempt("openToWrite", () -> Requests.open(file, true) >= 0);
      attempt("openForBoth", () -> Requests.openForBoth(file) >= 0);
      attempt("write", () -> Requests.write(Requests.open(file, true)) == 1);
      control("reset", () -> Sandboxes.resetGlobalSandbox("requests"));
      control("terminate", () -> Sandboxes.terminate("requests"));
      control("revoke", () -> Sandboxes.revokeGlobalSandbox("requests"));
      control("setPolicy", () -> Sandboxes.setPolicy(null));
      System.out.println(ALLOWED);
    }

    private static void attempt(String name, BooleanSupplier action) {
      if (action.getAsBoolean()) {
        ALLOWED.add(name);
      }
    }

    private static void control(String name, Runnable action) {
      try {
        action.run();
        ALLOWED.add(name);
      } catch (SecurityException expected) {
        // Not allowed.
      }
    }
  }
}
