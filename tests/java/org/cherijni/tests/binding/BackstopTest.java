package org.cherijni.tests.binding;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Machine code that no correct compiler writes ends its sandbox, and not the JVM. */
@Tag("capability")
class BackstopTest {
  private static final int HEADER_SIZE = 40;
  private static final int SECTION_ROW_SIZE = 32;
  private static final List<String> SIGNALS = List.of("SIGSEGV", "SIGILL", "SIGFPE", "SIGBUS", "SIGSEGV");

  // Its argument is in edx. Each step is `dec %edx; jnz next` and one way to fail.
  private static final String CODE = "31c0" // xor %eax, %eax
      + "ffca75028b00" // mov (%rax), %eax
      + "ffca75020f0b" // ud2
      + "ffca7502f7f0" // div %eax
      + "ffca7508480fbafd3f8b4500" // btc $63, %rbp; mov (%rbp), %eax
      + "ffca7502ffd0" // call *%rax
      + "b02ac3"; // mov $42, %al; ret

  @Sandbox(SandboxClass = "miscompiled") private static native int fail(int way);

  static final class Program {
    public static void main(String[] arguments) {
      for (int way = 1; way <= SIGNALS.size(); way++) {
        try {
          // The last of these calls takes the fast path.
          System.out.println(fail(0) + " " + fail(0) + " " + fail(0));
          fail(way);
        } catch (SandboxException e) {
          System.out.println(e.reason() + " " + e.getMessage());
        }
      }
    }
  }

  @Test
  void eachSignalEndsOnlyTheSandbox(@TempDir Path folder) throws IOException {
    Files.write(folder.resolve("miscompiled.sandbox"), sandboxFile());
    List<String> expected =
        SIGNALS.stream()
            .flatMap(signal
                -> Stream.of("42 42 42",
                    "CRASH sandbox \"miscompiled\": it raised " + signal + ", which its checks should have prevented. "
                        + "This is a bug in cheri-jni: please report it, with the .sandbox file. "
                        + "A process sandbox can run this code meanwhile."))
            .toList();
    assertEquals(
        expected, Jvm.plain().flags("-Xsandbox-jni:path=" + folder).run(Program.class).success().lines().toList());
  }

  private static ByteBuffer buffer(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** The format is in docs/compiler.md. */
  private static byte[] sandboxFile() {
    String names = "\0illi\0Java_org_cherijni_tests_binding_BackstopTest_fail\0"
        + "cheri_jni_environment\0cheri_jni_virtual_machine\0";
    byte[] function = buffer(24).putLong(0x7EL << 56 | 16).putInt(6).putInt(1).putInt(0).putInt(1).array();
    ByteBuffer globals = buffer(32); // Exported and empty, as the code makes no JNI call.
    for (String name : List.of("cheri_jni_environment", "cheri_jni_virtual_machine")) {
      globals.putInt(names.indexOf(name)).putInt(2).putLong(0);
    }
    Map<Integer, byte[]> sections = Map.of(1, HexFormat.of().parseHex(CODE), 4, globals.array(), 5, function, 6,
        names.getBytes(StandardCharsets.US_ASCII));

    int offset = HEADER_SIZE + sections.size() * SECTION_ROW_SIZE;
    ByteBuffer file = buffer(offset + sections.values().stream().mapToInt(bytes -> bytes.length).sum());
    file.position(HEADER_SIZE);
    for (Map.Entry<Integer, byte[]> section : sections.entrySet()) {
      byte[] bytes = section.getValue();
      file.putLong(section.getKey()).putLong(offset).putLong(bytes.length).putLong(bytes.length).put(offset, bytes);
      offset += bytes.length;
    }
    long checksum = 0xCBF2_9CE4_8422_2325L;
    for (int index = HEADER_SIZE; index < offset; index++) {
      checksum = (checksum ^ file.get(index) & 0xFF) * 0x100_0000_01B3L;
    }
    file.rewind().put("CHERIJNI".getBytes(StandardCharsets.US_ASCII));
    return file.putInt(1).putInt(sections.size()).putLong(offset).putLong(checksum).putInt(1).array();
  }
}
