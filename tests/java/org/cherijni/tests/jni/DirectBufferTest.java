package org.cherijni.tests.jni;

import static org.cherijni.tests.jni.Script.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.InvalidMarkException;
import java.nio.ReadOnlyBufferException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.Sandboxes;
import org.cherijni.tests.jni.Script.Value;
import org.cherijni.tests.support.Await;
import org.cherijni.tests.support.Environment;
import org.cherijni.tests.support.Jvm;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Direct buffers in both directions, and what happens when either side frees the memory. */
class DirectBufferTest {
  private static long addressOf(Object buffer) {
    return Script.of(s -> s.call("GetDirectBufferAddress", buffer)).run();
  }

  private static ByteBuffer map(Path file, FileChannel.MapMode mode) throws IOException {
    Files.write(file, new byte[8192]);
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      return channel.map(mode, 1, 8191);
    }
  }

  /** A process sandbox has a shadow copy of the buffer, which is merely cut off from it. */
  private static void assertUnreachable(long address, Object... views) {
    if (Environment.isCapability()) {
      assertRefused(Reason.USE_AFTER_FREE, "", s -> s.call("store", address, 1));
    }
    for (Object view : views) {
      assertRefused(Reason.USE_AFTER_FREE, "freed or unmapped", s -> s.call("GetDirectBufferAddress", view));
    }
  }

  @Test
  void aBufferIsSharedAcrossCalls() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4);
    long address = addressOf(buffer);
    assertEquals(address, addressOf(buffer.duplicate()));
    buffer.put(0, (byte) 6);
    Script.of(s -> s.call("store", address + 3, s.call("load", address))).run();
    assertEquals(6, buffer.get(3));
  }

  @Test
  @Tag("capability")
  void aSliceOrAViewHasItsOwnExactBounds() {
    ByteBuffer whole = ByteBuffer.allocateDirect(32);
    IntBuffer view = whole.slice(8, 8).asIntBuffer();
    Script.of(s -> s.call("store", s.call("add", s.call("GetDirectBufferAddress", view), 7), 1)).run();
    assertRefused(Reason.OUT_OF_BOUNDS, "int[2]",
        s -> s.call("store", s.call("add", s.call("GetDirectBufferAddress", view), 8), 1));
    assertEquals(ByteBuffer.allocate(32).put(15, (byte) 1), whole);
  }

  @Test
  void readOnlyBuffersCannotBeWritten(@TempDir Path directory) throws IOException {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    ByteBuffer mapped = map(directory.resolve("file"), FileChannel.MapMode.READ_ONLY);
    for (Object view : List.of(buffer.asReadOnlyBuffer(), buffer.asIntBuffer().asReadOnlyBuffer(), mapped)) {
      assertEquals(0, Script.of(s -> s.call("load", s.call("GetDirectBufferAddress", view))).run());
      assertRefused(Reason.PERMISSION, "", s -> s.call("store", s.call("GetDirectBufferAddress", view), 1));
    }
    assertEquals(0, buffer.get(0));
  }

  @Test
  void aTruncatedFileIsAFault(@TempDir Path directory) throws IOException {
    ByteBuffer mapped = map(directory.resolve("file"), FileChannel.MapMode.READ_WRITE);
    Files.write(directory.resolve("file"), new byte[0]);
    assertRefused(Reason.BUS_ERROR, "", s -> s.call("load", s.call("GetDirectBufferAddress", mapped)));
    assertRefused(Reason.BUS_ERROR, "",
        s -> s.call("SetByteArrayRegion", new byte[8], 0, 8, s.call("GetDirectBufferAddress", mapped)));
  }

  @Test
  void cleanedMemoryIsNeverReached() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(64);
    ByteBuffer slice = buffer.slice(8, 8);
    long address = addressOf(slice);
    Freeing.clean(buffer);
    List<ByteBuffer> successors = Stream.generate(() -> ByteBuffer.allocateDirect(64)).limit(8).toList();
    assertUnreachable(address, buffer, slice, slice.asLongBuffer(), buffer.asReadOnlyBuffer());
    assertRefused(Reason.USE_AFTER_FREE, "freed or unmapped",
        s -> s.call("CallObjectMethod", slice, s.method(ByteBuffer.class, "put", "(B)Ljava/nio/ByteBuffer;"), 1));
    successors.forEach(each -> assertEquals(ByteBuffer.allocate(64), each));
  }

  @Test
  void aBufferThatCanBeFreedCannotBeHiddenInTheJdksObjects() {
    java.nio.CharBuffer chars = ByteBuffer.allocateDirect(8).asCharBuffer();
    List<Object> list = new ArrayList<>();
    assertRefused(Reason.ACCESS_DENIED, "only as a buffer",
        s -> s.call("CallBooleanMethod", list, s.method(List.class, "add", "(Ljava/lang/Object;)Z"), chars));
    assertRefused(Reason.ACCESS_DENIED, "only as a buffer",
        s
        -> s.call("CallStaticObjectMethod", java.nio.CharBuffer.class,
            s.staticMethod(java.nio.CharBuffer.class, "wrap", "(Ljava/lang/CharSequence;)Ljava/nio/CharBuffer;"),
            chars));
    assertRefused(Reason.ACCESS_DENIED, "List.of",
        s
        -> s.call("CallStaticObjectMethod", List.class,
            s.staticMethod(List.class, "of", "([Ljava/lang/Object;)Ljava/util/List;"),
            s.reference(new Object[] {chars})));
    assertEquals(List.of(), list);
  }

  /** The scripts leave too little garbage for Java to collect of its own accord. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void memoryThatOutlivesItsSandboxMakesJavaCollect(boolean inMethodScope) {
    int size = 64 << 20;
    Script export = Script.of(s -> s.call("NewDirectByteBuffer", s.call("malloc", size), size));
    System.gc();
    WeakReference<Object> garbage = new WeakReference<>(new Object());
    for (int round = 0; round < 10 && !garbage.refersTo(null); round++) {
      Sandboxes.resetGlobalSandbox(Script.SANDBOX);
      assertNotEquals(0, inMethodScope ? export.runApart() : export.run());
    }
    assertTrue(garbage.refersTo(null));
  }

  @Test
  void aFileUnmappedInMidCallIsNeverReached(@TempDir Path directory) throws IOException {
    Path file = directory.resolve("file");
    ByteBuffer mapped = map(file, FileChannel.MapMode.READ_WRITE);
    Script script = new Script();
    Value address = script.call("GetDirectBufferAddress", mapped);
    script.callBack(() -> Freeing.clean(mapped));
    script.call("store", address, 1);
    assertEquals(Reason.USE_AFTER_FREE, assertThrows(SandboxException.class, script::run).reason());
    assertRefused(Reason.USE_AFTER_FREE, "freed or unmapped", s -> s.call("GetDirectBufferAddress", mapped));
    assertArrayEquals(new byte[8192], Files.readAllBytes(file));
    Await.until("the file is really unmapped", () -> {
      try {
        return !Files.readString(Path.of("/proc/self/maps")).contains(file.toString());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    });
  }

  @Test
  void aClosedArenaIsNeverReached() throws Exception {
    assumeTrue(Environment.JDK >= 22);
    AutoCloseable arena = Freeing.openArena();
    ByteBuffer foreign = Freeing.foreignIn(arena);
    assertRefused(Reason.ACCESS_DENIED, "did not allocate", s -> s.call("GetDirectBufferAddress", foreign));
    ByteBuffer buffer = Freeing.allocateIn(arena, 64);
    IntBuffer view = buffer.asIntBuffer();
    long address = addressOf(buffer);
    arena.close();
    assertUnreachable(address, buffer, view);

    ByteBuffer cleaned = ByteBuffer.allocateDirect(64);
    ByteBuffer indirect = Freeing.throughSegment(cleaned);
    address = addressOf(indirect);
    Freeing.clean(cleaned);
    assertUnreachable(address, indirect);
  }

  @Test
  void theSandboxsMemoryIsSharedBothWays() {
    Script script = new Script();
    Value memory = script.call("malloc", 16);
    script.call("NewDirectByteBuffer", script.call("add", memory, 4), 8);
    ByteBuffer buffer = (ByteBuffer) script.runForObject();
    buffer.put(0, (byte) 5);
    Script.of(s -> s.call("store", s.call("add", memory, 11), s.call("load", s.call("add", memory, 4)))).run();
    assertEquals(5, buffer.get(7));
    assertEquals(memory.get() + 6, addressOf(buffer.slice(2, 2)));
    assertEquals(5, Script.of(s -> s.call("load", s.call("GetDirectBufferAddress", buffer))).runApart());
  }

  @Test
  void aWrappedRangeStartsAsAnyNewBufferDoes() {
    for (int size : new int[] {8, 24, 0}) {
      ByteBuffer buffer =
          (ByteBuffer) Script.of(s -> s.call("NewDirectByteBuffer", s.call("malloc", 24), size)).runForObject();
      ByteBuffer usual = ByteBuffer.allocateDirect(size);
      assertEquals(usual.toString(), buffer.toString());
      assertEquals(
          List.of(usual.order(), false, false), List.of(buffer.order(), buffer.isReadOnly(), buffer.hasArray()));
      assertThrows(InvalidMarkException.class, buffer::reset);
      if (size != 0) {
        assertEquals(4, buffer.putInt(0, 0x01020304).get(3));
      }
    }
  }

  @Test
  @Tag("capability")
  void blocksThatAreWrappedInTurnCountOnceEachAgainstTheLimit(@TempDir Path directory) throws IOException {
    Path policy =
        Files.writeString(directory.resolve("policy.toml"), "version = 1\n[sandbox.script]\nreferences = 50\n");
    assertEquals("400 LIMIT_EXCEEDED", Jvm.sandboxed("policy=" + policy).run(Wrapper.class).success());
  }

  static final class Wrapper {
    private Wrapper() {}

    public static void main(String[] arguments) {
      Script script = new Script();
      List<Value> blocks = Stream.generate(() -> script.call("malloc", 8)).limit(4).toList();
      script.run();
      List<Object> held = new ArrayList<>();
      for (int round = 0; round < 100; round++) {
        blocks.forEach(block -> held.add(Script.of(s -> s.call("NewDirectByteBuffer", block, 8)).runForObject()));
      }
      System.out.print(held.size());
      try {
        for (int round = 0; round < 50; round++) {
          held.add(Script.of(s -> s.call("NewDirectByteBuffer", s.call("malloc", 8), 8)).runForObject());
        }
      } catch (SandboxException e) {
        System.out.println(" " + e.reason());
      }
    }
  }

  @Test
  void onlyTheSandboxsOwnMemoryCanBeWrapped() {
    assertRefused(Reason.PERMISSION, "NewDirectByteBuffer",
        s -> s.call("NewDirectByteBuffer", s.call("GetByteArrayElements", new byte[8], null), 8));
    assertRefused(Reason.PERMISSION, "NewDirectByteBuffer",
        s -> s.call("NewDirectByteBuffer", s.call("GetDirectBufferAddress", ByteBuffer.allocateDirect(8)), 8));
    assertRefused(Reason.INVALID_POINTER, "NewDirectByteBuffer", s -> s.call("NewDirectByteBuffer", new Fixture(), 8));
  }

  @Test
  @Tag("capability")
  void aWrappedRangeKeepsItsBoundsAndPermissions() {
    assertRefused(
        Reason.OUT_OF_BOUNDS, "NewDirectByteBuffer", s -> s.call("NewDirectByteBuffer", s.call("malloc", 8), 9));
    ByteBuffer literal =
        (ByteBuffer) Script.of(s -> s.call("NewDirectByteBuffer", s.call("literal", 0), 3)).runForObject();
    assertEquals("org", StandardCharsets.UTF_8.decode(literal.duplicate()).toString());
    assertThrows(ReadOnlyBufferException.class, () -> literal.put(0, (byte) 0));
  }

  @Test
  void aWrappedRangeIsHarmlessAfterAFreeAndAReset() {
    int size = 1 << 20;
    Script script = new Script();
    Value memory = script.call("malloc", size);
    script.call("NewDirectByteBuffer", memory, size);
    ByteBuffer slice = ((ByteBuffer) script.runForObject()).slice(1, size - 1);
    Script.of(s -> s.call("free", memory)).run();
    Sandboxes.resetGlobalSandbox(Script.SANDBOX);
    Script next = new Script();
    Value fresh = next.call("malloc", size);
    next.run();
    for (int round = 0; round < 3; round++) {
      System.gc();
      java.util.concurrent.locks.LockSupport.parkNanos(400_000_000); // Lets the scanner free whatever it would.
      slice.put(0, new byte[] {1}).put(size - 2, (byte) 1);
    }
    assertEquals(0, Script.of(s -> s.call("load", s.call("add", fresh, 1))).run());
  }
}
