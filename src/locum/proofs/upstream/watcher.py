"""Runs inside the sandbox, on the release's own Python (3.8 or newer), and imports nothing of Locum.

It runs the chosen tests alone, each under a time limit, and notes which changed functions they call; their outcomes
go to the usual reporter. A test that runs out of time ends the process through the signal's default action, which
neither C code nor an `except` can stop. So the journal is written line by line, and a later run goes on from there.
"""

from __future__ import annotations

import base64
import json
import os
import runpy
import shutil
import signal
import sys
import threading
import time
import unittest
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

PLAN: dict[str, Any] = {}


class Watch:
    def __init__(self) -> None:
        self.journal = os.open(PLAN["journal"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        # Taken now, since a test may replace them.
        self.clocks = time.process_time, time.monotonic
        self.functions = frozenset(PLAN["functions"])
        self.calls: set[tuple[str, str]] = set()
        self.began: list[float] = []
        if self.functions:
            threading.settrace(self.trace)

    def write(self, **line: object) -> None:
        os.write(self.journal, json.dumps(line).encode() + b"\n")

    def trace(self, frame: Any, *_: object) -> None:
        if frame.f_code.co_name in self.functions:
            self.calls.add((frame.f_code.co_filename, frame.f_code.co_name))

    def begin(self, test: str, case: str) -> None:
        self.write(test=test, case=case)
        self.calls, self.began = set(), [clock() for clock in self.clocks]
        seconds = PLAN["limits"].get(case, PLAN["limit"])
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds * PLAN["patience"])
        if self.functions:
            sys.settrace(self.trace)

    def end(self, test: str, case: str) -> None:
        sys.settrace(None)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        cpu, wall = (clock() - self.began[at] for at, clock in enumerate(self.clocks))
        self.write(test=test, case=case, ended=True, cpu=cpu, wall=wall, calls=sorted(self.calls.copy()))


def chosen(path: str, owner: type | None, function: str, case: str) -> str:
    """The name of the chosen test that this case runs, which a class may inherit from another in its file."""
    if case in PLAN["done"] or (PLAN["cases"] and case not in PLAN["cases"]):
        return ""
    holder = next((base for base in owner.__mro__ if function in vars(base)), owner) if owner else None
    name = "::".join([path, *(holder.__qualname__.split(".") if holder else ()), function])
    return name if name in PLAN["tests"] else ""


def with_pytest(watch: Watch) -> None:
    import pytest

    def test_of(item: Any) -> str:
        function = getattr(item, "originalname", None) or item.name
        return chosen(os.path.relpath(str(item.fspath), top), getattr(item, "cls", None), function, item.nodeid)

    class Plugin:
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            items[:] = filter(test_of, items)

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_protocol(self, item: Any) -> Any:
            watch.begin(test_of(item), item.nodeid)
            if (yield).excinfo:
                # The test broke pytest itself, as one that overwrites a builtin does. That is a crash like any other.
                os._exit(1)
            watch.end(test_of(item), item.nodeid)

    top = Path.cwd()
    sys.path[0] = str(top)
    # Coverage, parallel runs and warnings as errors are upstream's habits, and make innocent tests fail here.
    # Their plugins are not installed, so nothing may insist on them or on knowing their settings.
    lenient = ["required_plugins=", "strict=false", "strict_config=false", "strict_markers=false"]
    settings = [f"--override-ini={one}" for one in ("addopts=", "filterwarnings=", "python_files=*.py", *lenient)]
    options = ["-q", "--tb=no", "--assert=plain", "--rootdir=.", "-p", "no:cacheprovider", *settings]
    pytest.main([*options, *PLAN["options"], *PLAN["files"]], plugins=[Plugin()])


def with_django(watch: Watch) -> None:
    """Django's own suite needs its runtests.py, which sets up the applications of the tests that it is given."""

    def names(owner: type, function: str) -> tuple[str, str]:
        path = os.path.relpath(str(sys.modules[owner.__module__].__file__), top)
        case = f"{path}::{owner.__qualname__}::{function}"
        return chosen(path, owner, function, case), case

    def listed(loader: Any, owner: Any) -> list[str]:
        return [function for function in every(loader, owner) if names(owner, function)[0]]

    def watched(test: Any, result: Any = None) -> Any:
        watch.begin(*names(type(test), test._testMethodName))
        try:
            return run(test, result)
        finally:
            watch.end(*names(type(test), test._testMethodName))

    top, every, run = Path.cwd(), unittest.TestLoader.getTestCaseNames, unittest.TestCase.run
    unittest.TestLoader.getTestCaseNames = listed  # type: ignore[assignment,method-assign]
    unittest.TestCase.run = watched  # type: ignore[assignment,method-assign]
    # The geographic tests stop the whole run unless the database is one of theirs.
    labels = [path[len("tests/") : -len(".py")].replace("/", ".") for path in PLAN["files"] if "gis_tests" not in path]
    if labels:
        sys.path[0] = str(top / "tests")
        sys.argv = ["tests/runtests.py", "--parallel=1", "--noinput", *labels]
        runpy.run_path(str(top / sys.argv[0]), run_name="__main__")


def unshadow() -> None:
    """Takes the package's source out of the tree, so that the installed release is the one that runs.

    Tests that live inside the package stay, with the installed files around them.
    """
    installed = metadata.distribution(PLAN["package"])
    tests = {Path(path) for path in PLAN["suite"]}
    for top in {file.parts[0] for file in installed.files or ()} - {"..", "test", "tests"}:
        for place in [path for pattern in (top, f"*/{top}") for path in Path().glob(pattern)]:
            if place.parts[0] in ("test", "tests"):
                continue
            files = [path for path in place.rglob("*") if path.is_file()] if place.is_dir() else [place]
            kept = {path: path.read_bytes() for path in files if path in tests}
            shutil.rmtree(place) if place.is_dir() else place.unlink()
            if kept and place not in kept:
                shutil.copytree(str(installed.locate_file(top)), place)
            for path, content in kept.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)


if __name__ == "__main__":
    PLAN.update(json.load(sys.stdin))
    if sys.argv[1] == "unshadow":
        unshadow()
    elif sys.argv[1] == "rewrite":
        for name, text in PLAN["texts"].items():
            Path(name).write_bytes(base64.b64decode(text))
    else:
        PLAN.update({key: set(PLAN[key]) for key in ("tests", "cases", "done")})
        with suppress(SystemExit):
            (with_django if sys.argv[1] == "django" else with_pytest)(Watch())
        sys.stdout.flush()
        # Threads that a test left behind must not keep the run alive.
        os._exit(0)
