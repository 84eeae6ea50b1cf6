"""`cheri-jni cc` stands in for cc."""

import os
import re
import shutil
import struct
import unittest
from pathlib import Path

from toolchain import CHERI_JNI, HERE, ToolchainTest

FUNCTIONS, STRINGS, DEBUG, OWN_STRINGS = 5, 6, 10, 11
LAYOUT = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"


class DriverTest(ToolchainTest):
    def write(self, name: str, text: str) -> str:
        (self.directory / name).write_text(text)
        return name

    def sections(self, name: str) -> dict[int, bytes]:
        file = (self.directory / name).read_bytes()
        (count,) = struct.unpack_from("<I", file, 12)
        rows = struct.iter_unpack("<IIQQQ", file[40 : 40 + 32 * count])
        return {kind: file[offset : offset + size] for kind, _, offset, size, _ in rows}

    def exports(self, name: str) -> dict[str, str]:
        """Each exported function's signature."""
        sections = self.sections(name)

        def string(offset: int) -> str:
            return sections[STRINGS][offset:].split(b"\0")[0].decode()

        rows = struct.iter_unpack("<QIIII", sections[FUNCTIONS])
        return {string(name): string(signature) for _, name, signature, _, flags in rows if flags & 1}

    def test_makefile(self) -> None:
        shutil.copytree(HERE / "project", self.directory, dirs_exist_ok=True)
        make = ("make", f"CC={CHERI_JNI} cc")
        self.succeed(*make)
        self.succeed(CHERI_JNI, "run", "program")
        self.assertEqual(self.exports("answer.sandbox"), {"Java_Answer_get": "ill"})
        self.assertTrue(self.sections("program")[DEBUG].startswith(b"\x7fELF"))
        self.assertNotIn("factors.c", self.succeed(*make, "--dry-run"))
        self.assertIn("factors.c", self.succeed(*make, "--dry-run", "--what-if=factors.h"))

    def test_cmake(self) -> None:
        toolchain = CHERI_JNI.parent.parent / "lib/cheri-jni/toolchain.cmake"
        self.succeed("cmake", "-G", "Ninja", "--toolchain", toolchain, "-DCMAKE_BUILD_TYPE=Release", HERE / "project")
        self.succeed("ninja")
        self.succeed("ctest", "--no-tests=error")
        self.assertEqual(self.exports("answer.sandbox"), {"Java_Answer_get": "ill"})

    def test_every_level(self) -> None:
        for level in ("-O1", "-O3", "-Os", "-Oz", "-Og", "-Ofast"):
            with self.subTest(level=level):
                self.cc(level, "-w", "-DSECOND=7", HERE / "project/program.c", HERE / "project/factors.c")
                self.succeed(CHERI_JNI, "run", "a.out")

    def test_exports_only_what_the_host_calls(self) -> None:
        source = """
            #include <string.h>
            int helper(void) { return 1; }
            int cheri_jni_hidden(void) { return 2; }
            __attribute__((visibility("default"))) double cheri_jni_shown(float f, char c) { return f + c; }
            void JNI_OnUnload(char** vm, char* name) { strcpy(name, "an own string"); *vm = strerror(*name); }
        """
        self.cc("-O2", self.write("exports.c", source))
        self.assertEqual(self.exports("a.out"), {"cheri_jni_shown": "dfi", "JNI_OnUnload": "vll"})
        self.assertEqual(self.sections("a.out")[OWN_STRINGS], b"an own string\0")
        self.assertNotIn(DEBUG, self.sections("a.out"))

    def test_same_input_gives_same_file(self) -> None:
        for output in ("first", "second"):
            self.cc("-O2", "-w", HERE / "programs/calls.c", "-o", output)
        self.assertEqual((self.directory / "first").read_bytes(), (self.directory / "second").read_bytes())

    def test_program_may_replace_a_library_function(self) -> None:
        source = """
            #include <stdlib.h>
            void free(void* block) { _Exit(block != 0 ? 7 : 8); }
            int main(void) { free(malloc(1)); }
        """
        self.cc(self.write("own.c", source))
        self.assertEqual(self.command("run", "a.out").returncode, 7)

    def test_source_cannot_name_machine_code_to_link(self) -> None:
        routine = self.write("routine.s", ".globl sqrtf128\n.hidden sqrtf128\nsqrtf128: movq %rsp, %xmm0\nret\n")
        self.succeed(os.environ["PLAIN_CC"], "-c", routine, "-o", "native.o")
        source = """
            #pragma comment(lib, "native.o")
            volatile __float128 number;
            int main(void) { number = ROOT(number); }
        """
        self.write("dependent.c", source)
        self.cc("-DROOT=", "dependent.c")
        message = self.cc_fails("-DROOT=__builtin_elementwise_sqrt", "dependent.c")
        self.assertIn("cannot contain code that needs the routine sqrtf128", message)

    def test_narrow_result_fills_its_register(self) -> None:
        source = """
            struct flag { char is_set; };
            volatile int variable;
            struct flag Java_Flag_get(void* env, void* type, int number) {
                variable = 1;
                return (struct flag){number == 7};
            }
            """
        self.cc("-O2", "-g", self.write("narrow.c", source))
        (self.directory / "code.elf").write_bytes(self.sections("a.out")[DEBUG])
        listing = self.succeed("objdump", "--disassemble=sandbox.Java_Flag_get", "code.elf")
        self.assertRegex(listing, r"(?s)%gs:0x10.*(xor +%eax,%eax|movzbl +%\w+,%eax)")

    def bitcode(self, name: str, body: str, layout: str = LAYOUT) -> str:
        """An object file that no C source would give."""
        text = f'target datalayout = "{layout}"\ntarget triple = "x86_64-pc-linux-gnu"\n{body}'
        assembler = Path(shutil.which(os.environ["PLAIN_CC"]) or "").resolve().with_name("llvm-as")
        self.succeed(assembler, self.write(f"{name}.ll", text), "-o", f"{name}.o")
        return f"{name}.o"

    def test_bitcode_is_not_trusted(self) -> None:
        main = "define i32 @main() { ret i32 0 }"
        self.cc(self.bitcode("plain", main))
        self.assertIn(
            "narrow.o lays data out as", self.cc_fails(self.bitcode("narrow", main, f"{LAYOUT}-p1:64:64:64:8"))
        )
        atomic = """define void @cheri_jni_add(ptr %at) {
            atomicrmw fadd ptr %at, <4 x float> zeroinitializer seq_cst, align 16
            ret void
        }"""
        self.assertIn("an atomic operation on more than 8 bytes", self.cc_fails(self.bitcode("atomic", atomic)))

    def test_truncating_a_long_double_needs_sse3(self) -> None:
        body = """define i64 @cheri_jni_truncate(ptr %at) {
            %number = load x86_fp80, ptr %at
            %whole = call i64 @llvm.fptosi.sat.i64.f80(x86_fp80 %number)
            ret i64 %whole
        }"""
        self.cc(self.bitcode("truncate", body))
        self.assertEqual(struct.unpack_from("<I", (self.directory / "a.out").read_bytes(), 32), (2,))

    def test_frame_names_no_directory(self) -> None:
        source = self.directory / self.write("null.c", "int main(void) { return *(volatile int*)0; }")
        self.cc("-g", "-ffile-compilation-dir=/elsewhere", source)
        self.assertIn("at main(null.c:1)", self.command("run", "a.out").stderr)

    def test_preprocessor(self) -> None:
        self.assertEqual(self.cc("-E", "-P", self.write("macro.c", "__CHERI_JNI__")).strip(), "1")

    def test_mistakes_are_explained(self) -> None:
        main = self.write("main.c", "int main(void) { return 0; }")
        undefined = self.write("undefined.c", "int absent(void);\nint main(void) { return absent(); }")
        self.succeed(os.environ["PLAIN_CC"], "-c", main, "-o", "native.o")
        mistakes = {
            (undefined,): 'undefined.c:2: undefined reference to "absent"',
            (main, undefined): "main': symbol multiply defined",
            (self.write("empty.c", "int unused;"),): "there is nothing to call",
            (self.write("wrong.c", "int main(void) { return x; }"),): "wrong.c:1:25: error",
            ("native.o",): "native.o is neither an object from `cheri-jni cc -c` nor an archive",
            ("absent.o",): "cannot read absent.o",
            (main, "-lz"): "cannot find libz.a",
            (main, "-o"): "-o needs a value",
            (main, "-o", "absent/out"): "cannot write",
            (main, "-m32"): "cannot contain code built with -m32",
            ("-c", "code.cpp"): "code.cpp: a capability sandbox cannot contain C++",
            ("-c", "code.S"): "code.S: a capability sandbox cannot contain assembly",
        }
        for arguments, message in mistakes.items():
            with self.subTest(arguments=arguments):
                self.assertIn(message, self.cc_fails(*arguments))
                self.assertFalse((self.directory / "a.out").exists())

    def array_uses(self, source: Path, *options: str) -> dict[str, list[str]]:
        """Gives the claims that each function makes in its calls of Get<Type>ArrayElements."""
        self.cc("-O2", *options, "-save-temps", source, "-o", "uses")
        functions = re.findall(r"^define [^@]*@(\w+)(.*?)^}", (self.directory / "uses.ll").read_text(), re.M | re.S)
        # Get<Type>ArrayElements are operations 695 to 702, and the third word is an abi::ArrayUse.
        get = r"host_call\(i64 (?:69[5-9]|70[0-2]), [^,]+, [^,]+, i64 ([12]),"
        names = {"1": "reads", "2": "writes"}
        uses = {name: sorted(names[use] for use in re.findall(get, body)) for name, body in functions}
        return {name: claims for name, claims in uses.items() if claims}

    def test_the_examples_need_no_copies_of_their_arrays(self) -> None:
        for name, uses in {"matrix": ["reads", "reads", "writes"], "image": ["reads"]}.items():
            with self.subTest(name):
                source = HERE.parents[1] / "sandbox-classes" / name / f"{name}.c"
                self.assertEqual(list(self.array_uses(source, "-isystem", "/usr/include/stb").values()), [uses])

    def test_an_array_is_copied_wherever_c_could_tell(self) -> None:
        self.assertEqual(self.array_uses(HERE / "array_uses.c"), {"Java_write_and_release": ["writes"]})

    def test_a_jni_call_is_direct_but_a_table_like_jnis_keeps_its_own_functions(self) -> None:
        source = """#include <jni.h>
            __attribute__((noinline)) jint Java_length(JNIEnv* env, jclass type, jarray array) {
                return (*env)->GetArrayLength(env, array) + 1;
            }
            static jsize answer(JNIEnv* env, jarray array) { return 41; }
            int main(void) {
                const struct JNINativeInterface_ table = {.GetArrayLength = answer};
                JNIEnv env = &table;
                return Java_length(&env, 0, 0);
            }"""
        self.cc("-O2", "-save-temps", self.write("length.c", source), "-o", "length")
        self.assertIn("call i32 @GetArrayLength(", (self.directory / "length.ll").read_text())
        self.assertEqual(self.command("run", "length").returncode, 42)

    def test_following_an_array_stops_where_it_would_take_too_long(self) -> None:
        for count, expected in {3: {"Java_link": ["reads"]}, 200: {}}.items():
            # Any of the nodes may point to any other.
            nodes = "".join(f"void* n{n}; nodes[{n}] = &n{n}; *nodes[p[0]] = nodes[p[1]];" for n in range(count))
            source = f"""#include <jni.h>
                void Java_link(JNIEnv* env, jclass type, jintArray array) {{
                    volatile jint* p = (*env)->GetIntArrayElements(env, array, NULL);
                    void** volatile nodes[{count}];
                    {nodes}
                }}"""
            self.assertEqual(self.array_uses(self.directory / self.write("link.c", source)), expected)


if __name__ == "__main__":
    unittest.main()
