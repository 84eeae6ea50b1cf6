#!/usr/bin/env python3
"""Runs clang-tidy on the given C and C++ files.

Nearly all of clang-tidy's time goes into system headers, so a subsystem's C++ files are checked as one unit.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
FLAGS_WITH_VALUE = ("-isystem", "-idirafter", "-include", "-target")
KEPT_PREFIXES = ("-I", "-D", "-U", "-std=", "-nostd", "-ffreestanding", "-fno-builtin", "--target=", "-m")

Flag = tuple[str, ...]


def recorded_flags() -> dict[Path, list[Flag]]:
    """The flags that decide how each file that CMake compiles is parsed."""
    result = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = iter(shlex.split(entry["command"]))
        flags: list[Flag] = []
        for word in words:
            if word == "-Xclang":  # Precompiled headers, which need not have been built.
                next(words)
            elif word in FLAGS_WITH_VALUE:
                flags.append((word, next(words)))
            elif word.startswith(KEPT_PREFIXES):
                flags.append((word,))
        file = Path(entry["file"])
        # CMake compiles most targets as one generated file, which includes the real ones.
        included = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
        result.update({Path(each): flags for each in included})
    return result


def fallback_flags(file: Path) -> list[Flag]:
    """For files that only a custom command compiles: sandbox classes and their plain twins."""
    cache = dict(line.split("=", 1) for line in (BUILD / "CMakeCache.txt").read_text().splitlines() if "=" in line)
    jdk = cache["CHERI_JNI_TEST_JDK:PATH"]
    flags: list[Flag] = [(f"-I{ROOT}",), ("-isystem", f"{jdk}/include"), ("-isystem", f"{jdk}/include/linux")]
    flags += [("-isystem", str(directory)) for directory in sorted(BUILD.glob("third-party/*/"))]
    flags += [("-idirafter", str(directory)) for directory in sorted(BUILD.glob("lib/cheri-jni/**/include/"))]
    flags.append(("-idirafter", "/usr/include/stb"))
    return [*flags, ("-std=c++20",)] if file.suffix == ".cc" else flags


def tidy(job: tuple[Path, list[Flag]]) -> bool:
    file, flags = job
    command = ["clang-tidy-19", "--quiet", str(file), "--", "-w", *(word for flag in flags for word in flag)]
    if not file.is_relative_to(ROOT) or file.is_relative_to(BUILD):
        command.insert(1, f"--config-file={config_for(file)}")
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=BUILD)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def config_for(unit: Path) -> Path:
    """The .clang-tidy that governs the directory which a generated unit stands for."""
    directory = ROOT / unit.parent.relative_to(BUILD / "lint")
    return next(path / ".clang-tidy" for path in (directory, *directory.parents) if (path / ".clang-tidy").exists())


def subsystem_of(file: Path) -> Path:
    """Such as jvm/agent, with all its folders but those that have settings of their own."""
    parts = file.parent.relative_to(ROOT).parts
    return (
        file.parent
        if (file.parent / ".clang-tidy").exists()
        else ROOT.joinpath(*parts[: 1 if parts[0] == "compiler" else 2])
    )


def unit_for(directory: Path, files: list[Path]) -> Path:
    unit = BUILD / "lint" / directory.relative_to(ROOT) / "unit.cc"
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("".join(f'#include "{file}"\n' for file in files))
    return unit


def main(arguments: list[str]) -> int:
    recorded = recorded_flags()
    singles = []
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in (Path(argument).resolve() for argument in arguments):
        if file.suffix == ".cc" and not any(entry in file.read_text() for entry in ("int main(", "LLVMFuzzerTest")):
            groups[subsystem_of(file)].append(file)
        else:
            singles.append(file)

    def flags_of(files: list[Path]) -> list[Flag]:
        if not any(file in recorded for file in files):
            files = [file for file in recorded if file.parent == files[0].parent and file.suffix == ".cc"] or files
        flags = [flag for file in files for flag in recorded.get(file, [])] or fallback_flags(files[0])
        return list(dict.fromkeys(flags))

    jobs = [(unit_for(directory, files), flags_of(files)) for directory, files in groups.items()]
    jobs += [
        (file, flags_of([file]) if file.suffix == ".cc" else recorded.get(file) or fallback_flags(file))
        for file in singles
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(tidy, jobs))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
