"""pylock.toml (PEP 751)."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import GIT, LOCAL, URL, CutShort, Entry, Graph, LockFile, Unreadable
from locum.ecosystems.locks.pyproject import Pyproject, pyproject_beside
from locum.rules.dependencies import normalised

_IN_GROUP = r"""["']([\w.-]+)["']\s+in\s+dependency_groups"""
# Only a marker that cannot hold without one of its groups: the groups first, and no `or` outside brackets after them.
_GROUPS = rf"{_IN_GROUP}(?:\s+or\s+{_IN_GROUP})*"
_NEEDS_A_GROUP = re.compile(rf"{_GROUPS}|(?:\({_GROUPS}\)|{_IN_GROUP})(?:\s+and\s+(?:\([^()]*\)|(?:(?! or )[^()])+))?")


class _Place(Struct, rename="kebab"):
    url: str = ""
    path: str = ""
    commit_id: str = ""
    hashes: dict[str, str] = field(default_factory=dict)


class _Package(Struct):
    name: str
    version: str = ""
    marker: str = ""
    index: str = ""
    dependencies: list[dict[str, Any]] = field(default_factory=list)
    vcs: _Place | None = None
    directory: _Place | None = None
    archive: _Place | None = None
    sdist: _Place | None = None
    wheels: list[_Place] = field(default_factory=list)


class _Document(Struct, rename="kebab"):
    lock_version: str
    packages: list[_Package]
    default_groups: list[str] = field(default_factory=list)


def read(file: LockFile) -> Graph:
    document = msgspec.toml.decode(file.text, type=_Document)
    if document.lock_version.partition(".")[0] != "1":
        raise Unreadable(f"version {document.lock_version} of the format is not known")
    graph = Graph("PyPI")
    entries = [_entry(package) for package in document.packages]
    names = [entry.name for entry in entries]
    placed = [bool(entry.downloads or entry.unchecked) for entry in entries]
    if len(placed) > 1 and all(placed[:-1]) and not placed[-1]:
        raise CutShort(f"its last entry, {names[-1]}, has no files")
    for at, (package, entry) in enumerate(zip(document.packages, entries, strict=True)):
        graph.entries[at] = entry
        for name in (normalised("PyPI", str(need.get("name"))) for need in package.dependencies):
            if name not in names:
                raise CutShort(f"{name} is needed and has no entry")
            entry.needs += [position for position, other in enumerate(names) if other == name]
        groups = re.findall(_IN_GROUP, package.marker) if _NEEDS_A_GROUP.fullmatch(package.marker) else []
        entry.ships = not groups or any(group in document.default_groups for group in groups)
        for group in () if entry.ships else groups:
            graph.groups[group].append(at)
    # A named lock, like pylock.docs.toml, need not hold the project's own needs.
    pyproject = (pyproject_beside(file) if file.locate("pylock.toml") == file.path else None) or Pyproject()
    asked = set(pyproject.shipping)
    graph.shipping = [at for at, name in enumerate(names) if name in asked]
    for name in sorted(set(pyproject.always) - set(names)):
        graph.absent(name, past_the_end=names == sorted(names) and name > max(names, default=""))
    return graph


def _entry(package: _Package) -> Entry:
    name, files = normalised("PyPI", package.name), (package.sdist, package.archive, *package.wheels)
    downloads = [
        (one.url or one.path, f"{kind}:{digest}") for one in files if one for kind, digest in one.hashes.items()
    ]
    if place := package.vcs or package.directory or package.archive:
        reason = GIT if package.vcs else URL if place.url else LOCAL
        source = f"{place.url or place.path} {place.commit_id}".strip()
        return Entry(name, package.version, source, downloads, unchecked=reason)
    return Entry(name, package.version, package.index, downloads)
