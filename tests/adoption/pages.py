"""Runs the commands in a Markdown page.

- Every `sh` block runs, in order, in one `bash -e`.
- A `text` block that directly follows one is its output. Its lines must appear in order; `...` matches anything.
- A block whose first line is a comment holding just a file name is written to that file.
- On the line before a block, `<!-- fails -->` expects a non-zero status, and `<!-- not run: REASON -->` skips it.
"""

import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import run

BLOCK = re.compile(r"^(?:<!-- (?P<mark>[^\n]*) -->\n+)?```(?P<language>\w*)\n(?P<body>.*?)^```$", re.M | re.S)
FILE_NAME = re.compile(r"(?://|#|<!--) ([\w-]+\.\w+)(?: -->)?\n")


@dataclass
class Step:
    commands: str
    fails: bool = False
    expected: str = ""


def steps_of(page: str) -> list[Step]:
    steps = []
    end_of_commands = None
    for block in BLOCK.finditer(page):
        mark, language, body = block["mark"] or "", block["language"], block["body"]
        if mark.startswith("not run: "):
            continue
        if language == "sh":
            steps.append(Step(body, fails=mark == "fails"))
            end_of_commands = block.end()
        elif language == "text" and end_of_commands and not page[end_of_commands : block.start()].strip():
            steps[-1].expected = body
        elif name := FILE_NAME.match(body):
            steps.append(Step(f"printf %s {shlex.quote(body)} > {name[1]}\n"))
    return steps


def first_missing_line(expected: str, output: str) -> str | None:
    lines = iter(output.splitlines())
    for wanted in filter(None, map(str.strip, expected.splitlines())):
        pattern = ".*".join(map(re.escape, wanted.split("...")))
        if not any(re.fullmatch(pattern, line.strip()) for line in lines):
            return wanted
    return None


def run_page(page: Path, directory: Path, environment: dict[str, str]) -> str:
    """Gives all the output, or raises AssertionError at the first step that does not do what the page says."""
    steps = steps_of(page.read_text())
    assert steps, f"{page} has no commands"
    with tempfile.TemporaryDirectory() as logs:
        script = "ulimit -c 0\n"
        for number, step in enumerate(steps):
            script += f"exec > {logs}/{number} 2>&1\n"
            script += (
                f"set +e\n(set -e\n{step.commands})\nstatus=$?\nset -e\n((status))\n" if step.fails else step.commands
            )
            script += f"(($? == 0))\ntouch {logs}/{number}.done\n"
        run("bash", "-e", "-o", "pipefail", "-c", script, status=None, cwd=directory, env=environment)
        everything = ""
        for number, step in enumerate(steps):
            output = Path(logs, str(number)).read_text(errors="replace")
            where = f"{page.name}:\n{step.commands}"
            assert Path(logs, f"{number}.done").exists(), f"{where}ended with the wrong status:\n{output}"
            missing = first_missing_line(step.expected, output)
            assert missing is None, f"{where}did not print\n{missing}\nbut\n{output}"
            everything += output
    return everything
