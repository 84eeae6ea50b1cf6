package java.cherijni;

import java.util.ArrayList;
import java.util.List;

/**
 * A call of one of the JDK's methods, and the checks that a Java half's call of it needs. This is the one list of the
 * ways to reach raw memory. {@link Rewriter} applies it to bytecode, and {@link Indirect} to handles and reflection.
 */
final class Site {
  /** Where a step takes an argument's index, this stands for the call's result. */
  static final int RESULT = -1;

  /** In place of a half's number, for a class that is in none. Only {@link #isForAnyClass} sites apply there. */
  static final int NO_HALF = -1;

  /** Whether the JDK has the final form of the foreign-function API. */
  static final boolean HAS_LINKER = Runtime.version().feature() >= 22;

  static final String OBJECT = "Ljava/lang/Object;";
  private static final String SEGMENT = "Ljava/lang/foreign/MemorySegment;";

  /**
   * Replaces the first of {@code inputs} with what the method {@code check} of {@link Checks} returns. That takes the
   * half's number, the inputs, and {@code size} unless it is 0. It takes and returns every reference as an Object.
   */
  record Step(String check, int size, int[] inputs) {
    int target() {
      return inputs[0];
    }
  }

  /**
   * The method {@code check} of {@link Checks} gets the result and this many of the arguments, and gives the result.
   * If that is an int or a boolean, the receiver counts as the first argument.
   */
  record Hook(String check, int arguments) {}

  /** The descriptors of the arguments, the receiver first. */
  final List<String> arguments = new ArrayList<>();

  final String result;
  final List<Step> steps = new ArrayList<>();

  private final String name;
  private final String shape; // The arguments, with L for each reference.

  /** {@code descriptor} includes the receiver. A field is a method named "get" or "set", which takes its object. */
  Site(String owner, String name, String descriptor) {
    StringBuilder letters = new StringBuilder();
    int at = 1;
    while (descriptor.charAt(at) != ')') {
      int start = at;
      while (descriptor.charAt(at) == '[') {
        at++;
      }
      at = descriptor.charAt(at) == 'L' ? descriptor.indexOf(';', at) + 1 : at + 1;
      arguments.add(descriptor.substring(start, at));
      letters.append(at - start > 1 ? 'L' : descriptor.charAt(start));
    }
    this.result = descriptor.substring(at + 1);
    this.name = name;
    this.shape = letters.toString();
    switch (owner) {
      case "sun/misc/Unsafe", "jdk/internal/misc/Unsafe" -> addForUnsafe();
      case "java/nio/Buffer" -> addForBufferField(0);
      case "java/lang/invoke/VarHandle" -> addForVarHandle();
      case "java/lang/reflect/Field" -> addForField();
      case "java/lang/reflect/Method", "java/lang/reflect/Constructor" -> addForReflection();
      case "java/lang/invoke/MethodHandles$Lookup" -> addForLookup();
      default -> {
        if (owner.startsWith("java/lang/foreign/") || owner.startsWith("jdk/internal/foreign/")) {
          addForForeign(owner);
        } else if (mayHaveSteps(owner)) {
          addForDirectBuffer();
        }
      }
    }
  }

  /** A quick test that most classes fail. */
  static boolean mayHaveSteps(String owner) {
    return owner.endsWith("/misc/Unsafe") || owner.equals("sun/nio/ch/DirectBuffer") || owner.equals("java/nio/Buffer")
        || owner.startsWith("java/nio/Direct") || owner.equals("jdk/internal/access/JavaNioAccess")
        || owner.startsWith("java/nio/Buffer$") || owner.startsWith("java/lang/reflect/")
        || owner.startsWith("java/lang/invoke/") || owner.startsWith("java/lang/foreign/")
        || owner.startsWith("jdk/internal/foreign/");
  }

  static boolean isSegmentClass(String owner) {
    return owner.equals("jdk/internal/foreign/AbstractMemorySegmentImpl");
  }

  /** For a method of one of the JDK's classes that jvm/jdk/foreign.cc lists. Null if it needs none. */
  static Hook hookOf(String owner, String name, String descriptor) {
    if (isSegmentClass(owner)) {
      return name.equals("equals") ? new Hook("compared", 2) : name.equals("hashCode") ? new Hook("hashed", 1) : null;
    }
    if (name.startsWith("lambda$loaderLookup$") || name.startsWith("lambda$libraryLookup$")) {
      return descriptor.endsWith(")Ljava/util/Optional;") ? new Hook("found", 0) : null;
    }
    return switch (name) {
      case "downcallHandle" -> new Hook("linked", descriptor.startsWith("(" + SEGMENT) ? 3 : 2);
      case "upcallStub" -> new Hook("madeStub", 2);
      case "resizeSegment" -> new Hook("resized", 1);
      default -> null;
    };
  }

  /** Whether its steps go by a segment's origin. */
  boolean isForAnyClass() {
    return switch (lastStep().check) {
      case "segment", "pointer", "pointerAtIndex", "storedPointer", "holder", "pointerHandle", "upcallTarget" -> true;
      default -> false;
    };
  }

  /** Only this one can be for the result. */
  Step lastStep() {
    return steps.get(steps.size() - 1);
  }

  String typeOf(int input) {
    return input == RESULT ? result : arguments.get(input);
  }

  /** The descriptor of the step's method. */
  String descriptorOf(Step step) {
    StringBuilder descriptor = new StringBuilder("(I");
    for (int input : step.inputs) {
      descriptor.append(erase(typeOf(input)));
    }
    return descriptor.append(step.size == 0 ? ")" : "J)").append(erase(typeOf(step.target()))).toString();
  }

  private static String erase(String type) {
    return type.length() > 1 ? OBJECT : type;
  }

  private void add(String check, int... inputs) {
    steps.add(new Step(check, 0, inputs));
  }

  private boolean is(String expectedName, String expectedShape) {
    return name.equals(expectedName) && shape.equals(expectedShape);
  }

  private void addForUnsafe() {
    boolean hasBase = shape.startsWith("LLJ");
    if (!hasBase && !shape.startsWith("LJ")) {
      return;
    }
    switch (name) {
      case "freeMemory", "reallocateMemory" -> add("freed", 1);
      case "setMemory", "writebackMemory" -> add("target", hasBase ? new int[] {2, 1, 3} : new int[] {1, 2});
      case "copyMemory", "copySwapMemory" -> {
        add("source", hasBase ? new int[] {2, 1, 5} : new int[] {1, 3});
        add("target", hasBase ? new int[] {4, 3, 5} : new int[] {2, 3});
      }
      default -> {
        if (name.startsWith("get") || name.startsWith("put") || name.contains("ompareAnd")) {
          addForAccess(hasBase);
        }
      }
    }
  }

  private void addForAccess(boolean hasBase) {
    int[] place = hasBase ? new int[] {2, 1} : new int[] {1};
    int last = place.length + 1;
    char type = (last < shape.length() && !name.startsWith("get") ? shape.substring(last) : result).charAt(0);
    if (type == 'L') {
      add("reference", place);
      return;
    }
    boolean isLoad = name.startsWith("get") && !name.startsWith("getAnd");
    steps.add(new Step(isLoad ? "load" : "store", 1 << "BZSCIFJD".indexOf(type) / 2, place));
    if (hasBase && name.startsWith("put") && (type == 'J' || type == 'I')) {
      add("written", last, 1, 2);
    } else if (hasBase && result.equals("J")) {
      add("read", RESULT, 1, 2);
    }
  }

  // A layout's handle reads a pointer as MemorySegment.get does.
  private void addForVarHandle() {
    if (HAS_LINKER && is("toMethodHandle", "LL")) {
      add("pointerHandle", RESULT);
      return;
    }
    if (shape.length() < 2 || !typeOf(1).equals(SEGMENT)) {
      addForBufferField(1);
      return;
    }
    for (int index = 2; HAS_LINKER && index < arguments.size(); index++) {
      if (typeOf(index).equals(SEGMENT)) {
        add("storedPointer", index, 1);
      }
    }
    if (result.equals(SEGMENT) || result.equals(OBJECT)) {
      add("pointer", RESULT, 1);
    }
  }

  // Buffer has one field of type long, which is its address. Those of type int are all offsets from that.
  private void addForBufferField(int buffer) {
    if (shape.length() <= buffer || !typeOf(buffer).equals(OBJECT) && !typeOf(buffer).startsWith("Ljava/nio/")) {
      return;
    }
    String value = shape.substring(buffer + 1);
    if (name.startsWith("get") && value.isEmpty() && (result.equals("J") || result.equals(OBJECT))) {
      add("addressOf", RESULT, buffer);
    } else if (name.startsWith("set") && (value.equals("J") || value.equals("I"))) {
      add("poked", buffer + 1, buffer);
    }
  }

  private void addForDirectBuffer() {
    if (is("address", "L") && result.equals("J")) {
      add("addressOf", RESULT, 0);
    } else if (is("getBufferAddress", "LL")) {
      add("addressOf", RESULT, 1);
    } else if ((name.equals("<init>") || name.equals("newDirectByteBuffer")) && shape.contains("J")) {
      add("made", RESULT);
    }
  }

  private void addForField() {
    if (is("get", "LL") || is("getLong", "LL")) {
      add("fieldRead", RESULT, 0, 1);
    } else if (is("set", "LLL") || is("setLong", "LLJ") || is("setInt", "LLI")) {
      add("fieldWritten", 2, 0, 1);
    }
  }

  private void addForReflection() {
    if (is("invoke", "LLL")) {
      add("arguments", 2, 0, 1);
      add("returned", RESULT, 0, 1, 2);
    } else if (is("newInstance", "LL")) {
      add("constructed", RESULT, 0, 1);
    }
  }

  private void addForLookup() {
    if (is("bind", "LLLL")) {
      add("boundHandle", RESULT, 1, 2);
    } else if (result.equals("Ljava/lang/invoke/MethodHandle;")) {
      add("handle", RESULT);
    } else if (name.startsWith("defineHiddenClass")) {
      add("hiddenClass", 1); // The JVM does not show these to the agent.
    }
  }

  private void addForForeign(String owner) {
    int last = arguments.size() - 1;
    boolean hasPointer = arguments.contains("Ljava/lang/foreign/AddressLayout;");
    if (is("address", "L") && result.equals("J") && owner.contains("Segment")) {
      add("segmentAddress", RESULT, 0);
    } else if (name.equals("reinterpret")) {
      if (typeOf(last).equals("Ljava/util/function/Consumer;")) {
        add("cleanup", last, 0);
      }
      add("segment", RESULT, 0);
    } else if (name.startsWith("get") && hasPointer) {
      add(name.endsWith("AtIndex") ? "pointerAtIndex" : "pointer", RESULT, 0, last);
    } else if (is("downcallHandle", "LLLL")) {
      add("downcall", RESULT, 1, 2);
    } else if (HAS_LINKER && hasPointer && typeOf(last).equals(SEGMENT)) {
      add("storedPointer", name.startsWith("set") ? new int[] {last, 0} : new int[] {last});
      if (result.equals(SEGMENT)) {
        add("holder", RESULT, last);
      }
    } else if (HAS_LINKER && is("upcallStub", "LLLLL")) {
      add("upcallTarget", 1);
    }
  }
}
