"""One start of a runner, written down for Locum."""

from __future__ import annotations

import json
import os
import traceback
from pathlib import Path
from typing import Any

from . import watch

_OUT = Path("/locum/out")
_INSIDE = "LOCUM_INSIDE_RUNNER"
_encode = json.JSONEncoder(ensure_ascii=False).encode
_FIXTURES = {"setUp", "asyncSetUp", "tearDown", "asyncTearDown", "_callCleanup", "_pre_setup", "_post_teardown"}
_RANK = {"passed": 0, "skipped": 1, "error": 2, "raised": 3, "failed": 4}


def nested() -> bool:
    """Whether a test started this runner. Its results are then that test's business."""
    return Session.running or _INSIDE in os.environ


def wanted() -> tuple[set[str], set[str]]:
    """The files and the names that the run is narrowed to."""
    files, names = ((_OUT / kind).read_text("utf-8", "surrogateescape").split("\n")[:-1] for kind in ("files", "names"))
    return set(files), set(names)


def relative(path: object) -> str:
    return os.path.relpath(str(path), watch.TREE)


def failure(error: BaseException, trace: Any, *, asserted: bool) -> dict[str, Any]:
    """Describes an exception that left a test."""
    stack = [frame.f_code for frame, _ in traceback.walk_tb(trace)]
    files = {code.co_filename for code in stack}
    in_fixture = any(code.co_name in _FIXTURES for code in stack)
    outcome = "failed" if asserted else "raised"
    # Parsers of other languages raise SyntaxError too.
    unreadable = isinstance(error, SyntaxError) and str(error.filename).endswith(".py")
    if in_fixture or unreadable or isinstance(error, ImportError):
        outcome = "error"
    return {
        "outcome": outcome,
        "message": "".join(traceback.format_exception_only(type(error), error))[:1000],
        "trace": "".join(f"{file}:1\n" for file in files),
    }


class Session:
    """Each result is written at once, so that a hang or an abort loses none."""

    running = False

    def __init__(self) -> None:
        Session.running = True
        os.environ[_INSIDE] = "1"
        self.early = ""
        self.hooks: list[str] = []
        self._folder = Path.cwd()
        self._id = os.urandom(8).hex()
        self._tests: dict[str, dict[str, Any]] = {}
        # Opened now: a test may mock the file system.
        self._file = (_OUT / "sessions.jsonl").open("ab", buffering=0)
        self._write()

    def add(self, name: str, file: str, *, subtest: bool = False, **about: Any) -> None:
        """A test is told of once for each phase and subtest. The worst outcome stands."""
        test = self._tests.setdefault(name, {"name": name, "file": file, "failed_subtests": 0, **about})
        test["failed_subtests"] += subtest
        if _RANK[about["outcome"]] > _RANK[test["outcome"]]:
            test.update(about)
        self._write(tests=[test])

    def end(self) -> None:
        self._write(early=self.early, meddling=[*self.hooks, *watch.meddling()], stale=list(watch.stale(self._folder)))
        self._file.close()
        Session.running = False
        os.environ.pop(_INSIDE, None)

    def _write(self, **fields: Any) -> None:
        self._file.write(f"{_encode({'id': self._id, **fields})}\n".encode(errors="replace"))
