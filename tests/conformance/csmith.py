#!/usr/bin/env python3
"""Runs Csmith's random programs in sandboxes: each must give the checksum that it gives with plain clang."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from toolchains import BUILD, Outcome, Sandboxed, command_line, in_parallel, native, run, save

PROGRAMS = BUILD / "tests/conformance/csmith"
FLAGS: list[str | Path] = [
    "-w",
    "-I/usr/include/csmith",
    "-include",
    Path(__file__).resolve().with_name("csmith_output.h"),
]
NATIVE_SECONDS = 1


def generate(seed: int) -> Path:
    source = PROGRAMS / f"{seed}.c"
    if not source.exists():
        with tempfile.TemporaryDirectory() as directory:  # Csmith leaves a file where it runs.
            result = run(["csmith", "--seed", str(seed), "--max-funcs", "4"], directory, 600)
        result.check_returncode()
        save(source, result.stdout)
    return source


def try_seed(sandboxed: Sandboxed, seed: int) -> tuple[Outcome, Outcome] | None:
    """Nothing if the program does not end, as about one in ten does not."""
    source = generate(seed)
    expected = native(["-O0", *FLAGS, source], NATIVE_SECONDS)
    if expected.kind != "passed":
        return None
    # Unoptimised, every access that the source makes gets checked.
    return expected, sandboxed(["-O0" if seed % 4 == 0 else "-O2", *FLAGS, source], 100 * NATIVE_SECONDS)


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--count", type=int, default=1000, help="programs to compare")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    options = parser.parse_args()

    compared = different = 0
    next_seed = options.seed
    while compared < options.count:
        if next_seed - options.seed > 2 * options.count + 10:
            sys.exit("Most programs fail with plain clang. Is libcsmith-dev installed?")
        seeds = range(next_seed, next_seed + options.count - compared)
        next_seed = seeds.stop
        for seed, outcomes in in_parallel(partial(try_seed, options.sandboxed), seeds, options.jobs):
            if outcomes is not None:
                compared += 1
                if outcomes[0] != outcomes[1]:
                    different += 1
                    print(f"{generate(seed)}: expected {outcomes[0].output.strip()}, got {outcomes[1]}", flush=True)
    print(f"{compared - different} of {compared} programs give the same checksum (seeds below {next_seed}).")
    return int(different != 0)


if __name__ == "__main__":
    sys.exit(main())
