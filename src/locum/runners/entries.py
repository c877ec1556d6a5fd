"""What every runner's report is read into, and the one place that tells a crash from a broken test."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from locum.rules.layout import is_test
from locum.rules.mandate import Project
from locum.rules.results import Outcome, Result
from locum.rules.text import one_line
from locum.system.checkout import TREE, Checkout


class Entry(Struct, frozen=True):
    """One test. Where it `raised` something other than an assertion, `frames` are the files on the stack."""

    name: str
    file: str
    outcome: Outcome | Literal["raised"]
    message: str = ""
    frames: tuple[str, ...] = ()
    failed_subtests: int = 0


class Session(Struct, frozen=True, kw_only=True):
    """One start of a runner. `early` says why it did not reach its end."""

    id: str = ""
    tests: tuple[Entry, ...] = ()
    early: str = "its process ended before the last test"
    patched: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()


class Judge:
    def __init__(self, project: Project, checkout: Checkout) -> None:
        self._project = project
        self._checkout = checkout

    def result(self, entry: Entry) -> Result:
        outcome = entry.outcome
        if outcome == "raised":
            outcome = "crashed" if any(self._is_source(frame, entry.file) for frame in entry.frames) else "error"
        return Result(entry.name, entry.file, outcome, one_line(entry.message, 300), entry.failed_subtests)

    def _is_source(self, frame: str, test_file: str) -> bool:
        _, installed, module = frame.rpartition("/site-packages/")
        if installed:
            return module in self._modules
        path = frame.removeprefix(f"{TREE}/")
        if path.startswith("/") or "node_modules/" in path or path.endswith(("conftest.py", "_test.go")):
            return False
        return path != test_file and not is_test(self._project, path)

    @cached_property
    def _modules(self) -> set[str]:
        """The paths that the project's Python files would have if they were installed."""
        files = self._checkout.git.files(self._checkout.commit)
        paths = (path.removeprefix(f"{self._project.path}/") for path in files if not is_test(self._project, path))
        return {path.removeprefix("src/").removeprefix("lib/") for path in paths if path.endswith(".py")}
