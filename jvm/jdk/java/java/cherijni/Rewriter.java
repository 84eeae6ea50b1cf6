package java.cherijni;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/**
 * Redirects each call that {@link Site} has steps for to a new private method of the same class, which makes the
 * checks and the call. So the JDK sees the same caller. An instruction keeps its length and its effect on the stack,
 * and the new methods have no branches, so no offset or stack map changes. The JVM then parses and verifies the result.
 * A few methods of the JDK's get a {@link Site.Hook} too.
 * The layout is in chapter 4 of the Java Virtual Machine Specification.
 */
final class Rewriter {
  private static final String CHECKS = "java/cherijni/Checks";

  private static final int UTF8 = 1;
  private static final int INTEGER = 3;
  private static final int LONG = 5;
  private static final int DOUBLE = 6;
  private static final int CLASS = 7;
  private static final int METHOD = 10;
  private static final int INTERFACE_METHOD = 11;
  private static final int NAME_AND_TYPE = 12;
  private static final int METHOD_HANDLE = 15;
  private static final String CONSTANT_SIZES = "030559933555500435533"; // By tag. A string's bytes come on top.

  private static final int NOP = 0;
  private static final int BIPUSH = 16;
  private static final int LDC_W = 19;
  private static final int ILOAD = 21;
  private static final int ALOAD = 25;
  private static final int ISTORE = 54;
  private static final int IINC = 132;
  private static final int I2L = 133;
  private static final int TABLESWITCH = 170;
  private static final int LOOKUPSWITCH = 171;
  private static final int IRETURN = 172;
  private static final int RETURN = 177;
  private static final int INVOKEVIRTUAL = 182;
  private static final int INVOKESTATIC = 184;
  private static final int INVOKEINTERFACE = 185;
  private static final int CHECKCAST = 192;
  private static final int WIDE = 196;
  private static final String INSTRUCTION_SIZES = "" // By opcode, 50 to a line.
      + "11111111111111112323322222111111111111111111111111"
      + "11112222211111111111111111111111111111111111111111"
      + "11111111111111111111111111111111311111111111111111"
      + "11133333333333333332001111113333333553231133110433"
      + "55";

  private static final int INVOKE_VIRTUAL_HANDLE = 5;
  private static final int INVOKE_STATIC_HANDLE = 6;
  private static final int INVOKE_INTERFACE_HANDLE = 9;
  private static final int PRIVATE_STATIC_SYNTHETIC = 0x100a;
  private static final int ACC_STATIC = 8;
  private static final int ACC_INTERFACE = 0x200;
  private static final int JAVA_8 = 52;

  private static final class Output extends ByteArrayOutputStream {
    Output u1(int value) {
      write(value);
      return this;
    }

    Output u2(int value) {
      return u1(value >> 8).u1(value);
    }

    Output u4(int value) {
      return u2(value >> 16).u2(value);
    }

    Output copy(byte[] from, int start, int end) {
      write(from, start, end - start);
      return this;
    }

    Output add(Output other) {
      return copy(other.buf, 0, other.count);
    }
  }

  private final byte[] file;
  private final int half;
  private final int[] constants; // Where each starts.
  private final int constantsEnd;

  private final Map<Integer, Integer> redirections = new HashMap<>(); // Between constants. 0 if there is none.
  private final Output newConstants = new Output();
  private final Output newMethods = new Output();
  private int constantCount;
  private int newMethodCount;

  private Rewriter(byte[] original, int half) {
    this.file = original.clone();
    this.half = half;
    constantCount = u2(8);
    constants = new int[constantCount];
    int at = 10;
    for (int index = 1; index < constantCount; index++) {
      constants[index] = at;
      int tag = file[at];
      at += CONSTANT_SIZES.charAt(tag) - '0' + (tag == UTF8 ? u2(at + 1) : 0);
      index += tag == LONG || tag == DOUBLE ? 1 : 0;
    }
    constantsEnd = at;
  }

  /** Gives null if there is nothing to change. Throws a RuntimeException if the class cannot be changed. */
  static byte[] rewrite(byte[] original, int half) {
    return new Rewriter(original, half).rewrite(0);
  }

  /**
   * For one of the JDK's classes. Throws a RuntimeException unless it has this many of {@link Site#hookOf}'s methods.
   */
  static byte[] hook(byte[] original, int count) {
    return new Rewriter(original, Site.NO_HALF).rewrite(count);
  }

  /** Called by the agent, for one of the JDK's classes. */
  static byte[] fileOf(Class<?> type) throws IOException {
    try (InputStream in = type.getResourceAsStream(type.getSimpleName().concat(".class"))) {
      return in.readAllBytes();
    }
  }

  private byte[] rewrite(int expectedHooks) {
    for (int at : constants) {
      if (at != 0 && file[at] == CLASS && text(u2(at + 1)).equals(CHECKS)) {
        return null; // Another agent redefines the class with what it has read back.
      }
    }
    String owner = text(u2(constants[u2(constantsEnd + 2)] + 1));
    boolean mayRedirect = expectedHooks == 0 || !Site.isSegmentClass(owner); // Its callers have the checks.
    if (mayRedirect) {
      redirectHandles();
    }
    int fields = constantsEnd + 8 + 2 * u2(constantsEnd + 6);
    int methods = fields + 2;
    for (int count = u2(fields); count > 0; count--) {
      methods = endOfMember(methods);
    }
    Output oldMethods = new Output();
    int hooks = 0;
    int end = methods + 2;
    for (int count = u2(methods); count > 0; count--, end = endOfMember(end)) {
      int code = codeOf(end);
      if (code != 0 && mayRedirect) {
        redirectCode(code + 14, u4(code + 10));
      }
      Site.Hook hook = expectedHooks == 0 ? null : Site.hookOf(owner, text(u2(end + 2)), text(u2(end + 4)));
      if (hook == null) {
        oldMethods.copy(file, end, endOfMember(end));
      } else {
        addHooked(oldMethods, end, hook);
        hooks++;
      }
    }
    if (hooks != expectedHooks) {
      throw new IllegalArgumentException("its methods are not the known ones");
    }
    if (newMethodCount + hooks == 0) {
      return null;
    }
    if (constantCount > 0xffff || u2(methods) + newMethodCount > 0xffff || isInterface() && u2(6) < JAVA_8) {
      throw new IllegalArgumentException("no methods can be added to it");
    }
    Output out = new Output().copy(file, 0, 8).u2(constantCount).copy(file, 10, constantsEnd).add(newConstants);
    out.copy(file, constantsEnd, methods).u2(u2(methods) + newMethodCount).add(oldMethods).add(newMethods);
    return out.copy(file, end, file.length).toByteArray();
  }

  // The call goes before the method's last instruction, so no offset changes. A look-up may also return early, with
  // nothing.
  private void addHooked(Output out, int method, Site.Hook hook) {
    int code = codeOf(method);
    int start = code + 14;
    int last = start + u4(code + 10) - 1;
    String descriptor = text(u2(method + 4));
    String result = descriptor.substring(descriptor.indexOf(')') + 1);
    boolean isReference = result.length() > 1;
    int leave = IRETURN + opcodeOffset(result);
    int at = start;
    while (at < last && (hook.arguments() == 0 || (file[at] & 0xff) != leave)) {
      at += sizeOfInstruction(start, at);
    }
    if (at != last || (file[at] & 0xff) != leave) {
      throw new IllegalArgumentException("a method does not return only at its end");
    }
    Output call = new Output().u1(NOP); // The tables of variables need an instruction to end where the code did.
    for (int argument = 0; argument < hook.arguments(); argument++) {
      call.u1(ALOAD).u1(argument + ((u2(method) & ACC_STATIC) == 0 && isReference ? 1 : 0));
    }
    String erased = isReference ? Site.OBJECT : result;
    String type = "(" + erased + Site.OBJECT.repeat(hook.arguments()) + ")" + erased;
    call.u1(INVOKESTATIC).u2(addMethod(METHOD, addClass(CHECKS), hook.check(), type));
    if (isReference) {
      call.u1(CHECKCAST).u2(addClass(result.substring(1, result.length() - 1)));
    }
    out.copy(file, method, code + 2).u4(u4(code + 2) + call.size()).u2(u2(code + 6) + hook.arguments());
    out.u2(u2(code + 8)).u4(u4(code + 10) + call.size()).copy(file, start, last).add(call);
    out.copy(file, last, endOfMember(method));
  }

  private int endOfMember(int member) {
    int at = member + 8;
    for (int attributes = u2(member + 6); attributes > 0; attributes--) {
      at += 6 + u4(at + 2);
    }
    return at;
  }

  // Where a method's Code attribute starts, or 0.
  private int codeOf(int method) {
    for (int attributes = u2(method + 6), at = method + 8; attributes > 0; attributes--, at += 6 + u4(at + 2)) {
      if (text(u2(at)).equals("Code")) {
        return at;
      }
    }
    return 0;
  }

  // As for unsafe::getInt. No static method has steps.
  private void redirectHandles() {
    for (int at : constants) {
      if (at != 0 && file[at] == METHOD_HANDLE
          && (file[at + 1] == INVOKE_VIRTUAL_HANDLE || file[at + 1] == INVOKE_INTERFACE_HANDLE)) {
        redirect(at + 1, INVOKE_STATIC_HANDLE);
      }
    }
  }

  private int sizeOfInstruction(int start, int at) {
    int opcode = file[at] & 0xff;
    int table = start + (at - start + 4 & ~3);
    int size = switch (opcode) {
      case TABLESWITCH -> table - at + 12 + 4 * (u4(table + 8) - u4(table + 4) + 1);
      case LOOKUPSWITCH -> table - at + 8 + 8 * u4(table + 4);
      case WIDE -> (file[at + 1] & 0xff) == IINC ? 6 : 4;
      default -> INSTRUCTION_SIZES.charAt(opcode) - '0';
    };
    if (size <= 0) {
      throw new IllegalArgumentException("its code is malformed");
    }
    return size;
  }

  private void redirectCode(int start, int length) {
    for (int at = start, size; at < start + length; at += size) {
      int opcode = file[at] & 0xff;
      size = sizeOfInstruction(start, at);
      if ((opcode == INVOKEVIRTUAL || opcode == INVOKEINTERFACE) && redirect(at, INVOKESTATIC) && size == 5) {
        file[at + 3] = 0; // That makes two nops.
      }
    }
  }

  // At `at` is a byte for the kind of call, then the method's constant.
  private boolean redirect(int at, int kind) {
    int method = u2(at + 1);
    Integer replacement = redirections.get(method);
    if (replacement == null) {
      replacement = addMethodFor(method);
      redirections.put(method, replacement);
    }
    if (replacement != 0) {
      file[at] = (byte) kind;
      file[at + 1] = (byte) (replacement >> 8);
      file[at + 2] = replacement.byteValue();
    }
    return replacement != 0;
  }

  private int addMethodFor(int method) {
    String owner = text(u2(constants[u2(constants[method] + 1)] + 1));
    if (!Site.mayHaveSteps(owner)) {
      return 0;
    }
    int nameAndType = constants[u2(constants[method] + 3)];
    String called = text(u2(nameAndType + 1));
    String descriptor = "(L" + owner + ";" + text(u2(nameAndType + 3)).substring(1);
    Site site = new Site(owner, called, descriptor);
    if (site.steps.isEmpty() || half == Site.NO_HALF && !site.isForAnyClass()) {
      return 0;
    }
    String name = "checked$" + called + "$" + newMethodCount++;
    Output code = codeFor(site, method);
    int locals = slotOf(site, Site.RESULT) + 2;
    newMethods.u2(PRIVATE_STATIC_SYNTHETIC).u2(addText(name)).u2(addText(descriptor)).u2(1);
    newMethods.u2(addText("Code")).u4(12 + code.size()).u2(locals + 3).u2(locals).u4(code.size());
    newMethods.add(code).u2(0).u2(0); // No handlers, and no attributes.
    return addMethod(isInterface() ? INTERFACE_METHOD : METHOD, u2(constantsEnd + 2), name, descriptor);
  }

  private Output codeFor(Site site, int method) {
    Output code = new Output();
    addSteps(code, site, false);
    for (int argument = 0; argument < site.arguments.size(); argument++) {
      move(code, ILOAD, site, argument);
    }
    if (file[constants[method]] == INTERFACE_METHOD) {
      code.u1(INVOKEINTERFACE).u2(method).u1(slotOf(site, Site.RESULT)).u1(0);
    } else {
      code.u1(INVOKEVIRTUAL).u2(method);
    }
    if (site.result.equals("V")) {
      return code.u1(RETURN);
    }
    if (site.lastStep().target() == Site.RESULT) {
      move(code, ISTORE, site, Site.RESULT);
      addSteps(code, site, true);
      move(code, ILOAD, site, Site.RESULT);
    }
    return code.u1(IRETURN + opcodeOffset(site.result));
  }

  private void addSteps(Output code, Site site, boolean isAfterCall) {
    for (Site.Step step : site.steps) {
      if (step.target() == Site.RESULT != isAfterCall) {
        continue;
      }
      newConstants.u1(INTEGER).u4(half);
      code.u1(LDC_W).u2(constantCount++);
      for (int input : step.inputs()) {
        move(code, ILOAD, site, input);
      }
      if (step.size() != 0) {
        code.u1(BIPUSH).u1(step.size()).u1(I2L);
      }
      code.u1(INVOKESTATIC).u2(addMethod(METHOD, addClass(CHECKS), step.check(), site.descriptorOf(step)));
      String type = site.typeOf(step.target());
      if (type.length() > 1) {
        code.u1(CHECKCAST).u2(addClass(type.startsWith("L") ? type.substring(1, type.length() - 1) : type));
      }
      move(code, ISTORE, site, step.target());
    }
  }

  private static void move(Output code, int opcodeForInt, Site site, int input) {
    code.u1(opcodeForInt + opcodeOffset(site.typeOf(input))).u1(slotOf(site, input));
  }

  // Loads, stores and returns each come in the order int, long, float, double, reference.
  private static int opcodeOffset(String type) {
    return type.length() > 1 ? 4 : "JFD".indexOf(type) + 1;
  }

  // The result's variable follows the arguments.
  private static int slotOf(Site site, int input) {
    int slot = 0;
    for (String type : site.arguments.subList(0, input == Site.RESULT ? site.arguments.size() : input)) {
      slot += type.equals("J") || type.equals("D") ? 2 : 1;
    }
    return slot;
  }

  private int addText(String text) {
    newConstants.u1(UTF8).u2(text.length()).writeBytes(text.getBytes(StandardCharsets.ISO_8859_1));
    return constantCount++;
  }

  private int addClass(String name) {
    int text = addText(name);
    newConstants.u1(CLASS).u2(text);
    return constantCount++;
  }

  private int addMethod(int tag, int owner, String name, String descriptor) {
    int nameText = addText(name);
    int descriptorText = addText(descriptor);
    newConstants.u1(NAME_AND_TYPE).u2(nameText).u2(descriptorText).u1(tag).u2(owner).u2(constantCount++);
    return constantCount++;
  }

  private boolean isInterface() {
    return (u2(constantsEnd) & ACC_INTERFACE) != 0;
  }

  // One character for each byte, so that any name can be written back.
  private String text(int index) {
    return new String(file, constants[index] + 3, u2(constants[index] + 1), StandardCharsets.ISO_8859_1);
  }

  private int u2(int at) {
    return (file[at] & 0xff) << 8 | file[at + 1] & 0xff;
  }

  private int u4(int at) {
    return u2(at) << 16 | u2(at + 2);
  }
}
