#!/usr/bin/env python3
"""Measures parts of docs/performance.md, by default all, and rewrites their figures. Needs `make -f bench/Makefile`.

A table that draws on several parts, as the README's does, is rewritten once all of them have been measured."""

import argparse
import math
import os
import platform
import re
import statistics
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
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


@cache
def results() -> dict[tuple[str, str, str], Timing]:
    """A later line replaces an earlier one. JMH also passes on what its forks log."""
    file = ROOT / "build/bench/results.tsv"
    rows = (line.split("\t") for line in (file.read_text() if file.exists() else "").splitlines() if "\t" in line)
    return {(jdk, case, variant): Timing(*map(float, figures)) for jdk, case, variant, *figures in rows}


def ratio(jdk: str, case: str, variant: str) -> float:
    return results()[jdk, case, variant].wall / results()[jdk, case, "PLAIN"].wall


def times(value: float) -> str:
    if math.isnan(value):
        return ""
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


def sqlite_over_wasm2c(jdk: str) -> float:
    return ratio(jdk, "Compute.run sqlite", "CAPABILITY") / ratio(jdk, "Compute.run sqlite", "WASM2C")


def method_over_global(jdk: str) -> float:
    method, whole = (results()[jdk, f"Gzip.expandIn{scope}Scope 65536", "CAPABILITY"] for scope in ("Method", "Global"))
    return method.wall / whole.wall


def added_to_rocksdb_start(jdk: str) -> float:
    translated, plain = (results()[jdk, "start RocksDB", variant].wall for variant in ("TRANSLATED", "PLAIN"))
    return (translated - plain) / results()[jdk, "start", "PLAIN"].wall


CAPABILITY_TARGETS: list[Target] = [
    ("Empty call, Global scope", 2.5, of("Calls.empty 1", "CAPABILITY")),
    ("Empty call, Method scope", 100, of("Calls.emptyInMethodScope 1", "CAPABILITY")),
    ("Empty call, Object scope", 6, of("Calls.instances 1", "CAPABILITY")),
    ("One JNI call, `GetArrayLength`", 2.5, of("Calls.oneJniCall 1", "CAPABILITY")),
    ("Matrix 4x4 (2.5x on JDK 17)", 1.6, of("Matrices.multiply 4", "CAPABILITY")),
    ("Matrix 50x50", 1.10, of("Matrices.multiply 50", "CAPABILITY")),
    ("Get and release a 1 MB `int[]`", 0.01, of("Calls.getAndRelease 262144", "CAPABILITY")),
    ("zlib, lz4 and stb_image, geometric mean", 1.08, mean_of_compute("CAPABILITY")),
    ("The same, over wasm2c", 1, lambda jdk: mean_of_compute("CAPABILITY")(jdk) / mean_of_compute("WASM2C")(jdk)),
    ("SQLite in memory", 1.65, of("Compute.run sqlite", "CAPABILITY")),
    ("The same, over wasm2c", 1, sqlite_over_wasm2c),
    ("zlib decompression of 64 KB, Method over Global scope", 1.03, method_over_global),
    ("`getpid`", 1.2, of("Calls.systemCall 1", "CAPABILITY")),
    ("64 threads reading one `int[1024]`", 1, of("Calls.read 1024 threads=64", "CAPABILITY")),
]
TRANSLATED_TARGETS: list[Target] = [
    ("Empty call", 6, of("Calls.empty 1", "TRANSLATED")),
    ("Empty downcall", 10, lambda jdk: ratio(jdk, "Downcalls.empty 1", "TRANSLATED") if jdk == JDKS[0] else math.nan),
    ("zlib", 1.25, of("Compute.run zlib", "TRANSLATED")),
    ("lz4", 1.25, of("Compute.run lz4", "TRANSLATED")),
    ("stb_image", 1.25, of("Compute.run image", "TRANSLATED")),
    ("SQLite in memory", 1.25, of("Compute.run sqlite", "TRANSLATED")),
    ("Those four over wasm2c, geometric mean", 1, translated_over_wasm2c),
    ("Added to a RocksDB program's start, over a bare JVM's start", 3, added_to_rocksdb_start),
]
PROCESS_TARGETS: list[Target] = [
    ("Empty call, a core free", 40, of("Calls.empty 1", "PROCESS")),
    ("Matrix 50x50", 1.15, of("Matrices.multiply 50", "PROCESS")),
    ("zstd-jni, level 3, 64 KB arrays", 1.10, of("Libraries.zstdBlock 65536", "PROCESS")),
    ("zstd-jni, 8 KB writes from a 1 MB array", 1.5, of("Libraries.zstdStream 8192", "PROCESS")),
    ("sqlite-jdbc, batch insert and row-by-row read", 2.5, of("Libraries.sqlite 1000", "PROCESS")),
    ("Start-up added, over a bare JVM's start", 0.5, lambda jdk: ratio(jdk, "start", "PROCESS") - 1),
]

# Idle is one thread, and loaded is eight.
IDLE, LOADED = 1, 8

# Each case's title, and its targets by variant and number of threads.
LOAD_TARGETS: dict[str, tuple[str, dict[tuple[str, int], float]]] = {
    "sqlite": (
        "sqlite-jdbc, a query of ten rows",
        {("TRANSLATED", IDLE): 2, ("TRANSLATED", LOADED): 2, ("PROCESS", LOADED): 30},
    ),
    "sqlite-rebuilt": ("The same query, with sqlite-jdbc 3.40 over a `sandbox_file`", {}),
    "rocksdb": ("RocksDB, one `get`", {("TRANSLATED", LOADED): 1.8, ("PROCESS", LOADED): 12}),
    "lz4": ("lz4, 4 KB there and back", {("TRANSLATED", LOADED): 1.5, ("PROCESS", LOADED): 5}),
    "zstd": ("zstd, 64 KB there and back", {("TRANSLATED", LOADED): 1.35, ("PROCESS", LOADED): 1.3}),
    "jdk-jpeg": ("`ImageIO.read` of a 1024x768 JPEG under `jdk=`", {("TRANSLATED", LOADED): 1.4}),
    "jdk-zip": ("`GZIPInputStream`, 64 KB under `jdk=`", {("TRANSLATED", LOADED): 1.4}),
}


def load_times(case: str, threads: int) -> dict[str, float]:
    """Each variant's best run."""
    best: dict[str, float] = {}
    for line in (ROOT / f"build/bench/load/{case}/{threads}").read_text().splitlines():
        _, variant, wall, _ = line.split("\t")
        best[variant] = min(best.get(variant, math.inf), float(wall))
    return best


def load_cell(case: str, variant: str, threads: int, goal: float | None = None) -> str:
    best = load_times(case, threads)
    if variant == "PLAIN" or variant not in best:
        return duration(best[variant]) if variant in best else ""
    figure = best[variant] / best["PLAIN"]
    return times(figure) + ("" if goal is None else f" ({goal:g}x, {verdict(figure, goal)})")


def under_load() -> str:
    variants = [variant for variant in NAMES if any(variant in load_times(case, LOADED) for case in LOAD_TARGETS)]
    columns = [(variant, threads) for variant in variants for threads in (IDLE, LOADED)]
    titles = [f"{NAMES[variant]}, idle" if threads == IDLE else "loaded" for variant, threads in columns]
    rows = [
        [title, *(load_cell(case, *column, goals.get(column)) for column in columns)]
        for case, (title, goals) in LOAD_TARGETS.items()
    ]
    return f"{hardware()}\n\n{table(['Work', *titles], rows)}"


def verdict(figure: float, goal: float) -> str:
    return "met" if figure <= goal else "**missed**"


def targets(kind: str, goals: list[Target]) -> str:
    rows = [
        [name, *(times(figure(jdk)) for jdk in JDKS), f"{goal:g}x", verdict(figure(JDKS[0]), goal)]
        for name, goal, figure in goals
    ]
    titles = [kind, *(f"JDK {jdk}" for jdk in JDKS), "Target", f"On JDK {JDKS[0]}"]
    return f"{hardware()}\n\n{table(titles, rows)}"


def headlines() -> str:
    jdk, kinds = JDKS[0], ("CAPABILITY", "TRANSLATED", "PROCESS")
    plain, wasm2c = absolute("Calls.empty 1", "PLAIN"), times(mean_of_compute("WASM2C")(jdk))
    rows = [
        [f"An empty call ({plain} plain)", *(times(ratio(jdk, "Calls.empty 1", kind)) for kind in kinds)],
        [f"zlib, lz4 and stb_image (wasm2c: {wasm2c})", *(times(mean_of_compute(kind)(jdk)) for kind in kinds)],
        ["SQLite, all in C", *(times(ratio(jdk, "Compute.run sqlite", kind)) for kind in kinds)],
    ]
    for case, (title, _) in LOAD_TARGETS.items():
        pairs = ([load_cell(case, kind, threads) for threads in (IDLE, LOADED)] for kind in kinds)
        rows.append([f"{title}: idle / loaded", *(" / ".join(filter(None, pair)) for pair in pairs)])
    return table(["", *(NAMES[kind] for kind in kinds)], rows)


def cases(pattern: str) -> list[str]:
    return list(dict.fromkeys(case for jdk, case, _ in results() if jdk == JDKS[0] and re.fullmatch(pattern, case)))


def variants_of(chosen: list[str]) -> list[str]:
    return [variant for variant in NAMES if any((JDKS[0], case, variant) in results() for case in chosen)]


def comparison(pattern: str, cell: Callable[[str, str], str]) -> str:
    chosen = cases(pattern)
    variants = variants_of(chosen)
    rows = [
        [f"`{case}`", *(cell(case, variant) if (JDKS[0], case, variant) in results() else "" for variant in variants)]
        for case in chosen
    ]
    return f"{machine(chosen)}\n\n{table(['Case', *(NAMES[variant] for variant in variants)], rows)}"


def absolute(case: str, variant: str) -> str:
    return duration(results()[JDKS[0], case, variant].wall)


def relative(case: str, variant: str) -> str:
    return absolute(case, variant) if variant == "PLAIN" else times(ratio(JDKS[0], case, variant))


def with_processor(case: str, variant: str) -> str:
    return f"{absolute(case, variant)} ({duration(results()[JDKS[0], case, variant].processor)})"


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


def machine(chosen: list[str]) -> str:
    spreads = sorted(timing.spread for (_, case, _), timing in results().items() if case in chosen)
    return (
        f"{hardware()} Within one case, the standard deviation\nis {statistics.median(spreads):.0%} of the mean at the "
        f"median, and {spreads[math.floor(0.9 * len(spreads))]:.0%} at the 90th percentile."
    )


def plots(pattern: str) -> str:
    pictures = [
        plot("matrix", "Matrices.multiply", "Matrix multiplication", "side"),
        plot("compress", "Gzip.compress", "zlib compression, Global scope", "bytes"),
        plot("expand", "Gzip.expandInMethodScope", "zlib decompression, Method scope", "bytes"),
    ]
    return "\n\n".join([machine(cases(pattern)), *pictures])


# Each part but `load` has a pattern for the whole names of its cases, and a way to show them.
PARTS: dict[str, tuple[str, Callable[[str], str]]] = {
    "calls": (
        r"Calls\.(empty\w*|threeReferences|oneJniCall|getAndRelease|systemCall) 1|Downcalls\..*|start.*",
        lambda pattern: comparison(pattern, absolute),
    ),
    "java": (r"(Echo|RawAccess|Domains)\..*", lambda pattern: comparison(pattern, absolute)),
    "compute": (r"Compute\..*", lambda pattern: comparison(pattern, relative)),
    "plots": (r"(Matrices|Gzip)\..*", plots),
    "growth": (
        r"Calls\.(getAndRelease \d\d+|read .*|references .*|instances .*)",
        lambda pattern: comparison(pattern, absolute),
    ),
    "processor": (r"Calls\.empty 1 .*|Libraries\..*", lambda pattern: comparison(pattern, with_processor)),
}

# The older JDK runs only the cases that have a target.
WITH_TARGET = (
    r"(Calls.empty|Scope|instances|JniCall|systemCall) 1$|multiply (4|50)$|262144$|Scope 65536|Compute|threads=64"
    r"|^Lib.*\d$|start"
)

SUMMARIES: list[tuple[Path, str, Callable[[], str]]] = [
    (PAGE, "capability", lambda: targets("Capability sandbox", CAPABILITY_TARGETS)),
    (PAGE, "translated", lambda: targets("Translated sandbox", TRANSLATED_TARGETS)),
    (PAGE, "process", lambda: targets("Process sandbox", PROCESS_TARGETS)),
    (ROOT / "README.md", "speed", headlines),
]


def measure(part: str) -> None:
    if part == "load":
        runs = [f"{case}/{threads}" for case in LOAD_TARGETS for threads in (IDLE, LOADED)]
        subprocess.run([ROOT / "bench/load", *runs], check=True)
        return
    whole_name = f"(?:{PARTS[part][0]})$"
    subprocess.run([ROOT / "bench/run", f"^{whole_name}", JDKS[0]], check=True)
    subprocess.run([ROOT / "bench/run", f"^(?=.*(?:{WITH_TARGET})){whole_name}", JDKS[1]], check=True)
    results.cache_clear()


def rewrite(page: Path, name: str, figures: str) -> None:
    before, rest = page.read_text().split(f"<!-- {name} -->\n")
    page.write_text(f"{before}<!-- {name} -->\n{figures}\n{rest[rest.index('<!-- end -->') :]}")


def main() -> None:
    names = ["load", *PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    parser.add_argument("--measured", action="store_true", help="use the figures that build/bench has already")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(names):
        parser.error(f"there is no part {unknown.pop()}. The parts are {', '.join(names)}")
    for part in options.parts or names:
        if not options.measured:
            measure(part)
        rewrite(PAGE, part, under_load() if part == "load" else PARTS[part][1](PARTS[part][0]))
    for page, name, figures in SUMMARIES:
        try:
            rewrite(page, name, figures())
        except (KeyError, FileNotFoundError) as missing:
            print(f"The table `{name}` of {page.name} stays as it is, for want of a measurement: {missing}")


if __name__ == "__main__":
    main()
