"""A pytest plugin. Whichever process runs a test describes it; the one that leads the run writes it down."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from . import watch
from .session import Session, failure, nested, relative, wanted

# The hooks that can change an outcome, or run something else in a test's place.
_DECISIVE = (
    *("pytest_runtest_makereport", "pytest_runtest_logreport", "pytest_runtest_protocol", "pytest_runtest_call"),
    *("pytest_pyfunc_call", "pytest_runtestloop", "pytest_make_collect_report"),
)


def pytest_configure(config: Any) -> None:
    is_worker = hasattr(config, "workerinput")
    if nested() and not is_worker:
        return
    # An old failure must not hide the tests behind it.
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
    config.pluginmanager.register(_Describer())
    if not is_worker:
        config.pluginmanager.register(_Writer(config))


def _identify(nodeid: str, path: object) -> tuple[str, str]:
    file = relative(path)
    _, separator, rest = nodeid.partition("::")
    return file + separator + rest, file


def _path(node: Any) -> object:
    return getattr(node, "path", None) or node.fspath


class _Describer:
    def __init__(self) -> None:
        self.files, self.names = wanted()

    def _unwanted(self, path: object) -> bool | None:
        file = relative(path)
        return True if self.files and file not in self.files and _is_module(Path(str(path))) else None

    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            return self._unwanted(collection_path)

    else:

        def pytest_ignore_collect(self, path: object) -> bool | None:  # type: ignore[misc]
            return self._unwanted(path)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.files:
            items[:] = [item for item in items if relative(_path(item)) in self.files]
        if self.names:
            # Parameters can vary from run to run, so all of a test's cases are kept.
            tests = {name.partition("[")[0] for name in self.names}
            items[:] = [item for item in items if _identify(item.nodeid, _path(item))[0].partition("[")[0] in tests]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        report.locum = {"path": str(_path(item))}
        if call.excinfo and report.failed:
            error = call.excinfo.value
            asserted = isinstance(error, (AssertionError, pytest.fail.Exception))
            report.locum.update(failure(error, call.excinfo.tb, asserted=asserted))


def _is_module(path: Path) -> bool:
    return path.is_file() and path.name != "__init__.py"


class _Writer:
    def __init__(self, config: Any) -> None:
        self.root = Path(str(getattr(config, "rootpath", None) or config.rootdir))
        self.session = Session()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            last_line = str(report.longrepr).strip().rpartition("\n")[2]
            outcome = "error" if report.failed else "skipped"
            self.session.add(*self._identify(report), outcome=outcome, message=last_line)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        about = {key: value for key, value in getattr(report, "locum", {}).items() if key != "path"}
        if report.failed and str(report.longrepr).startswith(("[XPASS(strict)]", "Unexpected success")):
            about = {"outcome": "passed"}
        elif report.failed and (report.when != "call" or not about):
            about = {"outcome": "error", "message": about.get("message") or str(report.longrepr)[-300:]}
        elif not report.failed:
            if is_subtest or not (report.skipped or (report.passed and report.when == "call")):
                return
            about = {"outcome": report.outcome}
        self.session.add(*self._identify(report), subtest=is_subtest, **about)

    def _identify(self, report: Any) -> tuple[str, str]:
        path = getattr(report, "locum", {}).get("path") or self.root / report.nodeid.partition("::")[0]
        return _identify(report.nodeid, path)

    def pytest_keyboard_interrupt(self) -> None:
        self.session.early = "pytest was told to stop"

    def pytest_internalerror(self) -> None:
        self.session.early = "pytest broke down"

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if any(wanted()):
            # What is wanted may belong to a later step of the command.
            session.exitstatus = 0

    def pytest_unconfigure(self, config: Any) -> None:
        for hook in _DECISIVE:
            for one in getattr(config.hook, hook).get_hookimpls():
                file = watch.own(getattr(getattr(one.function, "__code__", None), "co_filename", ""))
                self.session.hooks += [f"hooks {hook} in {file}"] if file else []
        self.session.end()


watch.remember()
