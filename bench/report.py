#!/usr/bin/env python3
"""Rewrites the figures in docs/performance.md, and its plots, from build/bench/results.tsv and load.tsv. With the
argument `load`, it rewrites only the figures under load."""

import math
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/performance.md"
JDKS = ("25", "17")
NAMES = {
    "PLAIN": "Plain JNI",
    "COPY": "With a copy",
    "XCHECK": "-Xcheck:jni",
    "CAPABILITY": "Capability",
    "TRANSLATED": "Translated",
    "PROCESS": "Process",
    "WASM2C": "wasm2c",
    "ASAN": "AddressSanitizer",
}
COMPUTE = ("Compute.run zlib", "Compute.run lz4", "Compute.run image")
ALL_COMPUTE = (*COMPUTE, "Compute.run sqlite")


@dataclass(frozen=True)
class Timing:
    wall: float
    spread: float
    processor: float


def read_results() -> dict[tuple[str, str, str], Timing]:
    lines = (ROOT / "build/bench/results.tsv").read_text().splitlines()
    rows = (line.split("\t") for line in lines if "\t" in line)  # JMH also passes on what its forks log.
    return {(jdk, case, variant): Timing(*map(float, figures)) for jdk, case, variant, *figures in rows}


ONLY_LOAD = sys.argv[1:] == ["load"]
RESULTS = {} if ONLY_LOAD else read_results()


def ratio(jdk: str, case: str, variant: str) -> float:
    return RESULTS[jdk, case, variant].wall / RESULTS[jdk, case, "PLAIN"].wall


def times(value: float) -> str:
    return f"{value:,.0f}x" if value >= 100 else f"{value:#.3g}x"


def duration(nanoseconds: float) -> str:
    scale, unit = next(pair for pair in ((1e6, "ms"), (1e3, "µs"), (1, "ns")) if nanoseconds >= pair[0] or pair[0] == 1)
    return f"{nanoseconds / scale:#.3g}".rstrip(".") + f" {unit}"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])


Target = tuple[str, float, Callable[[str], float]]


def of(case: str, variant: str) -> Callable[[str], float]:
    return lambda jdk: ratio(jdk, case, variant)


def mean_of_compute(variant: str, chosen: tuple[str, ...] = COMPUTE) -> Callable[[str], float]:
    return lambda jdk: statistics.geometric_mean(ratio(jdk, case, variant) for case in chosen)


def translated_over_wasm2c(jdk: str) -> float:
    return mean_of_compute("TRANSLATED", ALL_COMPUTE)(jdk) / mean_of_compute("WASM2C", ALL_COMPUTE)(jdk)


def method_over_global(jdk: str) -> float:
    method, whole = (RESULTS[jdk, f"Gzip.expandIn{scope}Scope 65536", "CAPABILITY"] for scope in ("Method", "Global"))
    return method.wall / whole.wall


CAPABILITY_TARGETS: list[Target] = [
    ("Empty call, Global scope", 2.5, of("Calls.empty 1", "CAPABILITY")),
    ("Empty call, Method scope", 100, of("Calls.emptyInMethodScope 1", "CAPABILITY")),
    ("Matrix 4x4", 1.25, of("Matrices.multiply 4", "CAPABILITY")),
    ("Matrix 50x50", 1.10, of("Matrices.multiply 50", "CAPABILITY")),
    ("Get and release a 1 MB `int[]`", 0.01, of("Calls.getAndRelease 262144", "CAPABILITY")),
    ("zlib, lz4 and stb_image, geometric mean", 1.15, mean_of_compute("CAPABILITY")),
    ("The same, over wasm2c", 1, lambda jdk: mean_of_compute("CAPABILITY")(jdk) / mean_of_compute("WASM2C")(jdk)),
    ("SQLite in memory", 1.8, of("Compute.run sqlite", "CAPABILITY")),
    ("zlib decompression of 64 KB, Method over Global scope", 1.03, method_over_global),
    ("`getpid`", 1.2, of("Calls.systemCall 1", "CAPABILITY")),
    ("64 threads reading one `int[1024]`", 1, of("Calls.read 1024 threads=64", "CAPABILITY")),
]
TRANSLATED_TARGETS: list[Target] = [
    ("Empty call", 6, of("Calls.empty 1", "TRANSLATED")),
    ("zlib, lz4, stb_image and SQLite, geometric mean", 1.25, mean_of_compute("TRANSLATED", ALL_COMPUTE)),
    ("The same, over wasm2c", 1, translated_over_wasm2c),
]
PROCESS_TARGETS: list[Target] = [
    ("Empty call, a core free", 40, of("Calls.empty 1", "PROCESS")),
    ("Matrix 50x50", 1.15, of("Matrices.multiply 50", "PROCESS")),
    ("zstd-jni, level 3, 64 KB arrays", 1.10, of("Libraries.zstdBlock 65536", "PROCESS")),
    ("zstd-jni, 8 KB writes from a 1 MB array", 1.5, of("Libraries.zstdStream 8192", "PROCESS")),
    ("sqlite-jdbc, batch insert and row-by-row read", 2.5, of("Libraries.sqlite 1000", "PROCESS")),
    ("Start-up added, over a bare JVM's start", 0.5, lambda jdk: ratio(jdk, "start", "PROCESS") - 1),
]

# Each case's title, and its targets when translated and in a process.
LOAD_TARGETS: dict[str, tuple[str, float, float | None]] = {
    "sqlite/1": ("sqlite-jdbc, a query of ten rows, 1 thread", 2, None),
    "sqlite/8": ("The same, 8 threads", 2, 30),
    "rocksdb/8": ("RocksDB, one `get`, 8 threads", 1.8, 12),
    "lz4/8": ("lz4, 4 KB there and back, 8 threads", 1.5, 5),
    "zstd/8": ("zstd, 64 KB there and back, 8 threads", 1.35, 1.3),
    "jdk-jpeg/8": ("`ImageIO.read` of a 1024x768 JPEG under `jdk=`, 8 threads", 1.4, None),
    "jdk-zip/8": ("`GZIPInputStream`, 64 KB under `jdk=`, 8 threads", 1.4, None),
}


def under_load() -> str:
    best: dict[tuple[str, str], float] = {}
    for line in (ROOT / "build/bench/load.tsv").read_text().splitlines():
        case, variant, wall, _ = line.split("\t")
        best[case, variant] = min(best.get((case, variant), math.inf), float(wall))

    def cells(case: str, variant: str, goal: float | None) -> list[str]:
        figure = best[case, variant] / best[case, "PLAIN"]
        return [times(figure), "" if goal is None else f"{goal:g}x, {'met' if figure <= goal else '**missed**'}"]

    rows = [
        [title, duration(best[case, "PLAIN"]), *cells(case, "TRANSLATED", first), *cells(case, "PROCESS", second)]
        for case, (title, first, second) in LOAD_TARGETS.items()
        if (case, "PLAIN") in best
    ]
    return f"{hardware()}\n\n{table(['Work', 'Plain JNI', 'Translated', 'Target', 'Process', 'Target'], rows)}"


def targets(kind: str, goals: list[Target]) -> str:
    rows = [
        [name, *(times(figure(jdk)) for jdk in JDKS), f"{goal:g}x", "met" if figure(JDKS[0]) <= goal else "**missed**"]
        for name, goal, figure in goals
    ]
    return table([kind, *(f"JDK {jdk}" for jdk in JDKS), "Target", f"On JDK {JDKS[0]}"], rows)


def cases(pattern: str) -> list[str]:
    return list(dict.fromkeys(case for jdk, case, _ in RESULTS if jdk == JDKS[0] and re.fullmatch(pattern, case)))


def variants_of(chosen: list[str]) -> list[str]:
    return [variant for variant in NAMES if any((JDKS[0], case, variant) in RESULTS for case in chosen)]


def comparison(pattern: str, cell: Callable[[str, str], str]) -> str:
    chosen = cases(pattern)
    variants = variants_of(chosen)
    rows = [
        [f"`{case}`", *(cell(case, variant) if (JDKS[0], case, variant) in RESULTS else "" for variant in variants)]
        for case in chosen
    ]
    return table(["Case", *(NAMES[variant] for variant in variants)], rows)


def absolute(case: str, variant: str) -> str:
    return duration(RESULTS[JDKS[0], case, variant].wall)


def relative(case: str, variant: str) -> str:
    return absolute(case, variant) if variant == "PLAIN" else times(ratio(JDKS[0], case, variant))


def with_processor(case: str, variant: str) -> str:
    return f"{absolute(case, variant)} ({duration(RESULTS[JDKS[0], case, variant].processor)})"


def plot(name: str, benchmark: str, title: str, axis: str) -> str:
    chosen = cases(rf"{benchmark} \d+")
    variants = variants_of(chosen)[1:]
    script = [
        "set terminal svg size 640,300 background 'white' noenhanced",
        f"set output '{PAGE.parent}/plots/{name}.svg'",
        f"set title '{title}'; set xlabel '{axis}'; set ylabel 'time over plain JNI'; set logscale xy 2; set grid",
        "plot " + ", ".join(f"'-' with linespoints title '{NAMES[variant]}'" for variant in variants),
    ]
    for variant in variants:
        script += [*(f"{case.split()[1]} {ratio(JDKS[0], case, variant)}" for case in chosen), "e"]
    (PAGE.parent / "plots").mkdir(exist_ok=True)
    subprocess.run(["gnuplot"], input="\n".join(script), text=True, check=True)
    return f"![{title}](plots/{name}.svg)"


def hardware() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"Measured on {os.cpu_count()} cores of an {model}, Linux {platform.release().split('-')[0]}."


def machine() -> str:
    spreads = sorted(timing.spread for timing in RESULTS.values())
    return (
        f"{hardware()} Within one case, the standard deviation\nis {statistics.median(spreads):.0%} of the mean at the "
        f"median, and {spreads[math.floor(0.9 * len(spreads))]:.0%} at the 90th percentile."
    )


def idle_parts() -> dict[str, str]:
    return {
        "machine": machine(),
        "capability": targets("Capability sandbox", CAPABILITY_TARGETS),
        "translated": targets("Translated sandbox", TRANSLATED_TARGETS),
        "process": targets("Process sandbox", PROCESS_TARGETS),
        "compute": comparison(r"Compute\..*", relative),
        "call": comparison(r"Calls\.(empty\w*|threeReferences|oneJniCall|getAndRelease|systemCall) 1|start", absolute),
        "plots": "\n\n".join(
            [
                plot("matrix", "Matrices.multiply", "Matrix multiplication", "side"),
                plot("compress", "Gzip.compress", "zlib compression, Global scope", "bytes"),
                plot("expand", "Gzip.expandInMethodScope", "zlib decompression, Method scope", "bytes"),
            ]
        ),
        "growth": comparison(r"Calls\.(getAndRelease \d\d+|read .*|references .*|instances .*)", absolute),
        "processor": comparison(r"Calls\.empty .*|Libraries\..*", with_processor),
    }


def main() -> None:
    parts = {"load": under_load(), **({} if ONLY_LOAD else idle_parts())}
    page = PAGE.read_text()
    for name, part in parts.items():
        before, rest = page.split(f"<!-- {name} -->\n")
        page = f"{before}<!-- {name} -->\n{part}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
