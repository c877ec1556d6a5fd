"""One checkout, set up once, in which the test files are swapped from run to run."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from locum import runners
from locum.rules.errors import Refusal
from locum.rules.layout import serves_tests
from locum.rules.results import Report, Result
from locum.system.checkout import Checkout
from locum.system.workshop import Workshop


class Bench:
    """`rewritten` collects the test files that changed while they ran."""

    def __init__(self, shop: Workshop, checkout: Checkout) -> None:
        self.shop = shop
        self.checkout = checkout
        self.rewritten: set[str] = set()
        self._tree = checkout.commit
        self._stamp = int(time.time())

    def switch(self, tree: str, *, build: bool = True) -> None:
        changes = self.shop.git.diff(self._tree, tree)
        self._tree = tree
        if not changes:
            return
        self.checkout.switch(tree, [change.path for change in changes])
        # Python trusts its bytecode for a file of the same size that was written in the same second.
        self._stamp = max(self._stamp + 1, int(time.time()))
        for change in changes:
            if change.path.endswith(".py") and not change.deleted:
                with suppress(OSError):
                    os.utime(self.checkout.tree / change.path, (self._stamp, self._stamp), follow_symlinks=False)
        command = self.shop.project.build
        if build and command and not all(change.path.endswith((".py", ".go")) for change in changes):
            done = self.shop.sandbox.run(self.checkout, command, network=True)
            if not done.ok:
                raise Refusal("project.build", f"`{command}` {done.ending}", done.tail())

    def pose_as(self, commit: str) -> None:
        """Makes git, inside the sandbox, name another commit."""
        self.shop.sandbox.run(self.checkout, ["sh", "-c", 'echo "$0" >.git/HEAD', commit], cwd=".")

    def run(self, only: Collection[str] = (), names: Collection[str] = ()) -> Report:
        return runners.run(self.shop, self.checkout, only, names=names)

    def rerun(self, tests: Sequence[Result]) -> Report:
        files = {test.file for test in tests}
        return self.run(() if "" in files else files, [test.name for test in tests])

    def inspect(self, report: Report, paths: Collection[str]) -> None:
        """Looks at these test files, and at those that the report names."""
        files = {*paths, *(result.file for result in report.results)}
        if watched := {path for path in files if path and serves_tests(self.shop.project, path)}:
            changes = self.shop.git.diff(self._tree, self.checkout.snapshot(sorted(watched)))
            self.rewritten |= {change.path for change in changes if change.path in watched and not change.added}
