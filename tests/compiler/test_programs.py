"""Runs every case in programs/, and compiles every file in refused/, at -O0 and -O2."""

import re
import unittest
from dataclasses import dataclass
from pathlib import Path

from toolchain import HERE, ToolchainTest

LEVELS = ("-O0", "-O2")
FAULT_STATUS = 134
MARK = re.compile(r"// (?:faults|refused)( somewhere)?: (.*)")


@dataclass
class Mark:
    """A comment that says what must go wrong, and unless it says "somewhere", that it must be on this line."""

    message: str
    place: str


def mark_in(source: Path, number: int, line: str) -> Mark | None:
    found = MARK.search(line)
    return found and Mark(found[2], "" if found[1] else f"{source.name}:{number}")


def cases_of(source: Path) -> dict[str, Mark | None]:
    """A case owns the lines since the end of the one before it."""
    cases: dict[str, Mark | None] = {}
    name, mark = None, None
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if start := re.match(r"CASE\((\w+)\)", line):
            name = start[1]
        mark = mark_in(source, number, line) or mark
        if name and (line == "}" or (start and line.endswith("}"))):
            cases[name] = mark
            name, mark = None, None
    return cases


def processor_suits(source: Path) -> bool:
    needs = re.match(r"// Needs: (\w+)", source.read_text())
    return not needs or needs[1] in Path("/proc/cpuinfo").read_text().split()


class ProgramsTest(ToolchainTest):
    def test_programs(self) -> None:
        for source in sorted(HERE.glob("programs/*.c")):
            cases = cases_of(source)
            self.assertEqual(len(cases), source.read_text().count("\nCASE("))
            for level in LEVELS:
                with self.subTest(source=source.name, level=level):
                    self.cc(level, "-w", source, "-o", "program.sandbox")
                    if not processor_suits(source):
                        self.skipTest("the processor lacks an instruction set")
                    for name, mark in cases.items():
                        with self.subTest(case=name):
                            self.check_case(name, mark)

    def check_case(self, name: str, mark: Mark | None) -> None:
        result = self.command("run", "program.sandbox", name)
        self.assertEqual(result.returncode, FAULT_STATUS if mark else 0, result.stderr)
        if mark:
            self.assertIn(mark.message, result.stderr.splitlines()[0])
            self.assertIn(mark.place and f"({mark.place})", result.stderr)

    def test_refusals(self) -> None:
        for source in sorted(HERE.glob("refused/*.c")):
            lines = enumerate(source.read_text().splitlines(), 1)
            (mark,) = filter(None, (mark_in(source, number, line) for number, line in lines))
            for level in LEVELS:
                with self.subTest(source=source.name, level=level):
                    message = self.cc_fails(level, source, "-o", "refused.sandbox")
                    self.assertIn(f"{mark.place}: a capability sandbox cannot contain {mark.message}.", message)
                    self.assertIn("process sandbox", message)
                    self.assertFalse((self.directory / "refused.sandbox").exists())


if __name__ == "__main__":
    unittest.main()
