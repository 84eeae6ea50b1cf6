package org.cherijni;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Writes the class file of an interface's stub. JDK 17 has no API for that, and a library on the boot class path would
 * take the place of the application's own copy. The JVM verifies the result. Each method is like this one:
 *
 * <pre>{@code
 * public Image scale(Image image, int width) {
 *   Gate.Call call = Gate.Call.begin(gate, Gate.Call.visitor(gate));
 *   image = (Image) call.pass(image);
 *   Image result;
 *   try {
 *     result = ((Codec) call.enter()).scale(image, width);
 *   } catch (Throwable thrown) {
 *     throw call.leaveThrowing(thrown);
 *   }
 *   return (Image) call.leaveWith(result);
 * }
 * }</pre>
 */
final class StubWriter {
  // From chapters 4 and 6 of the JVM's specification.
  private static final int UTF8 = 1;
  private static final int CLASS = 7;
  private static final int FIELD = 9;
  private static final int METHOD = 10;
  private static final int INTERFACE_METHOD = 11;
  private static final int NAME_AND_TYPE = 12;
  private static final int ILOAD = 0x15;
  private static final int ALOAD = 0x19;
  private static final int ASTORE = 0x3a;
  private static final int DUP = 0x59;
  private static final int SWAP = 0x5f;
  private static final int IRETURN = 0xac;
  private static final int GETFIELD = 0xb4;
  private static final int PUTFIELD = 0xb5;
  private static final int INVOKEVIRTUAL = 0xb6;
  private static final int INVOKESPECIAL = 0xb7;
  private static final int INVOKESTATIC = 0xb8;
  private static final int INVOKEINTERFACE = 0xb9;
  private static final int ATHROW = 0xbf;
  private static final int CHECKCAST = 0xc0;
  private static final int FULL_FRAME = 255;
  private static final int OBJECT_VARIABLE = 7;
  private static final int JAVA_17 = 61;
  private static final List<Class<?>> OPCODE_ORDER =
      List.of(int.class, long.class, float.class, double.class, Object.class, void.class);

  private static final String GATE = Gate.class.descriptorString();
  private static final String VISITOR = DomainAccount.Visitor.class.descriptorString();
  private static final String GIVES_OBJECT = "()Ljava/lang/Object;";
  private static final String MAPS_OBJECT = "(Ljava/lang/Object;)Ljava/lang/Object;";
  private static final String GIVES_STRING = "()Ljava/lang/String;";

  private final Bytes constants = new Bytes();
  private final Bytes methods = new Bytes();
  private int constantCount;
  private int methodCount;
  private final Class<?> type;
  private final int self;
  private final int gate;

  private StubWriter(Class<?> type) throws IOException {
    this.type = type;
    self = constant(CLASS, text("org/cherijni/CapabilityOf" + type.getSimpleName()));
    gate = constant(FIELD, self, constant(NAME_AND_TYPE, text("gate"), text(GATE)));
  }

  static byte[] write(Class<?> type) throws IOException {
    return new StubWriter(type).write();
  }

  private byte[] write() throws IOException {
    addConstructorAndToString();
    Set<String> done = new HashSet<>(Set.of("equals(Ljava/lang/Object;)Z", "hashCode()I", "toString" + GIVES_STRING));
    for (Method method : type.getMethods()) {
      MethodType signature = MethodType.methodType(method.getReturnType(), method.getParameterTypes());
      if (!Modifier.isStatic(method.getModifiers()) && done.add(method.getName() + signature.descriptorString())) {
        addCall(method.getName(), signature);
      }
    }
    Bytes body = new Bytes().shorts(Modifier.PUBLIC | Modifier.FINAL, self, named(Object.class), 1, named(type));
    body.shorts(1, Modifier.PRIVATE | Modifier.FINAL, text("gate"), text(GATE), 0, methodCount).add(methods).shorts(0);
    return new Bytes().shorts(0xcafe, 0xbabe, 0, JAVA_17, constantCount + 1).add(constants).add(body).toByteArray();
  }

  private void addConstructorAndToString() throws IOException {
    Bytes code = new Bytes().bytes(ALOAD, 0, INVOKESPECIAL).shorts(method(Object.class, "<init>", "()V"));
    code.bytes(ALOAD, 0, ALOAD, 1, PUTFIELD).shorts(gate).bytes(IRETURN + kind(void.class));
    addMethod("<init>", '(' + GATE + ")V", 2, code, new Bytes().shorts(0, 0));
    code = new Bytes().bytes(ALOAD, 0, GETFIELD).shorts(gate);
    code.bytes(INVOKEVIRTUAL)
        .shorts(method(Object.class, "toString", GIVES_STRING))
        .bytes(IRETURN + kind(String.class));
    addMethod("toString", GIVES_STRING, 1, code, new Bytes().shorts(0, 0));
  }

  private void addCall(String name, MethodType signature) throws IOException {
    int call = 1 + signature.parameterList().stream().mapToInt(StubWriter::width).sum(); // The first free variable.
    Bytes code = new Bytes().bytes(ALOAD, 0, GETFIELD).shorts(gate);
    code.bytes(DUP, INVOKESTATIC).shorts(method(Gate.Call.class, "visitor", '(' + GATE + ')' + VISITOR));
    String begin = '(' + GATE + VISITOR + ')' + Gate.Call.class.descriptorString();
    code.bytes(INVOKESTATIC).shorts(method(Gate.Call.class, "begin", begin)).bytes(ASTORE, call);
    Bytes arguments = new Bytes();
    int variable = 1;
    for (Class<?> parameter : signature.parameterList()) {
      if (!parameter.isPrimitive()) {
        code.bytes(ALOAD, call, ALOAD, variable).add(step("pass", MAPS_OBJECT));
        code.bytes(CHECKCAST).shorts(named(parameter)).bytes(ASTORE, variable);
      }
      arguments.bytes(ILOAD + kind(parameter), variable);
      variable += width(parameter);
    }

    int start = code.size();
    code.bytes(ALOAD, call).add(step("enter", GIVES_OBJECT)).add(arguments);
    code.bytes(INVOKEINTERFACE).shorts(method(type, name, signature.descriptorString())).bytes(call, 0);
    int end = code.size();
    Class<?> result = signature.returnType();
    if (result.isPrimitive()) {
      code.bytes(ALOAD, call).add(step("leave", "()V"));
    } else {
      code.bytes(ALOAD, call, SWAP).add(step("leaveWith", MAPS_OBJECT)).bytes(CHECKCAST).shorts(named(result));
    }
    int handler = code.bytes(IRETURN + kind(result)).size();
    code.bytes(ALOAD, call, SWAP).add(step("leaveThrowing", "(Ljava/lang/Throwable;)Ljava/lang/Throwable;"));

    // The handler needs no variable but the call, and zero marks one as unused.
    Bytes frames = new Bytes().shorts(1).bytes(FULL_FRAME).shorts(handler, call + 1).bytes(new int[call]);
    frames.bytes(OBJECT_VARIABLE)
        .shorts(named(Gate.Call.class), 1)
        .bytes(OBJECT_VARIABLE)
        .shorts(named(Throwable.class));
    Bytes tables = new Bytes().shorts(1, start, end, handler, 0, 1, text("StackMapTable")).addWithLength(frames);
    addMethod(name, signature.descriptorString(), call + 1, code.bytes(ATHROW), tables);
  }

  // `tables` has the exception handlers and the code's attributes.
  private void addMethod(String name, String descriptor, int variables, Bytes code, Bytes tables) throws IOException {
    Bytes attribute = new Bytes().shorts(variables + 1, variables).addWithLength(code).add(tables);
    methods.shorts(Modifier.PUBLIC, text(name), text(descriptor), 1, text("Code")).addWithLength(attribute);
    methodCount++;
  }

  private Bytes step(String name, String descriptor) throws IOException {
    return new Bytes().bytes(INVOKEVIRTUAL).shorts(method(Gate.Call.class, name, descriptor));
  }

  private int method(Class<?> owner, String name, String descriptor) throws IOException {
    int nameAndType = constant(NAME_AND_TYPE, text(name), text(descriptor));
    return constant(owner.isInterface() ? INTERFACE_METHOD : METHOD, named(owner), nameAndType);
  }

  private int named(Class<?> named) throws IOException {
    return constant(CLASS, text(named.getName().replace('.', '/')));
  }

  private int text(String text) throws IOException {
    new DataOutputStream(constants.bytes(UTF8)).writeUTF(text);
    return ++constantCount;
  }

  private int constant(int tag, int... parts) {
    constants.bytes(tag).shorts(parts);
    return ++constantCount;
  }

  // What to add to an opcode for ints.
  private static int kind(Class<?> type) {
    return Math.max(0, OPCODE_ORDER.indexOf(type.isPrimitive() ? type : Object.class));
  }

  private static int width(Class<?> type) {
    return type == long.class || type == double.class ? 2 : 1;
  }

  private static final class Bytes extends ByteArrayOutputStream {
    Bytes bytes(int... values) {
      for (int value : values) {
        write(value);
      }
      return this;
    }

    Bytes shorts(int... values) {
      for (int value : values) {
        bytes(value >> 8, value);
      }
      return this;
    }

    Bytes add(Bytes other) {
      writeBytes(other.toByteArray());
      return this;
    }

    Bytes addWithLength(Bytes other) {
      return shorts(other.size() >> 16, other.size()).add(other);
    }
  }
}
