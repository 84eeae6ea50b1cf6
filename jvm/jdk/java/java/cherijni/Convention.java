package java.cherijni;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Where the System V convention for x86-64 puts a function's arguments and its result. A place is the index of a word:
 * first come the registers of abi/foreign.h's frame, and then the stack.
 */
final class Convention {
  static final int INTEGER_REGISTERS = 6;
  static final int REGISTERS = INTEGER_REGISTERS + 8;

  /** The places of results, in an array of their own. Integers and floats take turns. */
  static final int RESULT_REGISTERS = 4;

  private static final Class<?> LAYOUT = Foreign.type("MemoryLayout");
  private static final Class<?> VALUE = Foreign.type("ValueLayout");
  private static final Class<?> ADDRESS = Foreign.type("AddressLayout");
  private static final Class<?> GROUP = Foreign.type("GroupLayout");
  private static final Class<?> UNION = Foreign.type("UnionLayout");
  private static final Class<?> SEQUENCE = Foreign.type("SequenceLayout");
  private static final Class<?> DESCRIPTOR = Foreign.type("FunctionDescriptor");

  /** An argument or a result. */
  static final class Value {
    final Object layout;
    final long size;
    final Class<?> carrier; // Null for a structure or a union.
    final long targetSize; // Of what a pointer is declared to point to.
    final int[] places; // One for each 8 bytes.

    private final boolean[] isInteger = new boolean[2];

    private Value(Object layout) throws Throwable {
      this.layout = layout;
      size = sizeOf(layout);
      carrier = VALUE.isInstance(layout) ? Foreign.<Class<?>>ask(VALUE, layout, "carrier") : null;
      Optional<?> target = isPointer() ? Foreign.<Optional<?>>ask(ADDRESS, layout, "targetLayout") : Optional.empty();
      targetSize = target.isPresent() ? sizeOf(target.get()) : 0;
      places = new int[Math.toIntExact((size + 7) / 8)];
      if (!isInMemory()) {
        classify(layout, 0);
      }
    }

    boolean isPointer() {
      return carrier == Foreign.SEGMENT;
    }

    boolean isInMemory() {
      return size > 16;
    }

    // A word goes in an integer register if any part of it is not floating.
    private void classify(Object part, long offset) throws Throwable {
      if (VALUE.isInstance(part)) {
        Class<?> type = Foreign.ask(VALUE, part, "carrier");
        isInteger[(int) offset / 8] |= type != float.class && type != double.class;
      } else if (SEQUENCE.isInstance(part)) {
        Object element = Foreign.ask(SEQUENCE, part, "elementLayout");
        for (long at = 0; at < sizeOf(part); at += sizeOf(element)) {
          classify(element, offset + at);
        }
      } else if (GROUP.isInstance(part)) {
        long at = offset;
        for (Object member : Foreign.<List<?>>ask(GROUP, part, "memberLayouts")) {
          classify(member, at);
          at += UNION.isInstance(part) ? 0 : sizeOf(member);
        }
      }
    }

    /** Puts a value of this type in its places. */
    void store(ForeignSandbox sandbox, Object value, long[] words) throws Throwable {
      if (carrier == null) {
        for (int word = 0; word < places.length; word++) {
          Foreign.read(value, 8L * word, words, places[word], Math.min(8, size - 8L * word));
        }
      } else {
        words[places[0]] = isPointer() ? sandbox.pointerTo(value) : bitsOf(value);
      }
    }

    /** The reverse. A structure is put in memory from {@code allocator}. */
    Object load(ForeignSandbox sandbox, long[] words, Object allocator) throws Throwable {
      if (carrier != null) {
        return isPointer() ? sandbox.segmentAt(words[places[0]], targetSize) : valueOf(words[places[0]]);
      }
      Object segment = Foreign.allocate(allocator, layout);
      for (int word = 0; word < places.length; word++) {
        Foreign.write(segment, 8L * word, words, places[word], Math.min(8, size - 8L * word));
      }
      if (Regions.at(Segments.addressOf(segment)) != sandbox) {
        Marks.WRITTEN.add(segment, sandbox);
      }
      return segment;
    }

    private static long bitsOf(Object value) {
      if (value instanceof Float number) {
        return Float.floatToRawIntBits(number) & 0xffffffffL;
      }
      if (value instanceof Double number) {
        return Double.doubleToRawLongBits(number);
      }
      if (value instanceof Boolean truth) {
        return truth ? 1 : 0;
      }
      return value instanceof Character unit ? unit : ((Number) value).longValue();
    }

    private Object valueOf(long bits) {
      return switch (carrier.getName()) {
        case "boolean" -> (byte) bits != 0;
        case "byte" -> (byte) bits;
        case "char" -> (char) bits;
        case "short" -> (short) bits;
        case "int" -> (int) bits;
        case "float" -> Float.intBitsToFloat((int) bits);
        case "double" -> Double.longBitsToDouble(bits);
        default -> bits;
      };
    }
  }

  final List<Value> parameters = new ArrayList<>();

  /** Null if there is none. If it is in memory, its places count from 0, and its address is the first argument. */
  final Value result;

  private int integers;
  private int floats;
  private int stackWords;

  /** The arguments from {@code firstOnStack} on go there even if registers are free. */
  Convention(Object descriptor, int firstOnStack) throws Throwable {
    Optional<?> returned = Foreign.ask(DESCRIPTOR, descriptor, "returnLayout");
    result = returned.isPresent() ? new Value(returned.get()) : null;
    for (int word = 0; result != null && word < result.places.length; word++) {
      result.places[word] = result.isInMemory()
          ? word
          : (result.isInteger[word] ? 0 : 1) + (word == 1 && result.isInteger[0] == result.isInteger[1] ? 2 : 0);
    }
    integers = returnsInMemory() ? 1 : 0;
    for (Object layout : Foreign.<List<?>>ask(DESCRIPTOR, descriptor, "argumentLayouts")) {
      Value value = new Value(layout);
      place(value, parameters.size() < firstOnStack && !value.isInMemory());
      parameters.add(value);
    }
  }

  // All of a structure goes in registers, or none of it does.
  private void place(Value value, boolean mayUseRegisters) {
    int words = value.places.length;
    int needed = (value.isInteger[0] ? 1 : 0) + (value.isInteger[1] ? 1 : 0);
    boolean fits = mayUseRegisters && integers + needed <= INTEGER_REGISTERS
        && INTEGER_REGISTERS + floats + words - needed <= REGISTERS;
    for (int word = 0; word < words; word++) {
      value.places[word] = !fits  ? REGISTERS + stackWords++
          : value.isInteger[word] ? integers++
                                  : INTEGER_REGISTERS + floats++;
    }
  }

  private static long sizeOf(Object layout) throws Throwable {
    return Foreign.<Long>ask(LAYOUT, layout, "byteSize");
  }

  int stackWords() {
    return stackWords;
  }

  boolean returnsInMemory() {
    return result != null && result.isInMemory();
  }

  /** Whether there are only integers and pointers, each in a register. */
  boolean isSimple() {
    return floats == 0 && stackWords == 0 && parameters.stream().allMatch(value -> value.carrier != null)
        && (result == null || result.carrier != null && result.isInteger[0]);
  }
}
