"""Builds and runs a C program with plain clang or in a sandbox."""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
CHERI_JNI = BUILD / "bin/cheri-jni"
FAULTED = 134

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    """`kind` is "passed", "refused" by the compiler, "fault" in a sandbox, "wrong", "crashed" or "slow"."""

    kind: str
    detail: str = ""
    output: str = ""


Sandboxed = Callable[[Sequence[str | Path], int], Outcome]


def run(command: Sequence[str | Path], directory: str, seconds: int) -> subprocess.CompletedProcess[str]:
    """Limits processor time, which does not depend on how busy the machine is."""
    with subprocess.Popen(
        command,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds + 1))
        output, errors = process.communicate()
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


def judge(result: subprocess.CompletedProcess[str]) -> Outcome:
    detail = " | ".join(line.strip() for line in result.stderr.splitlines()[:3]) or f"status {result.returncode}"
    if result.returncode == 0:
        return Outcome("passed", output=result.stdout)
    if result.returncode == -24:  # SIGXCPU
        return Outcome("slow")
    if result.returncode < 0:
        return Outcome("crashed", detail)
    # These programs call abort when they get a wrong answer.
    is_fault = result.returncode == FAULTED and "abort" not in result.stderr.partition("\n")[0]
    return Outcome("fault" if is_fault else "wrong", detail, result.stdout)


def build_and_run(
    compiler: Sequence[str | Path], runner: Sequence[str | Path], flags: Sequence[str | Path], seconds: int
) -> Outcome:
    with tempfile.TemporaryDirectory() as directory:
        built = run([*compiler, *flags, "-lm", "-o", "program"], directory, 1800)
        if built.returncode != 0:
            errors = [line for line in built.stderr.splitlines() if "error" in line] or built.stderr.splitlines()
            crashed = built.returncode != 1 or "internal error" in built.stderr
            return Outcome("crashed" if crashed else "refused", " | ".join(errors[:2]))
        return judge(run([*runner, "./program"], directory, seconds))


def in_capability_sandbox(flags: Sequence[str | Path], seconds: int) -> Outcome:
    return build_and_run([CHERI_JNI, "cc"], [CHERI_JNI, "run", "write=."], flags, seconds)


def in_translated_sandbox(flags: Sequence[str | Path], seconds: int) -> Outcome:
    """As a shared library of plain clang's, in a JVM."""
    linker = ["-fuse-ld=lld", "-Wl,-Bsymbolic,--wrap=exit", BUILD / "tests/conformance/libprogram_main.a"]
    compiler = ["clang-19", "-shared", "-fPIC", "-uJava_Program_run", *linker]
    java = [BUILD / "bin/java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    sandbox = ["--enable-native-access=ALL-UNNAMED", "-Xsandbox-jni:libs=*,isolation=translated,write=."]
    return build_and_run(compiler, [*java, *sandbox, "-cp", BUILD / "tests/conformance", "Program"], flags, seconds)


def native(flags: Sequence[str | Path], seconds: int) -> Outcome:
    """Remembered for as long as the flags, and the files among them, stay the same."""
    digest = hashlib.sha256(repr(seconds).encode())
    for flag in flags:
        digest.update(flag.read_bytes() if isinstance(flag, Path) else flag.encode())
    saved = BUILD / "tests/conformance/native" / digest.hexdigest()
    if not saved.exists():
        outcome = build_and_run(["clang-19", "-fuse-ld=lld"], [], flags, seconds)
        save(saved, json.dumps(asdict(outcome)))
    return Outcome(**json.loads(saved.read_text()))


def save(path: Path, text: str) -> None:
    """All of it or none, as a long run may be interrupted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-j", "--jobs", type=int, default=1, help="programs to build at once")
    parser.add_argument(
        "--translated",
        dest="sandboxed",
        action="store_const",
        const=in_translated_sandbox,
        default=in_capability_sandbox,
        help="use translated sandboxes, not capability ones",
    )
    return parser


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[tuple[Item, Result]]:
    work = list(items)
    with ThreadPoolExecutor(jobs) as pool:
        for done, pair in enumerate(zip(work, pool.map(function, work), strict=True), 1):
            if done % 100 == 0:
                print(f"{done} of {len(work)}", file=sys.stderr, flush=True)
            yield pair
