"""The getting-started pages and the examples do what they say, from an installation."""

import re
import shutil
import unittest

from pages import run_page
from support import JDKS, SOURCE, ScratchTest, environment, install, repository_without_us


class PagesTest(ScratchTest):
    def check(self, page: str, start_from: str | None = None) -> str:
        prefix = install(self.scratch / "prefix")
        repository = repository_without_us(self.folder("repository"))
        output = ""
        for jdk in JDKS:
            directory = self.folder(f"jdk{jdk}")
            if start_from:
                shutil.copytree(SOURCE / start_from, directory, dirs_exist_ok=True, ignore=lambda *_: ["target"])
            variables = environment(jdk, prefix)
            variables["MAVEN_OPTS"] += f" -Dmaven.repo.local={repository}"
            output += run_page(SOURCE / page, directory, variables)
        # JDK 25 names the class that uses native code without permission.
        self.assertNotRegex(output, r"WARNING: .*(cherijni|cheri-jni\.jar|com\.example)")
        return output

    def test_capability_sandboxes(self) -> None:
        self.assertNotIn("WARNING", self.check("docs/getting-started-capability.md"))

    def test_process_sandboxes(self) -> None:
        self.check("docs/getting-started-process.md")

    def test_examples(self) -> None:
        self.check("examples/README.md", start_from="examples")


class LinkTest(unittest.TestCase):
    def test_links_lead_somewhere(self) -> None:
        links = [
            (page, target)
            for page in [SOURCE / "README.md", SOURCE / "examples/README.md", *SOURCE.glob("docs/*.md")]
            for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
        ]
        self.assertGreater(len(links), 50)
        self.assertEqual([], [(page.name, target) for page, target in links if not (page.parent / target).exists()])


class RunnerTest(ScratchTest):
    def run_text(self, text: str) -> str:
        (self.scratch / "page.md").write_text(text)
        return run_page(self.scratch / "page.md", self.scratch, environment())

    def test_files_state_and_marks(self) -> None:
        page = "```c\n// a.c\nint a;\n```\n```sh\nx=a.c\n```\n<!-- not run: it fails -->\n```sh\nfalse\n```\n"
        page += "<!-- fails -->\n```sh\ncat $x\nfalse\necho unreached\n```\n\n```text\nint ...;\n```\n"
        self.assertEqual("// a.c\nint a;\n", self.run_text(page))

    def test_a_wrong_page_fails(self) -> None:
        for page, complaint in [
            ("```sh\nfalse\ntrue\n```\n", "wrong status"),
            ("```sh\nfalse && true\n```\n", "wrong status"),
            ("<!-- fails -->\n```sh\ntrue\n```\n", "wrong status"),
            ("```sh\necho a; echo b\n```\n```text\nb\na\n```\n", "did not print\na"),
            ("Only words.\n", "has no commands"),
        ]:
            with self.subTest(page), self.assertRaisesRegex(AssertionError, complaint):
                self.run_text(page)
