package org.cherijni.scan;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Finds a class's native methods, and what it says about their library. */
final class ClassFile {
  private static final int MAJOR_VERSION_OFFSET = 6;

  private ClassFile() {}

  static void read(Place place, byte[] bytes, Inventory inventory) throws ScanException {
    String content = new String(bytes, StandardCharsets.ISO_8859_1);
    boolean isForeign =
        content.contains("java/lang/foreign/Linker") || content.contains("java/lang/foreign/SymbolLookup");
    if (isForeign) {
      inventory.foreignFunctionUsers.add(place.container());
    }
    try {
      // ASM refuses versions later than its own, though the little that is read here does not change.
      ByteBuffer.wrap(bytes).putShort(MAJOR_VERSION_OFFSET, (short) Opcodes.V17);
      ClassNode parsed = new ClassNode();
      new ClassReader(bytes).accept(parsed, ClassReader.SKIP_CODE | ClassReader.SKIP_DEBUG);
      List<MethodNode> natives =
          parsed.methods.stream().filter(each -> (each.access & Opcodes.ACC_NATIVE) != 0).toList();
      natives.forEach(method -> inventory.methods.add(describe(place, parsed.name, method)));
      if (isForeign || content.contains("loadLibrary") || (!natives.isEmpty() && content.contains("register"))) {
        ClassNode withCode = new ClassNode();
        new ClassReader(bytes).accept(withCode, ClassReader.SKIP_DEBUG | ClassReader.SKIP_FRAMES);
        withCode.methods.forEach(method -> readCalls(place, parsed.name, method, isForeign, inventory));
      }
    } catch (RuntimeException | StackOverflowError | OutOfMemoryError e) {
      throw new ScanException(place, "it is a damaged class file");
    }
  }

  /** A call's name is taken to be the last constant before it, if only the arguments' own calls lie between. */
  private static void readCalls(Place place, String owner, MethodNode method, boolean isForeign, Inventory inventory) {
    String constant = null;
    for (AbstractInsnNode instruction : method.instructions) {
      if (instruction instanceof LdcInsnNode load && load.cst instanceof String text) {
        constant = text;
      } else if (instruction instanceof MethodInsnNode call) {
        boolean isOfJdk = call.owner.startsWith("java/");
        if (isOfJdk && constant != null && Set.of("loadLibrary", "mapLibraryName").contains(call.name)) {
          inventory.loads.add(new Inventory.Load(place, owner, "lib" + constant + ".so", isForeign));
        } else if (isOfJdk && constant != null && call.name.equals("libraryLookup")) {
          inventory.loads.add(new Inventory.Load(place, owner, constant.replaceFirst(".*/", ""), true));
        } else if (!isOfJdk && call.name.equals("register") && method.name.equals("<clinit>")) {
          inventory.registrars.put(owner, call.owner);
        }
        constant = call.owner.matches("java/lang/foreign/Arena|java/nio/file/Paths?") ? constant : null;
      }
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
