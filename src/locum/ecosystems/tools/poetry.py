"""Poetry. It locks with the pins as one more group of dependencies, and then again without."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from locum.ecosystems.tools import python
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder, at
from locum.ecosystems.tools.protocol import Pin, Tool
from locum.rules.dependencies import Move, normalised

_LOCK = "poetry.lock"
_MANIFEST = "pyproject.toml"
_TABLE = re.compile(r"(?m)^\[tool\.poetry\.(?:group\.[^\]]+\.|dev-)?dependencies\].*(?:\n(?!\[).*)*")
_EXACT = re.compile(
    r"""(?m)^(\s*["']?([\w.-]+)["']?\s*=\s*(?:\{[^}]*?\bversion\s*=\s*)?["'])(=*\s*)(\d[\w.!+-]*)(?=["'])"""
)


class Poetry(Tool):
    name = "poetry"
    ecosystem = "PyPI"
    asks_version = ("poetry", "--version")
    packages = ("poetry=2",)
    env = {"POETRY_KEYRING_ENABLED": "false", "POETRY_NO_INTERACTION": "1"}

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder

        def moved(name: str, operator: str, version: str) -> str:
            return operator + (python.heir(name, version, pins) or version)

        manifest = python.moved_pyproject(_with_exact(folder.text(_MANIFEST), moved), pins, folder.path(_MANIFEST))
        edits = {_MANIFEST: manifest}
        lock = ["poetry", "lock", *(["--no-update"] if bench.version.startswith("1.") else [])]
        if pins:
            edits |= bench.run(lock, take=[_LOCK], edits={_MANIFEST: manifest + _group(folder, pins)})
        return edits | bench.run(lock, take=[_LOCK], edits=edits)

    def manifests(self, folder: Folder) -> list[str]:
        return [_MANIFEST]

    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        if name == _LOCK:
            return None
        pyproject = python.pyproject_residue(text, moves)
        changed = {move.package for move in moves if move.old and move.new}
        for table in _tables(pyproject):
            for key, asked in list(table.items()):
                rest = {} if isinstance(asked, str) else asked
                if normalised("PyPI", key) in changed and isinstance(rest, dict):
                    table[key] = rest | {"version": None}
                elif not rest and any(move.package == normalised("PyPI", key) for move in moves):
                    del table[key]
        return pyproject

    def loosened(self, folder: Folder) -> dict[str, str]:
        text = _with_exact(folder.text(_MANIFEST), lambda _, __, version: f">={version}")
        return {_MANIFEST: python.floored_pyproject(text)}

    def forks(self, lock: str, package: str) -> dict[str, str]:
        entries = _entries(lock, package)
        markers = {entry["version"]: entry.get("markers") for entry in entries if entries[1:]}
        return {version: one.replace('"', "'") if isinstance(one, str) else "" for version, one in markers.items()}


def _tables(pyproject: dict[str, Any]) -> Iterator[dict[str, Any]]:
    settings = at(pyproject, "tool", "poetry")
    groups = [at(settings, "group", name, "dependencies") for name in at(settings, "group") or ()]
    every = (at(settings, "dependencies"), at(settings, "dev-dependencies"), *groups)
    return (table for table in every if isinstance(table, dict))


def _with_exact(text: str, change: Callable[[str, str, str], str]) -> str:
    """Rewrites each exact pin in Poetry's own tables, in place. `change` gets its name, operator and version."""

    def one(pin: re.Match[str]) -> str:
        return pin[0] if pin[2] == "python" else pin[1] + change(normalised("PyPI", pin[2]), pin[3], pin[4])

    return _TABLE.sub(lambda table: _EXACT.sub(one, table[0]), text)


def _entries(lock: str, package: str) -> list[dict[str, Any]]:
    entries = python.document(lock, _LOCK).get("package", ())
    return [entry for entry in entries if normalised("PyPI", entry["name"]) == package]


def _group(folder: Folder, pins: Sequence[Pin]) -> str:
    asked: dict[str, list[str]] = {}
    for package, specifier, where in python.specifiers(pins):
        source = at(next(iter(_entries(folder.text(_LOCK), package)), None), "source", "reference")
        fields = {"version": specifier, "markers": where, "source": source}
        table = ", ".join(f"{key} = {json.dumps(value)}" for key, value in fields.items() if value)
        asked.setdefault(package, []).append(f"{{{table}}}")
    lines = (f"{package} = [{', '.join(tables)}]\n" for package, tables in asked.items())
    return f"\n[tool.poetry.group.locum-pins.dependencies]\n{''.join(lines)}"


def tool_for(folder: Folder) -> Tool:
    return Poetry()
