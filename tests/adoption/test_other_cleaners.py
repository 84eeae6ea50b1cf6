"""Direct buffers on a JDK whose cleaner is not that of 17 to 25. A stand-in takes the place of JDK 17's."""

from test_confinement import OURS, SharedFolderTest, compile_library

CLEANER = """package jdk.internal.ref;
public class Cleaner extends java.lang.ref.PhantomReference<Object> {
  private Runnable action;
  private Cleaner(Object buffer) { super(buffer, null); }
  public static Cleaner create(Object buffer, Runnable action) {
    Cleaner cleaner = new Cleaner(buffer);
    cleaner.action = action;
    return cleaner;
  }
  public void clean() {
    if (Boolean.getBoolean("forgets")) clear();
    action.run();
  }
}"""
MAIN = """import java.nio.ByteBuffer;
public class Main {
  static native int first(ByteBuffer buffer);
  static void show(ByteBuffer buffer) {
    try {
      System.out.println(first(buffer));
    } catch (RuntimeException e) {
      System.out.println(e.getMessage());
    }
  }
  public static void main(String[] arguments) throws Exception {
    System.load(new java.io.File("libfirst.so").getAbsolutePath());
    var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    ByteBuffer old = ByteBuffer.allocateDirect(64);
    ((sun.misc.Unsafe) field.get(null)).invokeCleaner(old);
    ByteBuffer successor = ByteBuffer.allocateDirect(64).put(0, (byte) 7);
    show(old);
    show(successor);
  }
}"""
FIRST = """#include <jni.h>
jint Java_Main_first(JNIEnv* env, jclass type, jobject buffer) {
  return *(char*)(*env)->GetDirectBufferAddress(env, buffer);
}"""


class CleanerTest(SharedFolderTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        (cls.folder / "base").mkdir()
        (cls.folder / "base/Cleaner.java").write_text(CLEANER)
        (cls.folder / "Main.java").write_text(MAIN)
        cls.compile(17, "--patch-module=java.base=base", "-d", "base", "base/Cleaner.java")
        cls.compile(17, "Main.java")
        compile_library(cls.folder, "libfirst.so", FIRST)

    def show(self, *options: str) -> list[str]:
        flags = ["--patch-module=java.base=base", "-Xsandbox-jni:libs=first"]
        return self.java(OURS, *flags, *options, "Main").stdout.splitlines()

    def test_one_that_forgets_its_buffer_as_that_of_jdk_26_does(self) -> None:
        old, successor = self.show("-Dforgets=true")
        self.assertIn("Java has freed or unmapped this direct buffer's memory", old)
        self.assertEqual("7", successor)

    def test_one_that_leaves_no_sign_stops_all_lending(self) -> None:
        old, successor = self.show()
        self.assertIn("direct buffers cannot be lent safely on this JDK", old)
        self.assertIn("direct buffers cannot be lent safely on this JDK", successor)
