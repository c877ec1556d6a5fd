"""poetry.lock. From 2.1 it names each package's groups; before that they follow from pyproject.toml."""

from collections.abc import Hashable, Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import GIT, LOCAL, URL, CutShort, Entry, Graph, LockFile
from locum.ecosystems.locks.pyproject import Pyproject, pyproject_beside
from locum.rules.dependencies import normalised

_REASONS = {"git": GIT, "url": URL, "directory": LOCAL, "file": LOCAL}


class _Source(Struct):
    type: str = ""
    url: str = ""
    resolved_reference: str = ""


class _File(Struct):
    file: str = ""
    hash: str = ""


class _Package(Struct):
    name: str
    version: str
    groups: list[str] | None = None
    category: str = ""
    source: _Source = field(default_factory=_Source)
    files: list[_File] = field(default_factory=list)
    dependencies: dict[str, Any] = field(default_factory=dict)


class _Document(Struct):
    package: list[_Package] = field(default_factory=list)
    metadata: dict[str, Any] | None = None


class _Group(Struct):
    dependencies: dict[str, Any] = field(default_factory=dict)


class _Settings(_Group, rename="kebab"):
    dev_dependencies: dict[str, Any] = field(default_factory=dict)
    group: dict[str, _Group] = field(default_factory=dict)


def read(file: LockFile) -> Graph:
    document = msgspec.toml.decode(file.text, type=_Document)
    if document.metadata is None:
        raise CutShort("the [metadata] table that ends it is missing")
    positions: dict[str, list[Hashable]] = {}
    for position, package in enumerate(document.package):
        positions.setdefault(normalised("PyPI", package.name), []).append(position)

    def keys(names: Iterable[str]) -> list[Hashable]:
        # Poetry lists needs whose markers rule them out, so one without an entry is no fault.
        return [at for name in names for at in positions.get(normalised("PyPI", name), ())]

    graph = Graph("PyPI")
    for at, package in enumerate(document.package):
        source, groups = package.source, package.groups or [package.category]
        graph.entries[at] = Entry(
            normalised("PyPI", package.name),
            package.version,
            f"{source.url} {source.resolved_reference}".strip(),
            [(one.file, one.hash) for one in package.files],
            keys(package.dependencies),
            _REASONS.get(source.type, ""),
            ships=any(group == "main" or file.ships(group) for group in groups) if any(groups) else None,
        )
    pyproject = pyproject_beside(file) or Pyproject()
    settings = msgspec.convert(pyproject.tool.get("poetry", {}), _Settings)
    graph.shipping = keys([*pyproject.shipping, *settings.dependencies])
    poetry_groups = [(name, group.dependencies) for name, group in settings.group.items()]
    for group, names in (*pyproject.groups.items(), *poetry_groups, ("dev", settings.dev_dependencies)):
        (graph.shipping if group == "main" else graph.groups[group]).extend(keys(names))
    return graph
