package org.cherijni.scan;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** Finds a class's native methods. */
final class ClassFile {
  private static final int MAJOR_VERSION_OFFSET = 6;

  private ClassFile() {}

  static void read(Place place, byte[] bytes, Inventory inventory) throws ScanException {
    try {
      // ASM refuses versions later than its own, though the little that is read here does not change.
      ByteBuffer.wrap(bytes).putShort(MAJOR_VERSION_OFFSET, (short) Opcodes.V17);
      ClassNode parsed = new ClassNode();
      new ClassReader(bytes).accept(parsed, ClassReader.SKIP_CODE | ClassReader.SKIP_DEBUG);
      for (MethodNode method : parsed.methods) {
        if ((method.access & Opcodes.ACC_NATIVE) != 0) {
          inventory.methods.add(describe(place, parsed.name, method));
        }
      }
    } catch (RuntimeException | StackOverflowError | OutOfMemoryError e) {
      throw new ScanException(place, "it is a damaged class file");
    }
    String content = new String(bytes, StandardCharsets.ISO_8859_1);
    if (content.contains("java/lang/foreign/Linker") || content.contains("java/lang/foreign/SymbolLookup")) {
      inventory.foreignFunctionUsers.add(place.isPacked() ? place.archive() : place);
    }
  }

  private static NativeMethod describe(Place place, String owner, MethodNode method) {
    String sandboxClass = null;
    String scope = "Global";
    for (AnnotationNode annotation : Objects.requireNonNullElse(method.visibleAnnotations, List.<AnnotationNode>of())) {
      // The list alternates names and values. An enum's value is its type and then its constant.
      List<Object> values = annotation.desc.equals("Lorg/cherijni/Sandbox;") ? annotation.values : List.of();
      for (int i = 0; i < values.size(); i += 2) {
        if (values.get(i).equals("SandboxClass")) {
          sandboxClass = (String) values.get(i + 1);
        } else if (values.get(i).equals("scope")) {
          scope = ((String[]) values.get(i + 1))[1];
        }
      }
    }
    return new NativeMethod(place, Objects.requireNonNull(owner), Objects.requireNonNull(method.name),
        Objects.requireNonNull(method.desc), sandboxClass, sandboxClass == null ? null : scope);
  }
}
