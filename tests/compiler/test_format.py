"""A file of format version 1 stays runnable. It is spelled out here, so that no change to abi/ can move it.

Version 2 has larger tables, which must not stop it from running where address space is limited.
"""

import struct
import unittest

from toolchain import CHERI_JNI, ToolchainTest

CODE = bytes.fromhex(
    "50"  # 0: push %rax
    "83ff01 7529"  # 1: cmp $1, %edi; jne 47
    "65488b042500000000"  # 6: mov %gs:0, %rax     The instance's table.
    "488b4828"  # 15: mov 40(%rax), %rcx           The first global's base,
    "8b7034"  # 19: mov 52(%rax), %esi             and its length for stores.
    "0331"  # 22: add (%rcx), %esi
    "65488b042510000000"  # 24: mov %gs:16, %rax   The writable globals.
    "0330"  # 33: add (%rax), %esi
    "6a06 5f 90"  # 35: push $6; pop %rdi; nop     CHERI_JNI_EXIT
    "65ff142560000000"  # 39: call *%gs:96         The host.
    "6a05 5f"  # 47: push $5; pop %rdi             Trap::kDivisionByZero
    "65ff142568000000"  # 50: call *%gs:104        The trap.
    "cc"
)
STRINGS = b"\0cheri_jni_start\0iil\0old.c\0"
START, SIGNATURE, FILE = 1, 17, 21
SECTIONS = {
    1: CODE,
    3: struct.pack("<II", 8, 30),
    4: struct.pack("<IIII", 0, 1, 4, 4),  # A writable global, which is the second number.
    5: struct.pack("<QIIII", 0x7E << 56 | 16, START, SIGNATURE, 0, 1),
    6: STRINGS,
    7: struct.pack("<IIHH", 0, 8, 0, 0) + struct.pack("<IIHH", 1, 16, 0, 0),
    8: struct.pack("<II", 0, 0),
    9: struct.pack("<IIII", START, FILE, 7, 0xFFFFFFFF),
}


def version_1_file() -> bytes:
    rows, contents = b"", b""
    for kind, section in SECTIONS.items():
        rows += struct.pack("<IIQQQ", kind, 0, 40 + 32 * len(SECTIONS) + len(contents), len(section), len(section))
        contents += section + bytes(-len(section) % 8)
    checksum = 0xCBF29CE484222325
    for byte in rows + contents:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    body = rows + contents
    return struct.pack("<8sIIQQII", b"CHERIJNI", 1, len(SECTIONS), 40 + len(body), checksum, 1, 0) + body


class FormatTest(ToolchainTest):
    def test_version_1(self) -> None:
        (self.directory / "old.sandbox").write_bytes(version_1_file())
        result = self.command("run", "old.sandbox")
        self.assertEqual((result.returncode, result.stderr), (4 + 30 + 8, ""))
        report = self.command("run", "old.sandbox", "fault").stderr
        self.assertRegex(report, r"division by zero\s+at cheri_jni_start\(old.c:7\)")

    def test_tables_fit_a_limited_address_space(self) -> None:
        (self.directory / "fill.c").write_text(
            "#include <stdlib.h>\nvoid* volatile last;\nint main(void) { while ((last = malloc(1))) {} }\n"
        )
        self.cc("-O2", "fill.c", "-o", "fill.sandbox")
        for gibibytes, objects in ((1, "52"), (64, "104")):
            limited = f'ulimit -v {gibibytes << 20} && exec "$0" run fill.sandbox'
            report = self.execute("sh", "-c", limited, CHERI_JNI).stderr
            self.assertRegex(report, rf"it has {objects}\d{{4}} objects, the most .* had more address space")


if __name__ == "__main__":
    unittest.main()
