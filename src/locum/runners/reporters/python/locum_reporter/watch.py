"""Notices code that meddles with the runner, and code that runs from an installed copy instead of the checkout."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any

TREE = "/locum/checkout"
_RUNNERS = ("pytest.", "_pytest.", "pluggy.", "unittest.", f"{__package__}.")
_TELLING = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION", "LOCUM_")

_remembered: dict[str, tuple[Any, dict[str, Any]]] = {}
_noticed: set[str] = set()


def own(file: str) -> str:
    """The path in the repository, if the file is the project's."""
    return file[len(TREE) + 1 :] if file.startswith(f"{TREE}/") and "/site-packages/" not in file else ""


def remember() -> None:
    """Call it when a runner has been imported, and none of the project's code yet."""
    if not _remembered:
        _watch_variables()
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(_RUNNERS) and name != "unittest.mock":
            classes = [value for value in vars(module).values() if isinstance(value, type) and value.__module__ == name]
            for label, owner in ((name, module), *((f"{name}.{kind.__name__}", kind) for kind in classes)):
                _remembered.setdefault(label, (owner, _behaviour(owner)))


def meddling() -> Iterator[str]:
    yield from _noticed
    for label, (owner, before) in _remembered.items():
        now = _behaviour(owner)
        # A class can gain a method that hides an inherited one.
        inherited = {name for parent in getattr(owner, "__bases__", ()) for name in dir(parent)}
        for name in {*before, *inherited.intersection(now)}:
            # pytest's own compatibility layer replaces a method.
            if now.get(name) is not before.get(name) and "/_pytest/legacypath.py" not in repr(now.get(name)):
                yield f"replaces {label}.{name}"


def _behaviour(owner: Any) -> dict[str, Any]:
    members = vars(owner).items()
    return {
        name: value.__code__ if type(value) is type(own) else value
        for name, value in members
        if callable(value) or hasattr(type(value), "__get__")
    }


def _watch_variables() -> None:
    kind: Any = type(os.environ)
    get, iterate = kind.__getitem__, kind.__iter__
    listed: set[Any] = set()

    def noting(self: Any, key: Any) -> Any:
        if isinstance(key, str) and key.startswith(_TELLING):
            frame: Any = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                frame = frame.f_back
            if key not in listed and own(frame.f_code.co_filename):
                _noticed.add(f"reads {key} in {own(frame.f_code.co_filename)}")
        listed.discard(key)
        return get(self, key)

    def listing(self: Any) -> Any:
        # Copying the environment reads every variable, and asks for none.
        listed.update(iterate(self))
        return iterate(self)

    kind.__getitem__, kind.__iter__ = noting, listing


def stale(folder: Path) -> Iterator[str]:
    from pathlib import Path

    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if type(module) is type(sys) else None
        _, installed, inner = str(file).rpartition("-packages/")
        for twin in (folder / inner, folder / "src" / inner) if installed else ():
            if twin.is_file() and twin.read_bytes() != Path(str(file)).read_bytes():
                yield own(str(twin))
