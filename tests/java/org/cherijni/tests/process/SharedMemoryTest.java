package org.cherijni.tests.process;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.zip.CRC32;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Memory that Java and an unchanged library both use. It needs a JVM of its own, as a mistake would end that. */
@Tag("process")
class SharedMemoryTest {
  private static final int SIZE = 1 << 16;

  @Test
  void holdsInARealJvm(@TempDir Path directory) {
    Jvm.Outcome outcome = Jvm.sandboxed("write=" + directory).run(Cases.class, directory.resolve("file").toString());
    assertEquals("survived", outcome.success());
    assertTrue(outcome.err().contains("end of its file, so Java got an InternalError"), outcome.err());
    assertTrue(outcome.err().contains("end of its file, so Java now sees zeros there"), outcome.err());
  }

  static final class Cases {
    public static void main(String[] arguments) throws IOException {
      overlappingSlicesAreOneMemory();
      atomicsOfBothSidesAddUp();
      theJdksPaddingIsNotLent();
      revokingTakesAWholeBufferAwayAndKeepsTheState();
      aBufferAtMinusOneFailsOnlyWhenUsed();
      aTruncatedFileNeverEndsTheJvm(Path.of(arguments[0]));
      System.out.println("survived");
    }

    private static void overlappingSlicesAreOneMemory() {
      ByteBuffer whole = ByteBuffer.allocateDirect(24);
      assertEquals(Resident.addressOf(whole.slice(0, 16)) + 8, Resident.addressOf(whole.slice(8, 16)));
    }

    private static void atomicsOfBothSidesAddUp() {
      VarHandle ints = MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
      ByteBuffer counter = ByteBuffer.allocateDirect(4);
      long address = Resident.addressOf(counter);
      CompletableFuture<Void> library = CompletableFuture.runAsync(() -> Resident.count(address, 1_000_000));
      int own = 0;
      for (; !library.isDone(); own++) {
        ints.getAndAdd(counter, 0, 1);
      }
      library.join();
      assertEquals(own + 1_000_000, (int) ints.getVolatile(counter, 0));
    }

    private static void theJdksPaddingIsNotLent() {
      ByteBuffer buffer = ByteBuffer.allocateDirect(4);
      long address = Resident.addressOf(buffer);
      assertFault(Reason.OUT_OF_BOUNDS, "offset 4 of byte[4]", () -> Resident.store(address + 4, 0));
      Reference.reachabilityFence(buffer);
    }

    private static void revokingTakesAWholeBufferAwayAndKeepsTheState() {
      long state = Resident.open(5);
      ByteBuffer buffer = ByteBuffer.allocateDirect(SIZE);
      long address = Resident.addressOf(buffer);
      Resident.store(address, -1);
      Sandboxes.revokeGlobalSandbox(Resident.NAME);
      assertEquals(5, Resident.valueOf(state));
      assertFault(Reason.USE_AFTER_FREE, "no longer on loan", () -> Resident.store(address, 0));
      assertEquals(-1, buffer.getInt(0));
    }

    private static void aBufferAtMinusOneFailsOnlyWhenUsed() {
      ByteBuffer probe = Resident.wrap(-1, 0x0D15EA5E);
      assertEquals(0x0D15EA5E, probe.capacity());
      assertReadFails(probe);
    }

    private static void aTruncatedFileNeverEndsTheJvm(Path file) throws IOException {
      Files.write(file, new byte[SIZE]);
      ByteBuffer mapped = Resident.wrap(Resident.map(file.toString(), SIZE), SIZE);
      mapped.put(1, (byte) 7);
      assertEquals(7, Files.readAllBytes(file)[1]);
      Files.write(file, new byte[0]);
      assertReadFails(mapped);
      CRC32 ofZeros = new CRC32();
      ofZeros.update(new byte[SIZE]);
      CRC32 checksum = new CRC32();
      checksum.update(mapped); // On plain JNI this ends the JVM.
      assertEquals(ofZeros.getValue(), checksum.getValue());
      assertFault(Reason.BUS_ERROR, "beyond the end of a file", () -> Resident.open(1));
      assertEquals(2, Resident.valueOf(Resident.open(2)));
    }

    /** JDK 17 throws only when the thread next comes back from native code. */
    private static void assertReadFails(ByteBuffer buffer) {
      assertThrows(InternalError.class, () -> {
        buffer.get(0);
        Thread.sleep(1);
      });
    }
  }
}
