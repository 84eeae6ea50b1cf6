package org.cherijni.tests.policy;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each rule of the policy, without its grant and with it. */
class GrantsTest {
  private static final String IN_FILE = " under [sandbox.policy_probe] in the policy file.";

  @TempDir private Path directory;

  @BeforeEach
  void fill() throws IOException {
    directory = directory.toRealPath();
    Files.createDirectory(directory.resolve("in"));
    Files.writeString(directory.resolve("in/file"), "public");
    Files.writeString(directory.resolve("secret"), "secret");
  }

  /** Writes a policy file with these lines in the probe's table, and gives the option that names it. */
  private String policy(String... lines) throws IOException {
    String table = "version = 1\n[sandbox." + Probe.SANDBOX + "]\n";
    Files.writeString(directory.resolve("policy.toml"), table + String.join("\n", lines));
    return "policy=policy.toml";
  }

  /** Asserts that each "STEP -> OUTCOME" comes true, and gives the lines on standard error. */
  private List<String> expect(Jvm jvm, String... script) {
    String[] steps = Arrays.stream(script).map(line -> line.split(" -> ")[0]).toArray(String[] ::new);
    Jvm.Outcome outcome = jvm.directory(directory).run(Probe.class, steps);
    assertEquals(String.join("\n", script), outcome.success(), outcome::err);
    return outcome.err().lines().toList();
  }

  private static String denial(String rest) {
    return "cheri-jni: sandbox \"" + Probe.SANDBOX + "\" may not " + rest;
  }

  private static String withheld(String name) {
    return denial("read the variable " + name + ". To allow it, add environment = [\"" + name + "\"]" + IN_FILE);
  }

  private static ServerSocketChannel startServer() throws IOException {
    return ServerSocketChannel.open().bind(new InetSocketAddress("127.0.0.1", 0));
  }

  @Test
  void withNoGrantEachDenialIsLoggedOnceWithItsCure() throws IOException {
    try (ServerSocketChannel server = startServer()) {
      int port = server.socket().getLocalPort();
      String address = "127.0.0.1:" + port;
      List<String> log = expect(Jvm.sandboxed().environment("TOKEN", "secret"), "read in/file -> EACCES",
          "read in/file -> EACCES", "reset -> ok", "read in/../in/file -> EACCES", "write in/new -> EACCES",
          "connect " + port + " -> EACCES", "listen 0 -> EACCES", "getppid -> refused", "getenv TOKEN -> unset",
          "getenv PATH -> unset", "getpid -> ok", "print hello -> ok");
      assertEquals(List.of(denial("read in/file. To allow it, add read=in/file."),
                       denial("write in/new. To allow it, add write=in."),
                       denial("connect to " + address + ". To allow it, add connect=127.0.0.1:*."),
                       denial("listen on 127.0.0.1:0. To allow it, add listen=127.0.0.1:0."),
                       denial("call getppid. To allow it, add system_calls = [\"getppid\"]" + IN_FILE),
                       withheld("TOKEN"), withheld("PATH"), "hello"),
          log);
      assertFalse(Files.exists(directory.resolve("in/new")));
      server.configureBlocking(false);
      assertNull(server.accept());
    }
  }

  @Test
  void policyFileGrantsEachRule() throws IOException {
    try (ServerSocketChannel server = startServer()) {
      int port = server.socket().getLocalPort();
      String policy = policy("read = ['in']", "write = ['new data']", "connect = ['127.0.0.1:" + port + "']",
          "listen = ['127.0.0.1:0']", "system_calls = ['getppid']", "environment = ['TOKEN', 'GREETING=hello']");
      List<String> log = expect(Jvm.sandboxed(policy).environment("TOKEN", "inherited"), "read in/file -> public",
          "realpath in/file -> ok", "mkdir new data -> ok", "write new data/file -> ok",
          "read new data/file -> written", "connect " + port + " -> ok", "listen 0 -> ok", "getppid -> ok",
          "getenv TOKEN -> inherited", "getenv GREETING -> hello", "getenv PATH -> unset");
      assertEquals(List.of(withheld("PATH")), log);
      try (SocketChannel client = server.accept()) {
        assertEquals('!', client.socket().getInputStream().read());
      }
    }
  }

  @Test
  void optionsGrantNoMoreThanTheyName() throws IOException {
    Files.createDirectory(directory.resolve("out"));
    Files.createSymbolicLink(directory.resolve("out/link"), Path.of("../secret"));
    expect(Jvm.sandboxed("read=in", "write=out"), "write in/file -> EACCES", "read out/../secret -> EACCES",
        "write out/link -> EACCES", "read in/file -> public", "write out/file -> ok");
    assertEquals("secret", Files.readString(directory.resolve("secret")));
  }

  @Test
  void anotherSandboxesGrantsDoNotApply() throws IOException {
    String policy = policy("read = ['in']", "[sandbox.other]", "read = ['secret']");
    expect(Jvm.sandboxed(policy), "read secret -> EACCES", "read in/file -> public");
  }

  @Test
  void grantingEverythingLeavesMemoryClosed() {
    List<String> log = expect(Jvm.sandboxed("write=/"), "read /proc/self/mem -> EACCES", "read secret -> secret");
    assertTrue(log.get(0).endsWith("/mem. No policy allows that."), log::toString);
  }

  @Test
  void applicationCanVetoTheNetworkAndStandardError() throws IOException {
    List<String> log = expect(Jvm.sandboxed(policy("listen = ['127.0.0.1:0']")), "veto LISTEN 127.0.0.1:0 -> ok",
        "listen 0 -> EACCES", "veto WRITE_DESCRIPTOR 2 -> ok", "print hello -> EACCES", "listen 0 -> ok");
    assertEquals(2, log.size(), log::toString);
    assertTrue(log.stream().allMatch(line -> line.endsWith("SandboxPolicy.")), log::toString);
  }

  @Test
  void resetClosesDescriptors() {
    expect(Jvm.sandboxed("write=db"), "lock db -> ok", "java-lock db -> held", "reset -> ok", "java-lock db -> free");
  }

  @Test
  void javasLockSurvivesTheSandboxsUseOfItsDescriptor() throws IOException {
    List<String> log =
        expect(Jvm.sandboxed("write=db", "write=own"), "java-hold db -> ok", "umask own -> 664", "test-lock db -> free",
            "lock db -> ok", "write-held -> ok", "java-holds -> yes", "reset -> ok", "java-holds -> yes");
    assertEquals(List.of("cheri-jni: sandbox \"policy_probe\" changed its umask. Java's stays as it was."), log);
    assertFalse(Files.readString(directory.resolve("db")).isEmpty());
    assertEquals("", Files.readString(directory.resolve("own")));
  }

  @Test
  void standardErrorHasItsNamesAndCanBeRedirected() throws IOException {
    List<String> log = expect(Jvm.sandboxed("write=log"), "freopen log -> ok", "write /dev/stderr -> ok");
    assertEquals(List.of("cheri-jni: sandbox \"" + Probe.SANDBOX
                         + "\" closed or redirected its standard error. Java's stays as it was.",
                     "written"),
        log);
    assertEquals("redirected", Files.readString(directory.resolve("log")));
  }

  @Test
  @Tag("process")
  void signalsInterruptOnlyWhatLinuxInterrupts() {
    expect(Jvm.sandboxed("read=in"), "signals in/file -> Interrupted system call");
  }

  @Test
  @Tag("process")
  void tmpfileNeedsNoGrant() {
    assertEquals(List.of(), expect(Jvm.sandboxed(), "tmpfile word -> word"));
  }

  @Test
  void aStreamThatIsAFileCanBeSyncedButNotTruncated() {
    assertEquals(List.of(denial("change the size of a standard stream. No policy allows that.")),
        expect(Jvm.sandboxed(), "sync-error -> ok", "empty-error -> Invalid argument"));
  }

  @Test
  void timeoutEndsBlockedCalls() {
    expect(Jvm.sandboxed("timeout=300ms"), "wait -> TIMEOUT");
  }

  @Test
  void learningLooksAndJournalsGrantsNoDirectory() throws IOException {
    String[] program = {"sync . -> ok", "writable in -> ok", "realpath secret -> ok", "write app2.db -> ok",
        "write app2.db-journal -> ok", "delete app2.db-journal -> ok", "delete in/LOCK -> No such file or directory"};
    expect(Jvm.sandboxed("learn=learned.toml"), program);
    assertEquals(List.of(), expect(Jvm.sandboxed("policy=learned.toml"), program));
    expect(Jvm.sandboxed("policy=learned.toml"), "read secret -> EACCES", "read in/file -> EACCES",
        "write in/LOCK -> EACCES", "write learned.toml -> EACCES");
  }

  @Test
  void learnedPolicyRunsTheProgramAgainAndGrantsNoMore() throws IOException {
    try (ServerSocketChannel server = startServer()) {
      Files.createDirectory(directory.resolve("out"));
      String[] program = {"realpath in/file -> ok", "read in/file -> public", "write out/a -> ok", "write out/b -> ok",
          "connect " + server.socket().getLocalPort() + " -> ok", "listen 0 -> ok", "getppid -> ok"};
      List<String> log = expect(Jvm.sandboxed("learn=learned.toml"), program);
      assertTrue(log.get(0).contains("enforce"), log::toString);
      assertEquals(List.of(), expect(Jvm.sandboxed("policy=learned.toml"), program));
      expect(Jvm.sandboxed("policy=learned.toml"), "read secret -> EACCES", "write in/file -> EACCES");
    }
  }
}
