"""Teaches gdb about sandboxes: gdb -x cheri-jni-gdb.py. docs/debugging.md shows how to use it."""

import os
import struct
import tempfile
from typing import Any

import gdb  # type: ignore[import-not-found,import-untyped,unused-ignore]

# The JVM and the sandboxes use all of these in normal running.
SIGNALS = ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGPIPE", "SIGSYS", "SIGUSR2", *(f"SIG{n}" for n in range(56, 63))]

# As in libcheri-jni/abi/pointer.h and thread_block.h.
SLOT_SHIFTS = (39, 44)  # Of each version of the file format.
SLOT = struct.Struct("<QQ4I")
TABLES = struct.Struct("<QQ128xQ")  # The two tables, and the mask for an offset in them.

# As in libcheri-jni/capability/image/debugger.h.
ENTRY = struct.Struct("<QQQQ")
WORD = struct.Struct("<Q")


def read(layout: struct.Struct, address: int) -> tuple[int, ...]:
    return layout.unpack(gdb.selected_inferior().read_memory(address, layout.size))


def listed_classes() -> dict[int, tuple[int, int]]:
    """The address and size of each class's ELF file, by the address of its code."""
    try:
        (entry,) = read(WORD, int(gdb.parse_and_eval("(unsigned long) &cheri_jni_debugger_list")))
    except gdb.error:
        return {}
    classes = {}
    while entry != 0:
        entry, code, elf, size = read(ENTRY, entry)
        classes[code] = (elf, size)
    return classes


class Symbols:
    """Keeps gdb's symbol files in step with the capability sandbox classes that are loaded."""

    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="cheri-jni-gdb-")
        self.files: dict[int, str] = {}

    def update(self, _event: Any = None) -> None:
        classes = listed_classes()
        for code in self.files.keys() - classes.keys():
            gdb.execute(f'remove-symbol-file "{self.files.pop(code)}"', to_string=True)
        for code in classes.keys() - self.files.keys():
            self.files[code] = os.path.join(self.folder.name, f"sandbox-{code:x}")
            with open(self.files[code], "wb") as file:
                file.write(gdb.selected_inferior().read_memory(*classes[code]))
            gdb.execute(f'add-symbol-file "{self.files[code]}" -o {code:#x}', to_string=True)


class ListChanged(gdb.Breakpoint):  # type: ignore[misc,unused-ignore]
    def stop(self) -> bool:
        symbols.update()
        return False


class RealAddress(gdb.Function):  # type: ignore[misc,unused-ignore]
    """$sandbox(POINTER): the address that a capability sandbox's pointer names, on the selected thread."""

    def invoke(self, value: Any) -> Any:
        pointer = int(value) % (1 << 64)
        *tables, mask = read(TABLES, int(gdb.parse_and_eval("$gs_base")))
        for shift in SLOT_SHIFTS:
            offset = (pointer % (1 << 63) >> shift) * SLOT.size & mask
            start, base, length, *_ = read(SLOT, tables[pointer >> 63] + offset)
            if 0 <= pointer - start < length:
                return gdb.Value(base + pointer - start).cast(value.type)
        raise gdb.GdbError(f"{pointer:#x} points into no live object of this sandbox")


symbols = Symbols()
gdb.execute(f"handle {' '.join(SIGNALS)} nostop noprint pass", to_string=True)
gdb.execute("set breakpoint pending on")
RealAddress("sandbox")
ListChanged("cheri_jni_debugger_list_changed", internal=True)
gdb.events.stop.connect(symbols.update)
gdb.events.exited.connect(symbols.update)
symbols.update()
