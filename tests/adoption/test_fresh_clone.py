"""A clone of the last commit builds outside the checkout, does what the README says, and installs."""

import os

from pages import run_page
from support import SOURCE, ScratchTest, environment, run


class FreshCloneTest(ScratchTest):
    def test_readme_and_installation(self) -> None:
        clone = self.scratch / "clone"
        run("git", "clone", "-q", "--upload-pack=git -c safe.directory=* upload-pack", SOURCE.as_uri(), clone)

        # What make exported for this checkout must not reach the clone's.
        variables = environment(prefix=self.scratch / "nothing")
        for name in ("CCACHE_BASEDIR", "PREFIX", "DESTDIR", "FILE"):
            variables.pop(name, None)
        run("make", cwd=clone, env=variables)
        run_page(clone / "README.md", clone, variables)

        previous = os.umask(0o077)
        self.addCleanup(os.umask, previous)
        run("make", "install", f"DESTDIR={self.scratch}/staged here", "PREFIX=/opt/sandboxes", cwd=clone, env=variables)
        run("rm", "-r", clone)
        self.assert_main_job_runs(self.scratch / "staged here/opt/sandboxes")
