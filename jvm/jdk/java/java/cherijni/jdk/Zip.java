package java.cherijni.jdk;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * libzip: Inflater, Deflater and the checksums. The sandbox gets none of Java's arrays, only copies of the bytes that a
 * call may use. jvm/jdk/own_libraries.cc has the calls that never come here.
 */
final class Zip extends Adapter {
  private static final int WINDOW = 32 << 10; // zlib's.
  private static final int STANDARD_SIZE = 16 * WINDOW;
  private static final int SPARES = 128;
  private static final long COUNT = 0x7fff_ffffL; // A result holds two of these, and above them two flags.
  private static final long FLAGS = 3L << 62;

  /** The fields of an Inflater that the library sets before it throws. */
  static final class Progress {
    public int inputConsumed;
    public int outputConsumed;
  }

  /** Memory of the sandbox's that Java can reach too. A call has it to itself, with its input before its output. */
  private record Transfer(Instance instance, long pointer, ByteBuffer bytes, Progress progress) {}

  private final class Stream extends GuestObject {
    private Call opening;
    private long consumed; // By a Deflater, since its window was last empty.

    // An Inflater's copy in the JVM, or 0. It is null until the first use since a reset, which decides.
    private long inJvm;
    private Boolean isForClassPath;

    Stream(Call opening) {
      this.opening = opening;
    }

    @Override
    long make(Instance instance) {
      return instance.run(opening);
    }

    @Override
    Call freeing(long freed) {
      return opening.function.sibling("end").with(freed);
    }

    @Override
    String work() {
      return "the stream that this " + opening.function.owner.getSimpleName() + " had begun";
    }

    boolean runsInJvm() {
      if (isForClassPath == null) {
        isForClassPath = opening.function.owner == Inflater.class && Agent.isReadingClassPath(library);
      }
      if (isForClassPath && inJvm == 0) {
        inJvm = opening.runUnconfined();
      }
      return isForClassPath;
    }

    long reset(Call call) {
      if (Boolean.FALSE.equals(isForClassPath)) {
        runIfMade(call, 1);
      } else if (inJvm != 0) {
        call.withNumber(1, inJvm).runUnconfined();
      }
      rest();
      isForClassPath = null;
      consumed = 0;
      return 0;
    }

    @Override
    synchronized void free() {
      if (inJvm != 0) {
        freeing(inJvm).runUnconfined();
      }
      super.free();
    }
  }

  private final AtomicReferenceArray<Transfer> spares = new AtomicReferenceArray<>(SPARES);

  Zip(long library) {
    super(library);
  }

  // The JDK makes one call at a time for a stream.
  @Override
  long serve(Call call) throws DataFormatException {
    String name = call.function.name;
    if (name.startsWith("update")) {
      return Agent.isReadingClassPath(library) ? call.runUnconfined() : checksum(call);
    }
    if (name.equals("init")) {
      Stream stream = new Stream(call);
      if (call.function.owner != Inflater.class) {
        stream.pointerIn(instance(), this); // It may refuse the level.
      }
      return handleFor(stream);
    }
    if (name.equals("end")) {
      return dispose(call.numbers[1]);
    }
    Stream stream = (Stream) objectOf(call.numbers[1]);
    if (name.equals("reset")) {
      return stream.reset(call);
    }
    if (stream.runsInJvm()) {
      return call.withNumber(1, stream.inJvm).runUnconfined();
    }
    return switch (name) {
      case "getAdler" -> stream.run(instance(), call, 1);
      case "setDictionary", "setDictionaryBuffer" -> setDictionary(call, stream);
      case "inflateBytesBytes", "inflateBytesBuffer", "inflateBufferBytes", "inflateBufferBuffer" ->
        inflate(call, stream);
      case "deflateBytesBytes", "deflateBytesBuffer", "deflateBufferBytes", "deflateBufferBuffer" ->
        deflate(call, stream);
      default -> throw call.function.unknown();
    };
  }

  // At `index` are an array, an offset and a length, or else an address and a length.
  private static ByteBuffer bytesAt(Call call, int index) {
    if (call.function.types.charAt(index) == 'L') {
      return ByteBuffer.wrap((byte[]) call.objects[index], call.intAt(index + 1), call.intAt(index + 2)).slice();
    }
    return Agent.view(call.numbers[index], call.intAt(index + 1));
  }

  private static int afterBytesAt(Call call, int index) {
    return index + (call.function.types.charAt(index) == 'L' ? 3 : 2);
  }

  private Transfer take(long size) {
    Instance instance = instance();
    for (int turn = 0; size <= STANDARD_SIZE && turn < SPARES; turn++) {
      int slot = slotFor(turn);
      Transfer spare = spares.get(slot) == null ? null : spares.getAndSet(slot, null);
      if (spare != null && spare.instance == instance) {
        return spare;
      }
    }
    int capacity = (int) Math.max(size, STANDARD_SIZE);
    long pointer = size > Integer.MAX_VALUE ? 0 : instance.run(helper("allocate").with(capacity));
    if (pointer == 0) {
      throw new OutOfMemoryError("sandbox \"jdk-zip\" has no room for " + size + " bytes");
    }
    Call sharing = helper("share").with(pointer, capacity);
    instance.run(sharing);
    if (!(sharing.result() instanceof ByteBuffer bytes) || bytes.capacity() != capacity || bytes.isReadOnly()) {
      throw instance.refuse("another buffer than it was asked for");
    }
    return new Transfer(instance, pointer, bytes, new Progress());
  }

  private void giveBack(Transfer transfer) {
    for (int turn = 0; transfer.bytes.capacity() == STANDARD_SIZE && turn < SPARES; turn++) {
      if (spares.compareAndSet(slotFor(turn), null, transfer)) {
        return;
      }
    }
    transfer.instance.runIfAlive(helper("free").with(transfer.pointer));
  }

  // A thread tends to get the same one again, which is in its processor's cache.
  private static int slotFor(int turn) {
    return (System.identityHashCode(Thread.currentThread()) + turn) & SPARES - 1;
  }

  // Copies out what a step has written. Gives the step's counts as a result holds them.
  private static long accept(
      Transfer transfer, long read, long written, int inputSize, int outputSize, ByteBuffer output, int at) {
    if (read < 0 || read > inputSize || written < 0 || written > outputSize) {
      throw transfer.instance.refuse(
          "counts of " + read + " and " + written + " bytes for buffers of " + inputSize + " and " + outputSize);
    }
    output.put(at, transfer.bytes, inputSize, (int) written);
    return read | written << 31;
  }

  private static int readOf(long result) {
    return (int) (result & COUNT);
  }

  private static int writtenOf(long result) {
    return (int) (result >>> 31 & COUNT);
  }

  private long checksum(Call call) {
    ByteBuffer input = call.function.types.charAt(2) == 'L'
        ? bytesAt(call, 2)
        : Agent.view(call.numbers[2] + call.intAt(3), call.intAt(4));
    Function update =
        call.function.sibling(call.function.owner == CRC32.class ? "updateByteBuffer0" : "updateByteBuffer");
    int sum = call.intAt(1);
    Transfer transfer = take(STANDARD_SIZE);
    try {
      for (int read = 0, size; read < input.limit(); read += size) {
        size = Math.min(input.limit() - read, STANDARD_SIZE);
        transfer.bytes.put(0, input, read, size);
        sum = (int) transfer.instance.run(update.with(sum, transfer.pointer, 0, size));
      }
      return sum;
    } finally {
      giveBack(transfer);
    }
  }

  private long setDictionary(Call call, Stream stream) {
    ByteBuffer words = bytesAt(call, 2);
    Transfer transfer = take(words.limit());
    try {
      transfer.bytes.put(0, words, 0, words.limit());
      Call setting = call.function.sibling("setDictionaryBuffer").with(0, transfer.pointer, words.limit());
      stream.consumed += Math.min(words.limit(), WINDOW);
      return stream.use(transfer.instance, setting, 1);
    } finally {
      giveBack(transfer);
    }
  }

  // zlib gives the same whether it gets its buffers whole or in steps.
  private long inflate(Call call, Stream stream) throws DataFormatException {
    ByteBuffer input = bytesAt(call, 2);
    ByteBuffer output = bytesAt(call, afterBytesAt(call, 2));
    Transfer transfer = take(STANDARD_SIZE);
    try {
      for (long total = 0;;) {
        int outputSize = Math.min(output.limit() - writtenOf(total), STANDARD_SIZE / 2);
        int inputSize = Math.min(input.limit() - readOf(total), outputSize / 2 + 1024);
        transfer.bytes.put(0, input, readOf(total), inputSize);
        Progress progress = transfer.progress;
        long step;
        try {
          step = inflateStep(stream, transfer, inputSize, outputSize);
        } catch (DataFormatException error) {
          total += accept(transfer, progress.inputConsumed, progress.outputConsumed, inputSize, outputSize, output,
              writtenOf(total));
          Agent.setField(call.objects[0], Inflater.class, "inputConsumed", readOf(total));
          Agent.setField(call.objects[0], Inflater.class, "outputConsumed", writtenOf(total));
          throw error;
        }
        total += accept(transfer, readOf(step), writtenOf(step), inputSize, outputSize, output, writtenOf(total));
        boolean wantsInput = readOf(step) == inputSize && readOf(total) < input.limit();
        boolean wantsRoom = writtenOf(step) == outputSize && writtenOf(total) < output.limit();
        if ((step & FLAGS) != 0 || !wantsInput && !wantsRoom) {
          return total | step & FLAGS;
        }
      }
    } finally {
      giveBack(transfer);
    }
  }

  private long inflateStep(Stream stream, Transfer transfer, int inputSize, int outputSize) throws DataFormatException {
    long at = transfer.pointer;
    return stream.use(
        transfer.instance, helper("inflate").with(transfer.progress, 0, at, inputSize, at + inputSize, outputSize), 2);
  }

  private long deflate(Call call, Stream stream) {
    ByteBuffer input = bytesAt(call, 2);
    ByteBuffer output = bytesAt(call, afterBytesAt(call, 2));
    int flush = call.intAt(call.numbers.length - 2);
    int settings = call.intAt(call.numbers.length - 1); // 0, or a new level and strategy.
    Function function = call.function.sibling("deflateBufferBuffer");
    for (long total = 0;;) {
      int inputLeft = input.limit() - readOf(total);
      int outputLeft = output.limit() - writtenOf(total);
      int inputSize = (int) Math.min(inputLeft, settings != 0 ? inputLeft : mostInput(stream, outputLeft));
      // More room than this cannot be filled, whatever zlib is holding back.
      int outputSize = (int) Math.min(outputLeft, inputSize * 5L / 4 + 8 * WINDOW);
      Transfer transfer = take((long) inputSize + outputSize);
      long step;
      try {
        transfer.bytes.put(0, input, readOf(total), inputSize);
        long at = transfer.pointer;
        int flushNow = inputSize == inputLeft ? flush : Deflater.NO_FLUSH;
        step = stream.use(transfer.instance,
            function.on(call.objects[0], 0, at, inputSize, at + inputSize, outputSize, flushNow, settings), 1);
        total += accept(transfer, readOf(step), writtenOf(step), inputSize, outputSize, output, writtenOf(total));
      } finally {
        giveBack(transfer);
      }
      stream.consumed += readOf(step);
      if (settings != 0) {
        stream.opening = stream.opening.withNumber(1, settings >> 3).withNumber(2, settings >> 1 & 3);
      }
      if (flush == Deflater.FULL_FLUSH && readOf(step) == inputLeft && writtenOf(step) < outputLeft) {
        stream.consumed = 0;
      }
      if (inputSize == inputLeft || readOf(step) < inputSize || writtenOf(step) == outputLeft) {
        return total | step & FLAGS;
      }
    }
  }

  // To copy all of a large input for each small output would take quadratic time. These steps end where zlib's own
  // reads do, so its output stays the same. At level 0 it cuts blocks by how much it has, so it must never run out.
  private static long mostInput(Stream stream, int outputLeft) {
    if (stream.opening.intAt(1) == 0) {
      return outputLeft + 5L * WINDOW;
    }
    return (stream.consumed < WINDOW ? 2 * WINDOW : WINDOW) - stream.consumed % WINDOW;
  }
}
