#!/usr/bin/env python3
"""Runs GCC's gcc.c-torture/execute in sandboxes: all that pass with plain clang -O2 must, but for listed exceptions."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from toolchains import BUILD, Outcome, Sandboxed, command_line, in_capability_sandbox, in_parallel, native

SUITE = BUILD / "third-party/torture"
EXCEPTIONS = Path(__file__).with_name("torture-exceptions.txt")
REQUIRED_SHARE = 0.97

# They check themselves like the rest, but one prints addresses, and the other passes printf an uninitialised variable.
UNPREDICTABLE = {"return-addr", "pr79286"}

# Much of the suite is older than C99.
OLD_C = ["implicit-function-declaration", "implicit-int", "int-conversion", "incompatible-function-pointer-types"]
FLAGS = ["-O2", "-w", *(f"-Wno-{warning}" for warning in OLD_C)]
# Of the options that a program asks for, those that change what it means.
DIALECT = re.compile(r"-(?:std=\w+|fwrapv|fno-strict-\w+|fgnu89-inline|fno-builtin[-\w]*|f(?:un)?signed-char)")


def unpack() -> None:
    if SUITE.exists():
        return
    SUITE.parent.mkdir(parents=True, exist_ok=True)
    (tarball,) = Path("/usr/src/gcc-12").glob("gcc-12*.tar.xz")
    scratch = tempfile.mkdtemp(dir=SUITE.parent)
    # Some programs include their neighbours in gcc.dg.
    members = ["--exclude=*/gcc.dg/*/*", "*/testsuite/gcc.c-torture/execute", "*/testsuite/gcc.dg/*.[ch]"]
    command = ["tar", "-x", "-f", str(tarball), "-C", scratch, "--strip-components=3", "--wildcards"]
    subprocess.run([*command, *members], check=True)
    Path(scratch).rename(SUITE)


def flags_for(source: Path) -> list[str | Path]:
    directives = re.findall(r"dg-(?:additional-)?options.*", source.read_text(errors="replace"))
    return [*FLAGS, *DIALECT.findall(" ".join(directives)), source]


def try_program(sandboxed: Sandboxed, source: Path) -> Outcome | None:
    """Nothing if it fails with plain clang too."""
    expected = native(flags_for(source), 10)
    if expected.kind != "passed":
        return None
    outcome = sandboxed(flags_for(source), 60)
    if outcome.kind == "passed" and outcome != expected and source.stem not in UNPREDICTABLE:
        return Outcome("wrong", "printed something else")
    return outcome


def read_exceptions() -> dict[str, str]:
    lines = [line.split() for line in EXCEPTIONS.read_text().splitlines() if line and not line.startswith("#")]
    assert all(words[1] in ("refused", "fault") and len(words) > 2 for words in lines)
    return {words[0]: words[1] for words in lines}


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one program in N")
    parser.add_argument("names", nargs="*", help="take only these, as in pr12345")
    options = parser.parse_args()
    unpack()
    everything = sorted(SUITE.glob("gcc.c-torture/execute/*.c"))
    chosen = [source for source in everything[:: options.every] if not options.names or source.stem in options.names]

    exceptions = read_exceptions() if options.sandboxed is in_capability_sandbox else {}
    counts: Counter[str] = Counter()
    surprises = 0
    for source, outcome in in_parallel(partial(try_program, options.sandboxed), chosen, options.jobs):
        if outcome is not None:
            counts[outcome.kind] += 1
            if outcome.kind != (expected := exceptions.get(source.stem, "passed")):
                surprises += 1
                print(f"{source.stem}: {outcome.kind}, not {expected}. {outcome.detail}", flush=True)

    share = counts["passed"] / max(counts.total(), 1)
    print(f"Of {len(chosen)} programs, {counts.total()} pass with clang. In a sandbox: {dict(counts)}, {share:.1%}.")
    return int(surprises != 0 or counts.total() == 0 or (chosen == everything and share < REQUIRED_SHARE))


if __name__ == "__main__":
    sys.exit(main())
