package org.cherijni.tests.jni;

import static org.cherijni.tests.support.Faults.assertFault;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.cherijni.Sandbox;
import org.cherijni.SandboxException;
import org.cherijni.SandboxException.Reason;
import org.cherijni.tests.support.Environment;

/**
 * JNI calls for a sandbox to make, in one native call, with any arguments at all. An argument is a {@link Value}, a
 * number, null, a String or a {@link Memory} for a pointer to C's copy of it, or any other object for a local
 * reference. Besides JNI's functions there are a few of C's operations, such as "load" and "store" of a byte: see
 * script.c.
 */
final class Script {
  static final String SANDBOX = "script";

  private static final int REGISTERS = 1024;
  private static final int OPERANDS = 5;
  private static final int INSTRUCTION_WORDS = 2 + 2 * OPERANDS;
  private static final long[] EMPTY_PROGRAM = {0};
  private static final List<String> OPERATIONS = List.of(operations().split(" "));
  private static final AtomicInteger NEXT_REGISTER = new AtomicInteger();

  /** A result. It stays in the sandbox's memory, where later scripts can use it too. */
  record Value(int register) {
    long get() {
      return read(register);
    }

    void clear() {
      Script script = new Script();
      script.call("add");
      script.instructions.get(0)[1] = register;
      script.run();
    }
  }

  /** Bytes for C to have in its memory. */
  record Memory(byte[] bytes) {}

  private enum Mode { CONSTANT, REGISTER, DATA, OBJECTS }

  private final List<long[]> fetches = new ArrayList<>();
  private final List<long[]> instructions = new ArrayList<>();
  private final List<Object> objects = new ArrayList<>();
  private final ByteArrayOutputStream data = new ByteArrayOutputStream();

  static Script of(Consumer<Script> steps) {
    Script script = new Script();
    steps.accept(script);
    return script;
  }

  static Memory bytes(int... values) {
    byte[] bytes = new byte[values.length];
    IntStream.range(0, values.length).forEach(i -> bytes[i] = (byte) values[i]);
    return new Memory(bytes);
  }

  static Memory zeros(int size) {
    return new Memory(new byte[size]);
  }

  static List<String> functions() {
    return OPERATIONS.stream().filter(name -> Character.isUpperCase(name.charAt(0))).toList();
  }

  /** Asserts that the steps fault in just this way, and that the sandbox's next call works. */
  static SandboxException assertRefused(Reason reason, String messagePart, Consumer<Script> steps) {
    SandboxException fault = assertFault(reason, messagePart, of(steps)::run);
    assertEquals(3, of(next -> next.call("GetArrayLength", new int[3])).run());
    return fault;
  }

  Value call(String operation, Object... arguments) {
    long[] instruction = instruction(operation);
    for (int i = 0; i < arguments.length; i++) {
      encode(arguments[i], instruction, 2 + 2 * i);
    }
    instructions.add(instruction);
    return new Value((int) instruction[1]);
  }

  /** A local reference, made before the first call. */
  Value reference(Object object) {
    long[] fetch = instruction("GetObjectArrayElement");
    fetch[2] = Mode.OBJECTS.ordinal();
    fetch[5] = objects.size();
    objects.add(object);
    fetches.add(fetch);
    return new Value((int) fetch[1]);
  }

  Value method(Object type, String name, String signature) {
    return call("GetMethodID", type, name, signature);
  }

  Value staticMethod(Object type, String name, String signature) {
    return call("GetStaticMethodID", type, name, signature);
  }

  Value field(Object type, String name, String signature) {
    return call("GetFieldID", type, name, signature);
  }

  Value staticField(Object type, String name, String signature) {
    return call("GetStaticFieldID", type, name, signature);
  }

  void callBack(Runnable task) {
    call("CallVoidMethod", task, method(Runnable.class, "run", "()V"));
  }

  /** Gives the last call's result. */
  long run() {
    long[] program = program();
    openFastPath(() -> runForWord(EMPTY_PROGRAM, 1, null));
    return runForWord(program, program.length, objects.toArray());
  }

  /** The same, in an instance of its own. */
  long runApart() {
    long[] program = program();
    return runApart(program, program.length, objects.toArray());
  }

  Object runForObject() {
    long[] program = program();
    openFastPath(() -> runForObject(EMPTY_PROGRAM, 1, null));
    return runForObject(program, program.length, objects.toArray());
  }

  Number runForNumber() {
    long[] program = program();
    openFastPath(() -> runForNumber(EMPTY_PROGRAM, 1, null));
    return runForNumber(program, program.length, objects.toArray());
  }

  /**
   * After two calls in a row, the next takes the fast path if it can. Otherwise that would depend on which test ran
   * before. scripts/java-tests covers the slow path with an agent that has no other.
   */
  private static void openFastPath(Runnable emptyCall) {
    if (Environment.KIND != Environment.Kind.PROCESS) {
      emptyCall.run();
      emptyCall.run();
    }
  }

  private static long[] instruction(String operation) {
    long[] instruction = new long[INSTRUCTION_WORDS];
    instruction[0] = OPERATIONS.indexOf(operation);
    if (instruction[0] < 0) {
      throw new IllegalArgumentException(operation);
    }
    instruction[1] = Math.floorMod(NEXT_REGISTER.getAndIncrement(), REGISTERS);
    return instruction;
  }

  private void encode(Object argument, long[] instruction, int at) {
    if (argument == null || argument instanceof Integer || argument instanceof Long) {
      instruction[at + 1] = argument == null ? 0 : ((Number) argument).longValue();
    } else if (argument instanceof String text) {
      encode(new Memory((text + '\0').getBytes(StandardCharsets.UTF_8)), instruction, at);
    } else if (argument instanceof Memory memory) {
      instruction[at] = Mode.DATA.ordinal();
      instruction[at + 1] = data.size();
      data.writeBytes(Arrays.copyOf(memory.bytes(), (memory.bytes().length + 7) & -8));
    } else {
      instruction[at] = Mode.REGISTER.ordinal();
      instruction[at + 1] = (argument instanceof Value value ? value : reference(argument)).register();
    }
  }

  private long[] program() {
    int count = fetches.size() + instructions.size();
    long[] program = new long[1 + count * INSTRUCTION_WORDS + data.size() / Long.BYTES];
    java.nio.LongBuffer words = java.nio.LongBuffer.wrap(program).put(count);
    fetches.forEach(words::put);
    instructions.forEach(words::put);
    words.put(ByteBuffer.wrap(data.toByteArray()).order(ByteOrder.nativeOrder()).asLongBuffer());
    return program;
  }

  /** Wipes every value from the sandbox's memory. */
  @Sandbox(SandboxClass = SANDBOX) static native void forget();

  /** For a script to register a function for. */
  @Sandbox(SandboxClass = SANDBOX) static native int unbound();

  @Sandbox(SandboxClass = SANDBOX) private static native String operations();

  @Sandbox(SandboxClass = SANDBOX) private static native long read(int register);

  @Sandbox(SandboxClass = SANDBOX) private static native long runForWord(long[] program, int length, Object[] objects);

  @Sandbox(SandboxClass = SANDBOX, scope = Sandbox.Scope.Method)
  private static native long runApart(long[] program, int length, Object[] objects);

  @Sandbox(SandboxClass = SANDBOX)
  private static native Object runForObject(long[] program, int length, Object[] objects);

  @Sandbox(SandboxClass = SANDBOX)
  private static native Number runForNumber(long[] program, int length, Object[] objects);
}
