"""What every runner's report is read into, and the one place that tells a crash from a broken test."""

import re
from functools import cached_property
from typing import Literal

from msgspec import Struct

from locum.rules.layout import serves_tests
from locum.rules.mandate import Project
from locum.rules.results import Outcome, Result
from locum.rules.text import one_line
from locum.system.checkout import TREE, Checkout

_FRAME = re.compile(rf'({TREE}/[^:\n"]+|(?<![\w./@+-])[\w./@+-]+\.\w+)(?::\d|", line \d)')


class Entry(Struct, frozen=True):
    """One test. `raised` is any exception but an assertion, with its `trace`. `number` parts tests of one name."""

    name: str
    file: str
    outcome: Outcome | Literal["raised"]
    message: str = ""
    trace: str = ""
    failed_subtests: int = 0
    number: int = 0


class Session(Struct, frozen=True, kw_only=True):
    """One start of a runner. `early` says why it did not reach its end."""

    id: str = ""
    tests: tuple[Entry, ...] = ()
    early: str = "its process ended before the last test"
    output: str = ""
    meddling: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()


class Judge:
    def __init__(self, project: Project, checkout: Checkout) -> None:
        self._project = project
        self._checkout = checkout

    def result(self, entry: Entry) -> Result:
        outcome = entry.outcome
        if outcome == "raised":
            frames = set(_FRAME.findall(entry.trace))
            outcome = "crashed" if any(self._is_source(frame, entry.file) for frame in frames) else "error"
        return Result(entry.name, entry.file, outcome, one_line(entry.message, 300), entry.failed_subtests)

    def _is_source(self, frame: str, test_file: str) -> bool:
        # An installed copy of the project is known by the end of its path, and so is a path that is not absolute.
        path = frame.rpartition("/site-packages/")[2]
        if "node_modules/" in path or "/vendor/" in path:
            return False
        twins = [path.removeprefix(f"{TREE}/")] if path.startswith("/") else self._ending_in(path)
        return any(
            not twin.startswith("/") and twin != test_file and not serves_tests(self._project, twin) for twin in twins
        )

    def _ending_in(self, path: str) -> list[str]:
        return [file for file in self._files if f"/{file}".endswith(f"/{path.removeprefix('./')}")]

    @cached_property
    def _files(self) -> list[str]:
        return list(self._checkout.git.files(self._checkout.commit))
