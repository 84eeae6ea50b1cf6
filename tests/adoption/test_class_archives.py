"""Class-data sharing and the AOT cache work with the flag, and no archived class gets past a check."""

import os
import subprocess

from support import jdk_home, run
from test_confinement import AGENT, API, OURS, UNCONFINED, SharedFolderTest, compile_library

OPTIONS = "path=.,libs=half"
FLAG = f"-Xsandbox-jni:{OPTIONS}"

MAIN = """import java.util.function.LongUnaryOperator;
public class Main {
  @org.cherijni.Sandbox(SandboxClass = "where") static native boolean seesFile();
  public static void main(String[] arguments) throws Exception {
    if (Boolean.getBoolean("org.cherijni.unconfined")) System.load(new java.io.File("libwhere.so").getAbsolutePath());
    System.out.println(seesFile() ? "unconfined" : "confined");
    var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    sun.misc.Unsafe unsafe = (sun.misc.Unsafe) field.get(null);
    long address = unsafe.allocateMemory(8);
    for (LongUnaryOperator reader : Half.readers(unsafe)) {
      try {
        reader.applyAsLong(address);
        System.out.println("unchecked");
      } catch (RuntimeException e) {
        System.out.println(e.getClass().getPackage() + " of loader " + e.getClass().getClassLoader());
      }
    }
  }
}"""
HALF = """import java.util.function.LongUnaryOperator;
public class Half {
  static native void touch();
  public static LongUnaryOperator[] readers(sun.misc.Unsafe unsafe) {
    System.load(new java.io.File("libhalf.so").getAbsolutePath());
    touch();
    return new LongUnaryOperator[] {address -> unsafe.getLong(address), unsafe::getLong};
  }
}"""
WHERE = '#include <unistd.h>\nchar Java_Main_seesFile(void) { return access("Main.java", R_OK) == 0; }'

PLAIN = ["unconfined", "unchecked", "unchecked"]
CHECKED = ["confined", *["package org.cherijni of loader null"] * 2]


class ArchiveTest(SharedFolderTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        (cls.folder / "Main.java").write_text(MAIN)
        (cls.folder / "Half.java").write_text(HALF)
        cls.compile(17, "-cp", API, "Main.java", "Half.java")
        for name in ("Main", "Half"):
            run(jdk_home(17) / "bin/jar", "-c", "-f", f"{name}.jar", f"{name}.class", cwd=cls.folder)
        compile_library(cls.folder, "libwhere.so", WHERE)
        compile_library(cls.folder, "libhalf.so", "void Java_Half_touch(void) {}")

    def start(self, jdk: int, *options: str, **more: object) -> subprocess.CompletedProcess[str]:
        log = "-Xlog:class+load:file=loaded.log::filecount=0"
        return self.java(OURS, log, *options, "-cp", "Main.jar:Half.jar", "Main", jdk=jdk, **more)

    def check(self, jdk: int, *options: str, prints: list[str] = CHECKED, is_archived: bool, **more: object) -> None:
        outcome = self.start(jdk, *options, **more)
        # HotSpot's own remarks start with the time, or come at the exit.
        lines = [line for line in outcome.stdout.splitlines() if not line.startswith("[")]
        self.assertEqual(prints, lines[: len(prints)], outcome)
        if not any(option.startswith("-XX:AOTCacheOutput") for option in options):  # Its second JVM takes the log.
            self.assertEqual(is_archived, self.came_from_archive("Main"), outcome)

    def came_from_archive(self, name: str) -> bool:
        return f" {name} source: shared objects file" in (self.folder / "loaded.log").read_text()

    def check_archive_made_without_flag(self, jdk: int, option: str) -> None:
        self.check(jdk, UNCONFINED, option, prints=PLAIN, is_archived=True)
        self.assertTrue(self.came_from_archive("Half"))
        self.check(jdk, f"{AGENT}={OPTIONS}", option, is_archived=True)

    def test_the_jdks_own_archive_is_used(self) -> None:
        self.check(21, FLAG, "-Xshare:on", is_archived=False)

    def test_an_archive_that_was_made_without_the_flag(self) -> None:
        for jdk in (17, 21, 25):
            with self.subTest(jdk):
                archive = f"plain{jdk}.jsa"
                self.check(jdk, UNCONFINED, f"-XX:ArchiveClassesAtExit={archive}", prints=PLAIN, is_archived=False)
                self.check_archive_made_without_flag(jdk, f"-XX:SharedArchiveFile={archive}")

    def test_archiving_at_exit(self) -> None:
        (self.folder / "options").write_text("-XX:ArchiveClassesAtExit=exit.jsa")
        self.check(17, "@options", variables={"JAVA_TOOL_OPTIONS": FLAG}, is_archived=False)
        self.check(17, FLAG, "-XX:SharedArchiveFile=exit.jsa", is_archived=True)

    def test_a_list_of_classes_is_archived_where_every_jvm_has_the_flag(self) -> None:
        self.check(17, f"{AGENT}={OPTIONS}", "-XX:DumpLoadedClassList=classes", is_archived=False)
        dump = ["-Xshare:dump", "-XX:SharedClassListFile=classes", "-XX:SharedArchiveFile=list.jsa"]
        self.start(17, *dump, variables={"JAVA_TOOL_OPTIONS": FLAG})
        self.check(17, FLAG, "-Xcheck:jni", "-XX:SharedArchiveFile=list.jsa", is_archived=True)

    def test_an_archive_that_cannot_be_written_is_reported(self) -> None:
        outcome = self.java(OURS, FLAG, "-XX:ArchiveClassesAtExit=none.jsa", "-cp", ".:Half.jar", "Main")
        self.assertIn("cheri-jni: cannot write none.jsa. ", outcome.stderr)

    def test_an_automatic_archive_is_made_kept_and_renewed(self) -> None:
        options = [FLAG, "-XX:+AutoCreateSharedArchive", "-XX:SharedArchiveFile=automatic.jsa"]
        archive = self.folder / "automatic.jsa"
        self.check(21, *options, is_archived=False)
        first = archive.stat().st_ino
        self.check(21, *options, is_archived=True)
        self.assertEqual(first, archive.stat().st_ino)

        os.utime(self.folder / "Half.jar", (1, 1))
        self.check(21, *options, is_archived=False)
        self.check(21, *options, is_archived=True)

    def test_an_aot_cache_that_was_made_with_the_flag(self) -> None:
        self.check(25, FLAG, "-XX:AOTCacheOutput=ours.aot", is_archived=False)
        self.check(25, FLAG, "-XX:AOTMode=on", "-XX:AOTCache=ours.aot", is_archived=True)

    def test_an_aot_cache_that_was_made_without_the_flag(self) -> None:
        self.check(25, UNCONFINED, "-XX:-AOTClassLinking", "-XX:AOTCacheOutput=a.aot", prints=PLAIN, is_archived=False)
        self.check_archive_made_without_flag(25, "-XX:AOTCache=a.aot")

    def test_linked_classes_are_never_used_with_the_flag(self) -> None:
        self.check(25, UNCONFINED, "-XX:AOTCacheOutput=linked.aot", prints=PLAIN, is_archived=False)
        self.check(25, FLAG, "-XX:AOTCache=linked.aot", is_archived=False)

        forgotten = self.start(25, "-XX:AOTMode=on", "-XX:AOTCache=linked.aot", status=1)
        self.assertRegex(forgotten.stderr, "UnsatisfiedLinkError: Main.* has @Sandbox")
