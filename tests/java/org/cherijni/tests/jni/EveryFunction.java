package org.cherijni.tests.jni;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import org.cherijni.Sandbox;

/** Prints what every JNI function gives, as plain JNI if it is told which library to load. */
final class EveryFunction {
  private EveryFunction() {}

  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 0) {
      System.load(arguments[0]);
    }
    IntBuffer direct = ByteBuffer.allocateDirect(12).order(ByteOrder.nativeOrder()).asIntBuffer().put(1, 99);
    try (InputStream classFile = Fixture.class.getResourceAsStream("Fixture.class")) {
      String transcript = transcribe(new Fixture.Derived(), direct, new ClassLoader(null) {}, classFile.readAllBytes());
      transcript.chars().forEach(c -> System.out.print(c == '\n' || (c >= ' ' && c <= '~') ? (char) c : "\\" + c));
    }
    System.out.println("\nFatalError");
    try {
      end();
    } catch (RuntimeException e) {
      System.err.println(e);
    }
  }

  @Sandbox(SandboxClass = "every_function")
  private static native String transcribe(Fixture object, IntBuffer direct, ClassLoader loader, byte[] classFile);

  @Sandbox(SandboxClass = "every_function") private static native int rebound();

  @Sandbox(SandboxClass = "every_function") private static native void end();

  @Sandbox(SandboxClass = "every_function") static native long methodId();
}
