package java.cherijni;

import static java.lang.invoke.MethodType.methodType;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The only way from the foreign-function API into a sandbox: ordinary native methods, which the functions in
 * sandbox-classes/jni/foreign.h serve. So a downcall has the checks, limits and restart of any JNI call, and what comes
 * back is as untrusted.
 */
final class GuestRuntime {
  /** Whether a restart repeats a method's calls. The agent knows them by number. */
  enum Repeated { UNDER_INITIALIZER, ALWAYS, NEVER }

  /** The sandbox is given the class of each method, so those must not be the boot loader's. */
  private static final class Loader extends ClassLoader {
    Loader() {
      super(null);
    }

    Class<?> define(byte[] file) {
      return defineClass(null, file, 0, file.length);
    }
  }

  private static final AtomicInteger CLASSES = new AtomicInteger();

  private final ForeignSandbox sandbox;
  private final Loader loader = new Loader();
  private final Map<String, MethodHandle> methods = new ConcurrentHashMap<>();
  private final Map<String, Long> counterparts = new ConcurrentHashMap<>();
  private volatile MethodHandle lend;
  private volatile MethodHandle show;

  GuestRuntime(ForeignSandbox sandbox) {
    this.sandbox = sandbox;
  }

  /** Gives 0 if there is no such symbol. {@code name} is as for Instance::find_data. */
  long find(byte[] name) throws Throwable {
    MethodType type = methodType(long.class, byte[].class, int.class);
    return (long) method("find", "find", type, Repeated.ALWAYS).invokeExact(name, name.length);
  }

  /** The sandbox's own copy of the C library's function that is at this address in the JVM, or 0. */
  long counterpartOf(long address) throws Throwable {
    String name = Agent.symbolAt(address);
    if (name == null || name.isEmpty()) {
      return 0;
    }
    if (!counterparts.containsKey(name)) {
      counterparts.putIfAbsent(name, find((sandbox.isCapability ? name : "/" + name).getBytes(StandardCharsets.UTF_8)));
    }
    return counterparts.get(name);
  }

  /** The pointer to the first upcall stub. It is the same in every instance. */
  long firstStub() throws Throwable {
    return (long) method("stubs", "stubs", methodType(long.class), Repeated.ALWAYS).invokeExact();
  }

  /** These two are for a capability sandbox, and are as GetDirectBufferAddress and NewDirectByteBuffer. */
  long lend(ByteBuffer buffer) throws Throwable {
    if (lend == null) {
      lend = method("lend", "lend", methodType(long.class, ByteBuffer.class), Repeated.NEVER);
    }
    return (long) lend.invokeExact(buffer);
  }

  /** The buffer ends where the object does, if that is sooner. Null if there is no object. */
  ByteBuffer show(long pointer, long size) throws Throwable {
    if (show == null) {
      show = method("show", "show", methodType(ByteBuffer.class, long.class, long.class), Repeated.NEVER);
    }
    ByteBuffer buffer = (ByteBuffer) show.invokeExact(pointer, size);
    // Only a buffer over a sandbox's own memory keeps that mapped for as long as it lives.
    return buffer != null && buffer.capacity() <= size && (buffer.capacity() == 0 || Keepers.isExport(buffer)) ? buffer
                                                                                                               : null;
  }

  /**
   * A native method that cheri_jni_foreign_{@code entry} serves. The agent learns about each method by itself, so each
   * C function has its own.
   */
  MethodHandle method(String entry, String name, MethodType type, Repeated repeated) throws Throwable {
    String descriptor = type.toMethodDescriptorString();
    String key = entry + ' ' + name + descriptor;
    if (!methods.containsKey(key)) {
      String legal = name.replaceAll("[^\\w$]", "_");
      Class<?> declaring = loader.define(classFile("cherijni/Foreign" + CLASSES.incrementAndGet(), legal, descriptor));
      Checks.UNSAFE.ensureClassInitialized(declaring); // Only then does the JVM list its methods.
      Agent.bind(sandbox.half, declaring, "cheri_jni_foreign_" + entry, repeated.ordinal());
      methods.putIfAbsent(key, MethodHandles.publicLookup().findStatic(declaring, legal, type));
    }
    return methods.get(key);
  }

  // A public class with one member: a public static native method.
  private static byte[] classFile(String className, String name, String descriptor) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeLong(0xcafebabe_0000_003dL);
    out.writeShort(7);
    for (String text : new String[] {className, "java/lang/Object", name, descriptor}) {
      out.writeByte(1);
      out.writeUTF(text);
    }
    out.write(new byte[] {7, 0, 1, 7, 0, 2}); // Constants 5 and 6 are the two classes.
    for (int value : new int[] {0x31, 5, 6, 0, 0, 1, 0x109, 3, 4, 0, 0}) {
      out.writeShort(value);
    }
    return bytes.toByteArray();
  }
}
