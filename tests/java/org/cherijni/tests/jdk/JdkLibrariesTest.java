package org.cherijni.tests.jdk;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.awt.color.ColorSpace;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.cherijni.SandboxException;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The option jdk=. Each test chooses its own engine, so one kind of run is enough. */
@Tag("process")
@Tag("child-process")
class JdkLibrariesTest {
  private static final String[] ALL = {"jpeg", "lcms", "fonts", "zip"};
  private static final Set<String> FAULTY = Set.of("libfontmanager.so", "libjavajpeg.so", "liblcms.so", "libzip.so");
  private static final Set<String> FINDING_HOME = Set.of("java", "libjli.so", "libjvm.so", "libjava.so");

  @TempDir private static Path folder;
  private static String plainResults;

  private static Jvm headless(Jvm jvm) {
    return jvm.flags("-Djava.awt.headless=true", "-XX:+UseSerialGC", "-Duser.home=" + folder);
  }

  @BeforeAll
  static void prepare() throws IOException {
    plainResults = headless(Jvm.plain()).run(Work.class, ALL).success();
    Path home = Path.of(System.getProperty("java.home"));
    try (Stream<Path> files = Files.walk(home)) {
      for (Path file : files.filter(file -> !file.startsWith(home.resolve("legal"))).toList()) {
        Path copy = folder.resolve("jdk").resolve(home.relativize(file));
        String name = file.getFileName().toString();
        if (Files.isDirectory(file, LinkOption.NOFOLLOW_LINKS)) {
          Files.createDirectories(copy);
        } else if (FAULTY.contains(name)) {
          Files.copy(file, copy.resolveSibling(name.replace("lib", "liboriginal-")));
          Files.copy(Environment.BUILD.resolve("tests/jdk/libraries").resolve(name), copy);
        } else if (FINDING_HOME.contains(name)) {
          Files.copy(file, copy);
        } else {
          Files.createSymbolicLink(copy, file);
        }
      }
    }
  }

  // JUnit would warn of each.
  @AfterAll
  static void removeLinks() throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path link : files.filter(Files::isSymbolicLink).toList()) {
        Files.delete(link);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"process", "translated"})
  void givesWhatAPlainJvmDoesWithNoGrant(String isolation) {
    Jvm.Outcome outcome = headless(Jvm.sandboxed("jdk=all", "isolation=" + isolation)).run(Work.class, ALL);
    assertEquals(plainResults, outcome.success());
    assertEquals("", outcome.err());
  }

  @ParameterizedTest
  @ValueSource(strings = {"process", "translated"})
  void aFaultIsAnExceptionAndTheNextUseWorks(String isolation) {
    Jvm.Outcome outcome =
        headless(Jvm.sandboxed("jdk=all", "isolation=" + isolation))
            .environment("JAVA_HOME", folder.resolve("jdk").toString())
            // Some JDKs keep the libraries that they need just outside their home.
            .environment("LD_LIBRARY_PATH", Path.of(System.getProperty("java.home")).getParent().toString())
            .flags("--add-exports=java.desktop/sun.java2d=ALL-UNNAMED", "-Dsun.font.layout.ffm=true")
            .run(Faulting.class, folder.resolve(isolation + ".jar").toString());
    assertEquals(List.of("jdk-jpeg 2", "jdk-lcms 2", "jdk-fonts 6", "jdk-zip 5", "done"),
        outcome.success().lines().toList(), outcome::err);
    assertFalse(outcome.err().contains("Exception"), outcome::err);
  }

  /** Its assertions come from a compressed jar. */
  static final class Partial {
    public static void main(String[] arguments) throws Exception {
      Work.copyOf(ColorSpace.CS_GRAY);
      ImageIO.getImageReadersByFormatName("jpeg").next();
      String maps = Files.readString(Path.of("/proc/self/maps"));
      assertTrue(maps.contains("liblcms.so"));
      assertFalse(maps.contains("libjavajpeg.so"));
      SandboxException thrown = assertThrows(SandboxException.class, () -> Work.gzip(new byte[1]));
      assertEquals(SandboxException.Reason.UNAVAILABLE, thrown.reason());
    }
  }

  @Test
  void classesLoadThoughTheSandboxCannotStart() throws IOException {
    Path policy = Files.writeString(folder.resolve("policy.toml"),
        "version = 1\njdk = [\"jpeg\", \"zip\"]\n[sandbox.jdk-zip]\nenvironment = [\"LD_PRELOAD=refused\"]\n");
    headless(Jvm.sandboxed("policy=" + policy, "libs=*")).run(Partial.class).success();
  }

  /** Is on the boot class path, where what it loads serves the JDK's classes too. */
  static final class Preloading {
    public static void main(String[] arguments) {
      System.loadLibrary("javajpeg");
      ImageIO.getImageReadersByFormatName("jpeg").next();
    }
  }

  @Test
  void aLibraryThatTheApplicationHasLoadedDoesNotRunUnconfined() {
    Jvm.Outcome outcome = headless(Jvm.sandboxed("jdk=jpeg"))
                              .flags("-Xbootclasspath/a:" + Environment.BUILD.resolve("tests/classes"))
                              .run(Preloading.class);
    assertTrue(outcome.err().contains("has loaded libjavajpeg.so itself, so jdk=jpeg cannot confine it"), outcome::err);
    assertTrue(outcome.err().contains("UnsatisfiedLinkError"), outcome::err);
  }
}
