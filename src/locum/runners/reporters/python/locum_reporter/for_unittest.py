"""Listens to the result object of the outermost unittest suite, whichever runner made it. Django's is one."""

from __future__ import annotations

import sys
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .session import Session, failure, nested, relative, wanted


def report(suite: Any, result: Any, run: Callable[[], Any]) -> Any:
    if nested():
        return run()
    session = Session()
    files, names = wanted()
    if files or names:
        _narrow(suite, files, names)
    result.failfast = False
    listeners = {
        "addSuccess": lambda test: session.add(*_identify(test), outcome="passed"),
        "addUnexpectedSuccess": lambda test: session.add(*_identify(test), outcome="passed"),
        "addExpectedFailure": lambda test, _: session.add(*_identify(test), outcome="skipped"),
        "addSkip": lambda test, _: _skip(session, test),
        "addFailure": lambda test, error: _fail(session, test, error),
        "addError": lambda test, error: _fail(session, test, error),
        "addSubTest": lambda test, _, error: _fail(session, test, error, subtest=True) if error else None,
    }
    for name, listener in listeners.items():
        if hasattr(result, name):
            setattr(result, name, _both(listener, getattr(result, name)))
    returned = run()
    if result.shouldStop:
        session.early = "unittest was told to stop"
    session.end()
    return returned


def _both(listener: Any, original: Any) -> Any:
    def tell(*args: Any, **options: Any) -> Any:
        listener(*args, *options.values())
        return original(*args, **options)

    return tell


def _skip(session: Session, test: Any) -> None:
    # After a skipped subtest, unittest tells nothing more of a test whose other subtests pass.
    parent = getattr(test, "test_case", None)
    session.add(*_identify(parent or test), outcome="passed" if parent else "skipped")


def _fail(session: Session, test: Any, error: Any, *, subtest: bool = False) -> None:
    _, exception, trace = error
    about = failure(exception, trace, asserted=isinstance(exception, AssertionError))
    if not isinstance(test, unittest.TestCase):
        about["outcome"] = "error"
    if type(test).__module__ == "unittest.loader":
        about["message"] = str(exception).strip().rpartition("\n")[2]
    session.add(*_identify(test), subtest=subtest, **about)


def _identify(test: Any) -> tuple[str, str]:
    """A module that did not load is named by its file. What stands in for a class's fixture has none."""
    module = type(test).__module__
    path = getattr(sys.modules.get(module), "__file__", None)
    if module == "unittest.loader":
        tail = test._testMethodName.replace(".", "/") + ".py"
        found = [relative(Path(folder, tail)) for folder in sys.path if Path(folder, tail).is_file()]
        return (found[0], found[0]) if found else (test.id(), "")
    if not path or module.startswith(("unittest.", "doctest")):
        return test.id(), ""
    file = relative(path)
    return f"{file}::{test.id().replace(f'{module}.', '', 1).replace('.', '::', 1)}", file


def _narrow(suite: Any, files: set[str], names: set[str]) -> None:
    def is_wanted(test: Any) -> bool:
        name, file = _identify(test)
        return not file or ((not files or file in files) and (not names or name in names))

    # Django's parallel suite keeps its tests in `subsuites`.
    for member in getattr(suite, "subsuites", suite._tests):
        if isinstance(member, unittest.BaseTestSuite):
            _narrow(member, files, names)
    suite._tests = [test for test in suite._tests if isinstance(test, unittest.BaseTestSuite) or is_wanted(test)]
