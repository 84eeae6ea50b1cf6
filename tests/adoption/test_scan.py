"""cheri-jni scan, on made-up applications, hostile archives and real libraries."""

import json
import random
import struct
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

from support import BUILD, COMMAND, SOURCE, ScratchTest, archive, environment, jdk_home, run

JAVA = """package app;
import java.lang.foreign.*;
import org.cherijni.Sandbox;
class Codec { static void register() {} native int pack_é(int a); native int pack_é(long a); native void absentHere(); }
class Safe { @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "safe") native void decode(); }
class Foreign { String use = "java/lang/foreign/Linker"; }
class Lookup { Object zip = SymbolLookup.libraryLookup("libzip.so.4", Arena.global()); }
class Installed { static { System.loadLibrary("installed"); } native void run(); }
class Mapped { static { Codec.register(); } native void run(); }
"""
PROJECT = {
    "Loader": 'package org.example.util; class Loader { static { System.loadLibrary("example"); } }',
    "Crc": "package org.example.io; class Crc { native void sum(); }",
    "Zip": "package org.example.io.zip; class Zip { native void pack(); }",
    "Kqueue": "package org.example.kqueue; class Kqueue { native void poll(); }",
}
LIBRARIES = {
    "codec": "void Java_app_Codec_pack_1_000e9__I(void) {} void Java_app_Codec_pack_1_000e9__J(void) {}",
    "registering": 'const char* JNI_OnLoad(void) { return "app/Codec"; }',
    "safe": "void Java_app_Safe_decode(void) {}",
    "plain": "void helper(void) {}",
    "example": "void Java_org_example_io_Crc_sum(void) {}",
}
parts: dict[str, bytes] = {}


def setUpModule() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "All.java").write_text(JAVA, encoding="utf-8")
        api = BUILD / "share/java/cheri-jni.jar"
        for class_name, source in PROJECT.items():
            (folder / f"{class_name}.java").write_text(source)
        run(jdk_home(25) / "bin/javac", "-encoding", "UTF-8", "-cp", api, *folder.glob("*.java"), cwd=folder)
        for library, source in LIBRARIES.items():
            (folder / "library.c").write_text(source)
            run("clang-19", "-shared", "-fPIC", "library.c", "-o", library, cwd=folder)
        run("clang-19", "-shared", "-fPIC", "-Wl,-soname,libnamed.so.1", "library.c", "-o", "named", cwd=folder)
        bare = ["clang-19", "-shared", "-fPIC", "-nostdlib", "library.c"]
        run(*bare, "-o", "bare", cwd=folder)
        run(*bare, "-Wl,-soname,libm.so.2", "-o", "maths", cwd=folder)
        run(*bare, "-Wl,--no-as-needed", "./maths", "-o", "solaris", cwd=folder)
        run(*bare, "-Wl,--no-as-needed", "-lc", "-o", "linux", cwd=folder)
        parts.update({path.name: path.read_bytes() for path in folder.iterdir()})


def codec_jar() -> bytes:
    return archive({"app/Codec.class": parts["Codec.class"], "native/libcodec-linux-x86_64.so": parts["codec"]})


class ScanCase(ScratchTest):
    def write(self, name: str, content: bytes) -> str:
        (self.scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (self.scratch / name).write_bytes(content)
        return name

    def scan(self, *arguments: str, status: int) -> str:
        temporary = Path(tempfile.mkdtemp(dir=self.scratch))
        variables = environment() | {"TMPDIR": str(temporary)}
        outcome = run(COMMAND, "scan", *arguments, status=status, cwd=self.scratch, env=variables)
        temporary.rmdir()  # Fails if anything was left there.
        self.assertEqual("", outcome.stdout if status == 2 else outcome.stderr)
        return outcome.stderr if status == 2 else outcome.stdout

    def report(self, *arguments: str, status: int) -> Any:
        return json.loads(self.scan("--json", *arguments, status=status))

    def statuses(self, *arguments: str, status: int) -> set[str]:
        report = self.report(*arguments, status=status)
        return {item["status"] for item in report["libraries"] + report["methods"]}


class ReportTest(ScanCase):
    def test_nested_archives(self) -> None:
        war = archive({"WEB-INF/lib/codec.jar": codec_jar(), "codec.dll": b"MZ"})
        self.write("app.jar", b"#!/bin/sh\n" + archive({"bundled": war}))
        report = self.report("app.jar", status=1)
        library = "app.jar!/bundled!/WEB-INF/lib/codec.jar!/native/libcodec-linux-x86_64.so"
        expected = {"location": library, "status": "unsandboxed", "jni": True, "foreign_functions": False}
        self.assertEqual([expected], report["libraries"])
        self.assertEqual(["app.jar!/bundled!/codec.dll"], report["other_platforms"])
        self.assertEqual(
            [("pack_é", "(I)I", library), ("pack_é", "(J)I", library), ("absentHere", "()V", library)],
            [(method["name"], method["descriptor"], method["library"]) for method in report["methods"]],
        )
        self.assertEqual(("-Xsandbox-jni:libs=*codec*", False), (report["flag"], report["passed"]))
        text = self.scan(report["flag"], "--methods", "app.jar", status=0)
        self.assertIn(
            "sandboxed    app.Codec: 3 methods in libcodec-linux-x86_64.so\n                 pack_é(I)I", text
        )

    def test_a_pattern_must_match_a_name_that_is_known(self) -> None:
        self.write("app.jar", codec_jar())
        self.write("named.jar", archive({"native.bin": parts["named"]}))
        self.assertEqual({"sandboxed"}, self.statuses("-Xsandbox-jni:libs=*codec-linux*", "app.jar", status=0))
        self.assertEqual({"sandboxed"}, self.statuses("-Xsandbox-jni:libs=libnamed.so.1", "named.jar", status=0))
        self.assertEqual({"uncertain"}, self.statuses("-Xsandbox-jni:libs=*-libcodec*", "app.jar", status=1))

    def test_policy_files(self) -> None:
        self.write("app.jar", codec_jar())
        self.write("alone.jar", archive({"app/Codec.class": parts["Codec.class"]}))
        refusing = "refuse_unsandboxed = true\n"
        for policy, jar, expected, status in [
            ('[sandbox.x]\nlibraries = ["*codec*"]', "app.jar", "sandboxed", 0),
            (refusing + 'trusted_libs = ["libcodec*"]', "app.jar", "trusted", 0),
            (refusing + 'trusted_libs = ["libother*"]', "app.jar", "unsandboxed", 1),
            (refusing, "alone.jar", "guarded", 0),
            ("", "alone.jar", "unknown", 1),
            ('libs = ["lib*"]', "alone.jar", "unknown", 1),
            ('libs = ["*"]', "alone.jar", "sandboxed", 0),
        ]:
            with self.subTest(policy):
                self.write("policy.toml", f"version = 1\n{policy}".encode())
                self.assertEqual({expected}, self.statuses("-Xsandbox-jni:policy=policy.toml", jar, status=status))

    def test_annotated_methods_and_their_sandbox_classes(self) -> None:
        self.write("app/classes/app/Safe.class", parts["Safe.class"])
        self.write("app/native, built/libsafe.so", parts["safe"])
        self.write("app/shipped.jar", archive({"META-INF/cheri-jni/other.sandbox": b"CHERIJNI"}))
        (self.scratch / "app/loop").symlink_to(".")
        (self.scratch / "app/dangling").symlink_to("nowhere")
        report = self.report("app", status=0)
        self.assertEqual("-Xsandbox-jni:path=app/native\\, built", report["flag"])
        self.assertEqual([("safe", "Method")], [(item["sandbox_class"], item["scope"]) for item in report["methods"]])
        self.assertEqual(["app/shipped.jar!/META-INF/cheri-jni/other.sandbox"], report["sandbox_files"])

    def test_class_path_registration_and_what_is_not_jni(self) -> None:
        manifest = b"Manifest-Version: 1.0\r\nClass-Path: my%20lib/a.jar absent.jar app.jar\r\n"
        self.write("app.jar", archive({"META-INF/MANIFEST.MF": manifest, "app/Codec.class": parts["Codec.class"]}))
        inner = {"libz.so": parts["registering"], "hidden.txt": parts["plain"], "F.class": parts["Foreign.class"]}
        self.write("my lib/a.jar", archive(inner))
        report = self.report("app.jar", status=1)
        self.assertEqual({"my lib/a.jar!/libz.so"}, {method["library"] for method in report["methods"]})
        self.assertEqual([True, False], [library["jni"] for library in report["libraries"]])
        self.assertEqual(
            ("-Xsandbox-jni:libs=*libz*,libs=*hidden*", ["my lib/a.jar"]),
            (report["flag"], report["foreign_function_users"]),
        )

    def test_libraries_of_other_systems(self) -> None:
        names = {"a/libx.so": "solaris", "SunOS/libx.so": "bare", "any/libx.so": "bare", "freebsd/libx.so": "linux"}
        self.write("app.jar", archive({name: parts[part] for name, part in names.items()}))
        report = self.report("app.jar", status=1)
        self.assertEqual(["app.jar!/a/libx.so", "app.jar!/SunOS/libx.so"], report["other_platforms"])
        self.assertEqual(2, len(report["libraries"]))

    def test_libraries_that_are_only_named(self) -> None:
        classes = ("Loader", "Crc", "Zip", "Installed", "Lookup")
        self.write("app.jar", archive({f"{name}.class": parts[f"{name}.class"] for name in classes}))
        report = self.report("app.jar", status=1)
        names = ["libexample.so", "libinstalled.so", "libzip.so.4"]
        self.assertEqual([{"name": name, "status": "unsandboxed"} for name in names], report["system_libraries"])
        self.assertEqual("-Xsandbox-jni:libs=*example*,libs=*installed*,libs=*libzip*", report["flag"])
        self.assertIn(
            "sandboxed    org.example.io.*: 2 methods of 2 classes in libexample.so, if that is installed\n",
            self.scan(report["flag"], "app.jar", status=0),
        )

    def test_methods_with_no_library_of_their_own(self) -> None:
        entries = {f"{name}.class": parts[f"{name}.class"] for name in ("Kqueue", "Mapped")}
        self.write("app.jar", archive(entries | {"libexample_kqueue.jnilib": b""}))
        report = self.report("app.jar", status=1)
        self.assertEqual(["unknown", "unknown"], [method["status"] for method in report["methods"]])
        self.assertEqual(("-Xsandbox-jni:libs=*", None), (report["flag"], report["narrow_flag"]))
        self.assertEqual({"sandboxed"}, self.statuses(report["flag"], "app.jar", status=0))

        codec = {"Codec.class": parts["Codec.class"], "libcodec.so": parts["registering"]}
        self.write("more.jar", archive(codec | {"libexample.so": parts["example"]}))
        text = self.scan("app.jar", "more.jar", status=1)
        self.assertIn("unused       org.example.kqueue.Kqueue: 1 method whose library is only for other", text)
        self.assertIn("unsandboxed  app.Mapped: 1 method in libcodec.so\n", text)

    def test_no_native_code(self) -> None:
        self.assertIn("no JNI code", self.scan(self.write("app.jar", archive({"a.txt": b""})), status=0))


class HostileInputTest(ScanCase):
    def test_each_gets_its_cause(self) -> None:
        deep = codec_jar()
        for _ in range(10):
            deep = archive({"a.jar": deep})
        zeros = archive({"big.so": b"\x7fELF" + bytes(40 << 20)})
        bad_stream = bytearray(codec_jar())
        bad_stream[30 + len("app/Codec.class")] = 0xFF
        far_headers = parts["codec"][:32] + struct.pack("<Q", 1 << 62) + parts["codec"][40:]
        for content, cause in [
            (codec_jar()[:-30], "bad.jar: it is a damaged archive"),
            (archive({"lib/inner.jar": b"text"}), "bad.jar!/lib/inner.jar: it is a damaged archive"),
            (bytes(bad_stream), "bad.jar!/app/Codec.class: invalid"),
            (archive({"A.class": parts["Codec.class"][:90]}), "A.class: it is a damaged class file"),
            (archive({"A.class": parts["Codec.class"] + bytes(65 << 20)}), "A.class: it is over 64 MiB"),
            (archive({"a.so": far_headers}), "a.so: it is a damaged shared library"),
            (deep, "nested more than 8 deep"),
            (archive({f"{copy}.jar": zeros for copy in range(50)}), "out of all proportion"),
        ]:
            with self.subTest(cause):
                self.assertRegex(
                    self.scan(self.write("bad.jar", content), status=2), f"^cheri-jni: cannot scan .*{cause}.*\n$"
                )

    def test_names_are_neither_paths_nor_commands(self) -> None:
        name = "../../lib\x1b[2J\n'$(x)\",policy=y.so"
        self.write("deep/er/app.jar", archive({name: parts["codec"]}))
        self.assertNotIn("\x1b", self.scan("deep/er/app.jar", status=1))
        report = self.report("deep/er/app.jar", status=1)
        self.assertEqual(f"deep/er/app.jar!/{name}", report["libraries"][0]["location"])
        self.assertRegex(report["flag"], r"^-Xsandbox-jni:libs=[\w*.-]+$")
        self.assertEqual(["app.jar"], [path.name for path in self.scratch.rglob("*") if path.is_file()])

    def test_an_entry_cannot_hide_behind_another_of_its_name(self) -> None:
        with zipfile.ZipFile(self.scratch / "app.jar", "w") as output, warnings.catch_warnings(action="ignore"):
            for content in (b"", parts["codec"], b""):
                output.writestr("libcodec.so", content)
        self.assertEqual(1, len(self.report("app.jar", status=1)["libraries"]))

    def test_corrupted_libraries_and_classes(self) -> None:
        generator = random.Random(9)
        for round_number in range(12):
            name = ("codec", "Safe.class")[round_number % 2]
            content = bytearray(parts[name])
            for _ in range(20):
                content[generator.randrange(8, min(len(content), 1500))] = generator.randrange(256)
            outcome = run(COMMAND, "scan", self.scratch / self.write(name, content), status=None, env=environment())
            self.assertRegex(outcome.stderr, "^(cheri-jni: cannot scan .*: it is a damaged .*\n)?$")

    def test_mistakes_on_the_command_line(self) -> None:
        self.write("app.jar", codec_jar())
        self.write("notes.txt", b"text")
        for arguments, cause in [
            ([], "name a jar"),
            (["absent.jar"], "no such file"),
            (["notes.txt"], "it is not a jar"),
            (["--jsno", "app.jar"], "unknown option --jsno"),
            (["-Xsandbox-jni:lib=x", "app.jar"], 'bad option "lib=x"'),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.scan(*arguments, status=2))
        run(COMMAND, "scan", self.scratch / "app.jar", status=2, env=environment() | {"JAVA_HOME": "/nowhere"})


class RealLibrariesTest(ScanCase):
    JARS = [
        "at.yawk.lz4:lz4-java:1.14.1",
        "com.aayushatharva.brotli4j:brotli4j:1.24.0",
        "com.github.luben:zstd-jni:1.5.7-6",
        "org.conscrypt:conscrypt-openjdk-uber:2.9.0",
        "org.duckdb:duckdb_jdbc:2.0.0.1",
        "org.rocksdb:rocksdbjni:11.8.1:jar:linux64",
        "org.xerial.snappy:snappy-java:1.1.10.12",
        "org.xerial:sqlite-jdbc:3.54.1.0",
        "com.github.jnr:jffi:1.4.7",
        "com.github.jnr:jffi:1.4.7:jar:native",
        "io.netty:netty-transport-native-epoll:4.2.21.Final:jar:linux-x86_64",
        "net.java.dev.jna:jna:5.19.1",
        "org.apache.arrow:arrow-c-data:18.1.0",
        "org.fusesource.leveldbjni:leveldbjni-all:1.8",
    ]
    LOADER = """class Load { public static void main(String[] arguments) throws Exception {
      net.jpountz.lz4.LZ4Factory.nativeInstance();
      com.aayushatharva.brotli4j.Brotli4jLoader.ensureAvailability();
      com.github.luben.zstd.util.Native.load();
      org.conscrypt.Conscrypt.checkAvailability();
      Class.forName("org.duckdb.DuckDBNative");
      org.rocksdb.RocksDB.loadLibrary();
      org.xerial.snappy.Snappy.maxCompressedLength(1);
      org.sqlite.SQLiteJDBCLoader.initialize();
      // These need not work in a sandbox, but must not load outside one.
      for (java.util.concurrent.Callable<?> load : java.util.List.<java.util.concurrent.Callable<?>>of(
          () -> com.kenai.jffi.MemoryIO.getInstance(),
          () -> io.netty.channel.epoll.Epoll.isAvailable(),
          () -> com.sun.jna.Native.POINTER_SIZE,
          () -> org.apache.arrow.c.jni.JniWrapper.get(),
          () -> org.fusesource.leveldbjni.JniDBFactory.factory)) {
        try { load.call(); } catch (Exception | LinkageError e) { e.printStackTrace(); }
      }
      System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps")));
    } }"""

    def test_the_flag_matches_the_names_that_they_load_under(self) -> None:
        class_path = run(SOURCE / "scripts/maven-class-path", *self.JARS).stdout.strip()
        report = self.report(*class_path.split(":"), status=1)
        self.assertEqual({"unsandboxed"}, {library["status"] for library in report["libraries"]})
        self.assertEqual(len({tuple(jar.split(":")[:2]) for jar in self.JARS}), report["narrow_flag"].count("libs="))

        unpacked = self.folder("unpacked")
        flags = [report["narrow_flag"], f"-Djava.io.tmpdir={unpacked}", f"-Djna.tmpdir={unpacked}"]
        flags += ["-XX:TieredStopAtLevel=1", "-cp", class_path]
        outcome = run(
            "java", *flags, self.write("Load.java", self.LOADER.encode()), cwd=self.scratch, env=environment()
        )
        self.assertNotIn("no library matched", outcome.stderr)
        self.assertIn("libjvm.so", outcome.stdout)
        self.assertNotIn(str(unpacked), outcome.stdout)
