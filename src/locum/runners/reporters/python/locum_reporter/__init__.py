"""Loaded by every Python that a test command starts (3.7 or newer). It does nothing until a runner is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from typing import Any


def _join_pytest(config: Any) -> None:
    config.default_plugins = (*config.default_plugins, f"{__name__}.for_pytest")


def _join_unittest(suite: Any) -> None:
    call = suite.BaseTestSuite.__call__

    def reporting(self: Any, result: Any, *args: Any, **options: Any) -> Any:
        from .for_unittest import report

        return report(self, result, lambda: call(self, result, *args, **options))

    suite.BaseTestSuite.__call__ = reporting
    from .watch import remember

    remember()


class _AfterImport:
    def __init__(self) -> None:
        self.joins = {"_pytest.config": _join_pytest, "unittest.suite": _join_unittest}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.joins:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            load = spec.loader.exec_module

            def load_and_join(module: Any) -> None:
                load(module)
                self.joins[name](module)

            spec.loader.exec_module = load_and_join
        return spec


sys.meta_path.insert(0, _AfterImport())
