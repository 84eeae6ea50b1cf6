#!/usr/bin/env python3
"""Builds real libraries from unmodified source, natively and for a sandbox. Their drivers must print the same."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from toolchains import ROOT, Sandboxed, command_line, in_parallel, native

LIBRARIES = ["sqlite", "lz4", "stb_image"]
SECONDS = 120


def fetch(package: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/fetch-source", package], text=True).strip())


def flags_for(library: str) -> list[str | Path]:
    flags: list[str | Path] = ["-O2", "-w", Path(__file__).resolve().with_name(f"{library}_driver.c")]
    if library == "sqlite":
        source = fetch("sqlite3")
        # A capability sandbox can neither load code nor start threads.
        options = ["-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_MAX_WORKER_THREADS=0", "-DSQLITE_ENABLE_MATH_FUNCTIONS"]
        return [*flags, *options, f"-I{source}", source / "sqlite3.c"]
    if library == "lz4":
        source = fetch("lz4") / "lib"
        return [*flags, f"-I{source}", *(source / f"{name}.c" for name in ("lz4", "lz4hc", "lz4frame", "xxhash"))]
    return [*flags, "-I/usr/include/stb"]


def compare(sandboxed: Sandboxed, library: str) -> tuple[bool, str]:
    flags = flags_for(library)
    expected = native(flags, SECONDS)
    if expected.kind != "passed" or not expected.output:
        return False, f"natively, {expected}"
    outcome = sandboxed(flags, SECONDS)
    if outcome != expected:
        return False, f"expected\n{expected.output}got {outcome.kind} {outcome.detail}\n{outcome.output}"
    return True, f"the same {len(expected.output.splitlines())} lines"


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("names", nargs="*", default=LIBRARIES, help=f"some of {', '.join(LIBRARIES)}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(LIBRARIES):
        parser.error(f"no such library: {', '.join(unknown)}")
    all_same = True
    for library, (same, report) in in_parallel(partial(compare, options.sandboxed), options.names, options.jobs):
        print(f"{library}: {report}", flush=True)
        all_same &= same
    return int(not all_same)


if __name__ == "__main__":
    sys.exit(main())
