"""Code that the user asked to confine never runs unconfined, however the JVM starts and however the code loads."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from support import BUILD, JDKS, ScratchTest, archive, environment, jdk_home, run

API = BUILD / "share/java/cheri-jni.jar"
AGENT = f"-agentpath:{BUILD}/lib/cheri-jni/libcheri-jni.so"
OURS = BUILD / "bin/java"
QUICK = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
UNCONFINED = "-Dorg.cherijni.unconfined=true"

ANNOTATED = """import org.cherijni.*;
public class Annotated {
  @Deprecated @Sandbox(SandboxClass = "where") static native int named();
  @org.cherijni.Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "where") static native Object registered();
  @Deprecated static native int plain();
  enum Nested { ONE; @Sandbox(SandboxClass = "where") native void method(); }
  static class Copy {
    public static void main(String[] steps) throws Exception {
      for (String step : steps) {
        if (step.equals("class")) Class.forName("Annotated");
        else System.load(new java.io.File("libwhere.so").getAbsolutePath());
      }
      String maps = java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps"));
      System.out.println("in the JVM: " + maps.contains("libwhere.so") + ", plain " + plain());
    }
  }
  public static void main(String[] arguments) throws Exception {
    if (arguments.length == 0) System.load(new java.io.File("libwhere.so").getAbsolutePath());
    try {
      System.out.println(named() == ProcessHandle.current().pid() ? "unconfined" : "confined");
    } catch (UnsatisfiedLinkError e) {
      System.out.println(e.getMessage());
      try { registered(); } catch (UnsatisfiedLinkError other) { System.out.println(other.getMessage()); }
      if (arguments.length == 0) System.out.println("plain " + plain());
    }
  }
}"""
FUSSY = """/** Text. */
public final class Fussy {
  /** Text. */ static String java = "";
  /** Text. */ private Fussy() {}
  /** Text. */ @org.cherijni.Sandbox(SandboxClass = "where") native void method();
}"""
WHERE = """#include <jni.h>
#include <stdio.h>
#include <unistd.h>
static int loaded_in;
jint Java_Annotated_named(void) {
  int process = 0;  // getpid gives the JVM's ID in a sandbox too.
  FILE* status = fopen("/proc/self/stat", "r");
  return loaded_in && fscanf(status, "%d", &process) == 1 ? process : 0;
}
jint Java_Annotated_plain(void) { return 7; }
jint JNI_OnLoad(JavaVM* vm, void* unused) {
  JNIEnv* env;
  (*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_8);
  JNINativeMethod method = {"registered", "()Ljava/lang/Object;", Java_Annotated_named};
  (*env)->RegisterNatives(env, (*env)->FindClass(env, "Annotated"), &method, 1);
  loaded_in = access("libwhere.so", R_OK) == 0;
  return JNI_VERSION_1_8;
}"""

LOADER = """import java.nio.file.*;
public class Loader {
  static native String open(String name);
  public static void main(String[] steps) throws Exception {
    for (String step : steps) {
      String[] words = step.split(" ");
      if (words[0].equals("dlopen")) {
        System.out.println(step + ": " + open(words[1]));
        continue;
      }
      Path file = Path.of(words[1]).toAbsolutePath();
      if (words[0].equals("unpack")) {
        file = Files.write(Files.createTempFile(Path.of("unpacked"), "x", ".tmp"), Files.readAllBytes(file));
      }
      try {
        System.load(file.toAbsolutePath().toString());
        boolean mapped = Files.readString(Path.of("/proc/self/maps")).contains(file.getFileName().toString());
        System.out.println(step + ": " + (mapped ? "unconfined" : "confined"));
      } catch (UnsatisfiedLinkError e) {
        System.out.println(step + ": " + e.getMessage());
      }
    }
  }
}"""
OPENER = """#include <dlfcn.h>
#include <jni.h>
jstring Java_Loader_open(JNIEnv* env, jclass type, jstring name) {
  void* library = dlopen((*env)->GetStringUTFChars(env, name, 0), RTLD_NOW);
  return (*env)->NewStringUTF(env, library ? "unconfined" : dlerror());
}"""

CONSTRUCTOR = """#include <dlfcn.h>
__attribute__((constructor)) static void open_at_load(void) { dlopen("libmine.so", RTLD_NOW); }"""
VENDOR = """package com.sun.vendor;
public class Loader {
  public static void main(String[] files) throws Exception {
    System.load(new java.io.File(files[0]).getAbsolutePath());
    System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps")));
  }
}"""


def compile_library(folder: Path, name: str, source: str, *options: str) -> bytes:
    (folder / "library.c").write_text(source)
    include = jdk_home(17) / "include"
    headers = [f"-I{include}", f"-I{include}/linux"]
    run("clang-19", "-shared", "-fPIC", "-Wl,--no-as-needed", *headers, "library.c", *options, "-o", name, cwd=folder)
    return (folder / name).read_bytes()


class SharedFolderTest(unittest.TestCase):
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="cheri-jni-test-")))

    @classmethod
    def compile(cls, jdk: int, *arguments: object) -> None:
        run(jdk_home(jdk) / "bin/javac", *(f"-J{flag}" for flag in QUICK), *arguments, cwd=cls.folder)

    def java(self, program: Path, *arguments: object, jdk: int = 17, **more: Any) -> subprocess.CompletedProcess[str]:
        variables = environment(jdk) | more.pop("variables", {})
        return run(program, *QUICK, *arguments, cwd=self.folder, env=variables, **more)


class AnnotationTest(SharedFolderTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        (cls.folder / "Annotated.java").write_text(ANNOTATED)
        compile_library(cls.folder, "libwhere.so", WHERE)
        cls.compile(17, "-cp", API, "-Xplugin:cheri-jni off", "-d", "bare", "Annotated.java")
        for jdk, jar in zip(JDKS, [API, API.with_name("cheri-jni-annotations.jar")], strict=True):
            cls.compile(jdk, "-cp", jar, "-proc:none", "-d", f"guarded{jdk}", "Annotated.java")

    def test_our_java_refuses_each_annotated_method_and_no_other(self) -> None:
        for jdk in JDKS:
            for classes in ("bare", f"guarded{jdk}"):
                outcome = self.java(OURS, "-Xcheck:jni", "-cp", classes, "Annotated", jdk=jdk)
                self.assertRegex(
                    outcome.stdout,
                    r"(?m)^Annotated.named has @Sandbox.*-Xsandbox-jni.*\nAnnotated.registered has .*\nplain 7$",
                )
                self.assertEqual(1, outcome.stderr.count("cheri-jni: Annotated.named has @Sandbox"))

    def test_the_cause_is_given_with_no_library_loaded(self) -> None:
        self.assertIn("Annotated.named has @Sandbox", self.java(OURS, "-cp", "guarded17", "Annotated", "alone").stdout)

    def test_any_java_refuses_a_class_that_the_plug_in_saw(self) -> None:
        for jdk in JDKS:
            outcome = self.java(jdk_home(jdk) / "bin/java", "-cp", f"guarded{jdk}", "Annotated", jdk=jdk, status=1)
            self.assertRegex(outcome.stderr, r"UnsatisfiedLinkError: Annotated has @Sandbox.*\n.*Annotated.java:2\)")
            self.assertEqual("", outcome.stdout)

    def test_the_plug_in_adds_no_warning(self) -> None:
        (self.folder / "Fussy.java").write_text(FUSSY)
        for jdk in JDKS:
            checks = ["-Xlint:all,-options", "-Xdoclint:all", "-Werror", "--release", "8"]
            self.compile(jdk, "-cp", API, *checks, "-d", "fussy", "Fussy.java")
            self.assertIn(b"$cheriJniBound", (self.folder / "fussy/Fussy.class").read_bytes())

    def test_the_property_runs_plain_jni_unless_the_flag_is_given_too(self) -> None:
        for program in (OURS, jdk_home(17) / "bin/java"):
            self.assertEqual("unconfined\n", self.java(program, UNCONFINED, "-cp", "guarded17", "Annotated").stdout)
        both = self.java(OURS, UNCONFINED, "-Xsandbox-jni:path=.", "-cp", "guarded17", "Annotated")
        self.assertEqual("confined\n", both.stdout)

    def test_a_load_that_is_left_beside_the_annotation_is_confined_or_logged(self) -> None:
        def outcome(options: str, *steps: str) -> subprocess.CompletedProcess[str]:
            return self.java(OURS, f"-Xsandbox-jni:path=.{options}", "-cp", "bare", "Annotated$Copy", *steps)

        self.assertEqual("in the JVM: false, plain 7\n", outcome(",libs=where", "class", "load").stdout)
        for steps in (("class", "load"), ("load", "class")):
            left = outcome("", *steps)
            self.assertEqual("in the JVM: true, plain 7\n", left.stdout)
            self.assertEqual(1, left.stderr.count("has also put libwhere.so in the JVM"))

    def test_the_guard_gives_way_to_the_agent(self) -> None:
        self.assertEqual("confined\n", self.java(OURS, f"{AGENT}=path=.", "-cp", "guarded17", "Annotated").stdout)
        variables = {"JAVA_TOOL_OPTIONS": f"{AGENT}=path=."}
        self.assertEqual("confined\n", self.java(OURS, "-cp", "bare", "Annotated", variables=variables).stdout)

    def test_a_jvm_with_the_agent_can_compile(self) -> None:
        self.assertEqual("confined\n", self.java(OURS, "-Xsandbox-jni:path=.", "-cp", API, "Annotated.java").stdout)

    def test_classes_can_still_be_archived(self) -> None:
        outcome = self.java(OURS, "-XX:ArchiveClassesAtExit=app.jsa", "-version")
        self.assertIn("the JVM takes no agent with -XX:ArchiveClassesAtExit", outcome.stderr)
        self.assertTrue((self.folder / "app.jsa").exists())


class LibraryTest(SharedFolderTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        (cls.folder / "Loader.java").write_text(LOADER)
        (cls.folder / "vendor").mkdir()
        (cls.folder / "vendor/Loader.java").write_text(VENDOR)
        cls.compile(17, "-d", "classes", "Loader.java", "vendor/Loader.java")
        (cls.folder / "unpacked").mkdir()
        made = {name: compile_library(cls.folder, name, f"int {name};") for name in ("jar", "nest", "dirs", "none")}
        compile_library(cls.folder, "named", "", "-Wl,-soname,../build/libmine-named.so.1")
        (cls.folder / "classes/libmine-folder.so").write_bytes(made["dirs"])
        decoy = made["none"][:-1] + b"\1"
        (cls.folder / "a b+c.jar").write_bytes(archive({"x/libmine-jar.so": made["jar"], "libmine-no.so": decoy}))
        inner = archive({"inner.jar": archive({"a.txt": b"a", "x/libmine-nested.so": made["nest"]})})
        (cls.folder / "outer.jar").write_bytes(archive({"lib/middle.jar": inner}))
        manifest = b"Manifest-Version: 1.0\nClass-Path: a%20b+c.jar outer.jar classes/\nMain-Class: Loader\n"
        (cls.folder / "app.jar").write_bytes(archive({"META-INF/MANIFEST.MF": manifest}))

        beside = ["-L.", "-Wl,-rpath,$ORIGIN"]
        compile_library(
            cls.folder, "libmine.so", "#include <stdlib.h>\n__attribute__((constructor)) void f() {exit(9);}"
        )
        compile_library(cls.folder, "libmiddle.so", "", *beside, "-lmine")
        compile_library(cls.folder, "libtop.so", "", *beside, "-lmiddle")
        compile_library(cls.folder, "libother.so", "")
        compile_library(cls.folder, "libopener.so", OPENER, *beside)
        compile_library(cls.folder, "libeager.so", CONSTRUCTOR, *beside)
        old_symbol = '__asm__(".symver dlopen, dlopen@GLIBC_2.2.5");'
        compile_library(cls.folder, "libeager-old.so", old_symbol + "\n" + CONSTRUCTOR, *beside)

    def load(self, options: str, expected: dict[str, str], jdk: int = 17, **more: Any) -> str:
        outcome = self.java(OURS, f"-Xsandbox-jni:{options}", "-jar", "app.jar", *expected, jdk=jdk, **more)
        results = dict(line.split(": ", 1) for line in outcome.stdout.splitlines())
        for step, result in expected.items():
            self.assertRegex(results[step], f"^{result}", step)
        return outcome.stderr

    def test_a_pattern_matches_the_soname_and_the_name_before_unpacking(self) -> None:
        expected = {f"unpack {name}": "confined" for name in ("named", "jar", "nest", "dirs")}
        (self.folder / "tables.toml").write_text("version = 1\n[sandbox.unused]\nstrict = true")
        for jdk in JDKS:
            log = self.load("libs=libmine-*,policy=tables.toml", expected | {"unpack none": "unconfined"}, jdk)
            self.assertIn('no table: "mine-folder", "mine-jar", "mine-named", "mine-nested".', log)

    def test_trust_goes_by_the_name_in_the_jar_but_not_by_the_soname(self) -> None:
        (self.folder / "trust.toml").write_text("version = 1\nrefuse_unsandboxed = true\ntrusted_libs = 'libmine-*'")
        refused = ".* is neither sandboxed nor in trusted_libs"
        self.load("policy=trust.toml", {"unpack jar": "unconfined", "unpack named": refused, "unpack none": refused})

    def test_no_other_library_brings_one_into_the_jvm(self) -> None:
        needs = '.* would bring libmine.so into the JVM, which belongs in sandbox "mine"'
        refused = ".*cheri-jni refused to load this library"
        expected = {
            "load libmiddle.so": needs,
            "load libtop.so": needs,
            "load libopener.so": "unconfined",
            "dlopen libmine.so": refused,
            "dlopen ./libtop.so": refused,
            "dlopen libtop.so": refused,
            "dlopen $ORIGIN/libtop.so": refused,
            "dlopen ./jar": refused,
            "dlopen libother.so": "unconfined",
        }
        self.assertIn("may not dlopen libmine.so", self.load("libs=libmine*", expected))
        searched = {"load libopener.so": "unconfined", "dlopen libtop.so": refused}
        self.load("libs=libmine*", searched, variables={"LD_LIBRARY_PATH": str(self.folder)})

    def test_nor_does_a_constructor_or_a_library_that_dlopen_opened(self) -> None:
        steps = ["load libeager.so", "load libopener.so", "dlopen libeager-old.so"]
        for jdk in JDKS:
            log = self.load("libs=libmine*", dict.fromkeys(steps, "unconfined"), jdk)
            self.assertEqual(2, log.count("may not dlopen libmine.so"))

    def test_a_library_among_the_jdks_own_is_not_exempt(self) -> None:
        home = self.folder / "jdk"
        copied = {"java", "libjli.so", "libjvm.so", "libjava.so"}  # These find the JDK by where they are.

        def place(source: str, target: str) -> None:
            if Path(source).name in copied:
                shutil.copy(source, target)
            else:
                Path(target).symlink_to(source)

        shutil.copytree(jdk_home(25), home, copy_function=place, ignore=lambda *_: ["legal", "man", "jmods"])
        shutil.copy(self.folder / "none", home / "lib/libadded.so")
        self.load("libs=*", {"load jdk/lib/libadded.so": "confined"}, variables={"JAVA_HOME": str(home)})
        vendor = ["-cp", "classes", "com.sun.vendor.Loader", "jdk/lib/libadded.so"]
        maps = self.java(OURS, "-Xsandbox-jni:libs=*", *vendor, variables={"JAVA_HOME": str(home)}).stdout
        self.assertIn("libjvm.so", maps)
        self.assertNotIn("libadded.so", maps)


class LauncherTest(ScratchTest):
    """Our `java` runs a script in the JDK's place, which shows what it was given."""

    def setUp(self) -> None:
        super().setUp()
        script = self.folder("jdk/bin") / "java"
        script.write_text("""#!/bin/sh
for word; do case $word in @/proc/*) cat "${word#@}" ;; *guard.so) echo guard ;; *) echo "$word" ;; esac; done
env | grep -E '^(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=' | sort
""")
        script.chmod(0o755)

    def launch(self, *arguments: str, status: int = 0, **variables: str) -> list[str]:
        variables = environment() | {"JAVA_HOME": str(self.scratch / "jdk")} | variables
        outcome = run(OURS, *arguments, cwd=self.scratch, env=variables, status=status)
        return (outcome.stderr if status else outcome.stdout).replace(AGENT, "AGENT").splitlines()

    def write(self, name: str, content: str) -> None:
        (self.scratch / name).write_bytes(content.encode())

    def test_argument_files(self) -> None:
        self.write("a", '\ufeff# -Xsandbox-jni:no\r\n-cp lib\r\n"-Xsandbox-jni:read=a b,\\\r\n   write=c" # why\r\n')
        self.write("b", "-Xsandbox-jni:look=d Main -Xsandbox-jni:theirs")
        self.write("c", "-Xss1m")
        self.assertEqual(
            ["@c", '"-cp"', '"lib"', '"AGENT=read=a b,write=c,look=d"', '"Main"', '"-Xsandbox-jni:theirs"', "@a"],
            self.launch("@c", "@a", "@b", "@a"),
        )
        self.assertEqual(["guard", "--disable-@files", "@a"], self.launch("--disable-@files", "@a"))
        self.assertEqual(["guard", "@@a", "@a"], self.launch("@@a", "@a"))
        self.assertEqual(["guard", "-jar", "x.jar", "@a"], self.launch("-jar", "x.jar", "@a"))
        self.assertEqual(["guard", "--module=m", "-Xsandbox-jni"], self.launch("--module=m", "-Xsandbox-jni"))
        self.assertEqual(["--source", "17", "AGENT", "script"], self.launch("--source 17 -Xsandbox-jni", "script"))

    def test_variables_are_translated_for_child_jvms_too(self) -> None:
        self.write("file", "-Xss1m\r\n'-Xsandbox-jni:read=a b'\r\n")
        for variable in ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"):
            for value in ("-Xss1m -Xsandbox-jni:read='a b'", "-XX:VMOptionsFile=file"):
                self.assertEqual([f'{variable}=-Xss1m "AGENT=read=a b"'], self.launch(**{variable: value}))
        self.assertEqual(['JDK_JAVA_OPTIONS=-Xss1m "AGENT=read=a b"'], self.launch(JDK_JAVA_OPTIONS="@file"))
        self.assertEqual(["-Xss1m", "AGENT=read=a b"], self.launch("-XX:VMOptionsFile=file"))
        self.assertEqual(["guard", "_JAVA_OPTIONS= '-Da=b'"], self.launch(_JAVA_OPTIONS=" '-Da=b'"))

    def test_near_misses_stop_it(self) -> None:
        for miss in [
            "-Xsandbox-jni=libs=*",
            "-XSandbox-jni",
            "--Xsandbox-jni",
            "-Xsandbox_jni:libs=*",
            "-Xsandbox",
            "-Xsnadbox-jni",
            "-sandbox-jni",
            "-XX:+SandboxJNI",
            "-Xsandbox-jni libs=*",
        ]:
            self.assertIn(f'"{miss}" in the command line is not an option', self.launch(miss, status=1)[0])
        self.assertIn("in _JAVA_OPTIONS is not", self.launch(status=1, _JAVA_OPTIONS="\u2013Xsandbox-jni")[0])
        self.write("a", "-Xsandbox-jni# why")
        self.assertIn("would be lost", self.launch("@a", status=1)[0])
        others = ["-Xcheck:jni", "-verbose:jni", "-XX:+CheckJNICalls", "-Dsandbox.jni=1", "-cp", "sandbox", "Sandbox"]
        self.assertEqual(["guard", *others], self.launch(*others))

    def test_the_jdk_reads_the_translation_as_it_read_the_original(self) -> None:
        tricky = (
            r"""-Dt.a=x\y -Dt.b="x\ty\q\\"'"'z -Dt.c='#' -Dt.lost=1#c"""
            + '\n-Dt.d="open \r\n\f-Dt.e="one \\\r\n\n two"'
            ' -Dt.f="2"x#c\n  -Dt.g=3 \t"-Dt.h=\\n" -Dt.i="end'
        )
        self.write("plain", tricky)
        self.write("flagged", "-Xsandbox-jni " + tricky)
        for jdk in JDKS:

            def properties(*command: object, jdk: int = jdk, **variables: str) -> str:
                settings = {"cwd": self.scratch, "env": environment(jdk) | variables}
                shown = run(*command, "-XshowSettings:properties", "-version", **settings).stderr
                return shown[shown.index("\n    t.a = ") : shown.index("\n    user.")]

            expected = properties(jdk_home(jdk) / "bin/java", "@plain")
            self.assertEqual(expected, properties(OURS, "@flagged"))
            self.assertEqual(expected, properties(OURS, JDK_JAVA_OPTIONS="@flagged"))
            self.assertEqual(expected, properties("sh", "-c", f'cat plain | {OURS} @/dev/stdin "$@"', "sh"))
