"""What a pyproject.toml asks for."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import LockFile, Unreadable
from locum.rules.dependencies import normalised


class _Project(Struct, rename="kebab"):
    dependencies: list[str] = field(default_factory=list)
    optional_dependencies: dict[str, list[str]] = field(default_factory=dict)


class Pyproject(Struct, rename="kebab"):
    project: _Project | None = None
    dependency_groups: dict[str, list[str | dict[str, str]]] = field(default_factory=dict)
    tool: dict[str, Any] = field(default_factory=dict)

    @property
    def always(self) -> list[str]:
        """What is needed on every platform, and so must be in any lock."""
        return [name_in(line) for line in (self.project or _Project()).dependencies if ";" not in line]

    @property
    def shipping(self) -> list[str]:
        project = self.project or _Project()
        extras = (line for lines in project.optional_dependencies.values() for line in lines)
        return [name_in(line) for line in (*project.dependencies, *extras)]

    @property
    def groups(self) -> dict[str, list[str]]:
        return {group: self._group(group, ()) for group in self.dependency_groups}

    def _group(self, group: str, within: tuple[str, ...]) -> list[str]:
        names = []
        for line in () if group in within else self.dependency_groups.get(group, ()):
            if isinstance(line, str):
                names.append(name_in(line))
            else:
                names += self._group(line.get("include-group", ""), (*within, group))
        return names


def pyproject_beside(file: LockFile) -> Pyproject | None:
    text = file.beside("pyproject.toml")
    try:
        return None if text is None else msgspec.toml.decode(text, type=Pyproject)
    except msgspec.DecodeError as error:
        raise Unreadable(f"the pyproject.toml beside it is not valid: {error}") from error


def name_in(requirement: str) -> str:
    return normalised("PyPI", re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])
