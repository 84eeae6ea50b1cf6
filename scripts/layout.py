#!/usr/bin/env python3
"""Checks the rules of docs/architecture.md that the compiler cannot: folders include each other in one direction, what
depends on the processor or on the JDK's internals stays in its folder, and no JNI handler uses an unchecked value."""

import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = re.compile(r"\.(c|cc|h|S)$")
TEST = re.compile(r"^(tests|bench|examples)/|_(test|fuzz)\.|/(testing|test_libraries)/")
INCLUDE = re.compile(r'^\s*#\s*include "([^"]+)"', re.MULTILINE)

# What it is, how to know it, the folders that are searched, and the one that may hold it.
CONFINED = [
    (
        "x86-64",
        re.compile(
            r"\b(__)?asm(__)?\s*(volatile\b|__volatile__|goto\b)|\bREG_[A-Z]|_mm_|__builtin_ia32|__seg_gs|X86_64"
            r"|\bSYS_(open|creat|l?stat|access|dup2|pipe|poll|select|epoll_(create|wait)|eventfd|v?fork|u?time|utimes)\b"
        ),
        ("jvm/", "libcheri-jni/"),
        "libcheri-jni/arch/",
    ),
    (
        "the JDK's internals",
        re.compile(r'"[^"\n]*(jdk[/.]internal|sun[/.]nio|gHotSpot|JVM_[A-Z][a-z])'),
        ("jvm/",),
        "jvm/jdk/",
    ),
]

# The compiler's other folders need no review, so these may use nothing of theirs.
TRUSTED_COMPILER = ("compiler/emit/", "compiler/ir/", "compiler/verifier/")

# Handlers have the JVM's JNIEnv, so they get no way to take a sandbox's value out of its type but a check.
HANDLERS = "jvm/boundary/functions/"
UNCHECKED = re.compile(r"\b(unchecked|bit_cast|memcpy)\b")


def sources() -> dict[str, str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    wanted = (name for name in names if SOURCE.search(name) and not TEST.search(name) and (ROOT / name).is_file())
    return {name: (ROOT / name).read_text() for name in wanted}


def cycles(files: dict[str, str]) -> Iterator[str]:
    examples: dict[Path, dict[Path, str]] = defaultdict(dict)
    for name, text in files.items():
        for included in INCLUDE.findall(text):
            if included in files and Path(included).parent != Path(name).parent:
                examples[Path(name).parent].setdefault(Path(included).parent, f"{name} includes {included}")
    while True:
        try:
            graphlib.TopologicalSorter(examples).prepare()
            return
        except graphlib.CycleError as error:
            folders = error.args[1][::-1]
            steps = [examples[user].pop(used) for user, used in zip(folders, folders[1:], strict=False)]
            yield "folders include each other in a circle:\n  " + "\n  ".join(steps)


def strays(files: dict[str, str]) -> Iterator[str]:
    for what, pattern, searched, home in CONFINED:
        for name, text in files.items():
            if name.startswith(searched) and not name.startswith(home):
                if found := pattern.search(text):
                    yield f"{name}: {found.group()} depends on {what}, so it belongs in {home}"
                elif what == "x86-64" and name.endswith(".S"):
                    yield f"{name}: assembly belongs in {home}"


def unchecked_uses(files: dict[str, str]) -> Iterator[str]:
    for name, text in files.items():
        if name.startswith(HANDLERS) and name.endswith(".cc") and (found := UNCHECKED.search(text)):
            yield f"{name}: a handler may not use {found.group()}. Add a check to jvm/boundary/checks/"


def unsafe_onces(files: dict[str, str]) -> Iterator[str]:
    for name, text in files.items():
        if name.startswith(("jvm/", "libcheri-jni/")) and "std::once_flag" in text:
            yield f"{name}: an exception in std::call_once would abort the JVM. Use libcheri-jni/support/once.h"


def untrusted_includes(files: dict[str, str]) -> Iterator[str]:
    for name, text in files.items():
        for included in INCLUDE.findall(text) if name.startswith(TRUSTED_COMPILER) else []:
            if included.startswith("compiler/") and not included.startswith(TRUSTED_COMPILER):
                yield f"{name} is trusted, so it may not include {included}"


def main() -> int:
    files = sources()
    checks = (cycles, strays, unchecked_uses, unsafe_onces, untrusted_includes)
    problems = [problem for check in checks for problem in check(files)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
