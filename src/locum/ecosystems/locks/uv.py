"""uv.lock. An entry's key is its position and an extra, since an extra's needs count only where it is asked for."""

from collections.abc import Hashable
from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import GIT, LOCAL, URL, CutShort, Entry, Graph, LockFile, Unreadable
from locum.ecosystems.locks.pyproject import pyproject_beside
from locum.rules.dependencies import normalised


class _Need(Struct):
    name: str
    version: str | None = None
    source: dict[str, str] | None = None
    extra: list[str] = field(default_factory=list)


class _Download(Struct):
    url: str = ""
    hash: str = ""


class _Package(Struct, rename="kebab"):
    name: str
    source: dict[str, str]
    version: str = ""
    dependencies: list[_Need] = field(default_factory=list)
    optional_dependencies: dict[str, list[_Need]] = field(default_factory=dict)
    dev_dependencies: dict[str, list[_Need]] = field(default_factory=dict)
    sdist: _Download | None = None
    wheels: list[_Download] = field(default_factory=list)
    metadata: dict[str, Any] | None = None

    @property
    def is_root(self) -> bool:
        return "." in (self.source.get("virtual"), self.source.get("editable"))


class _Manifest(Struct, rename="kebab"):
    members: list[str] = field(default_factory=list)
    requirements: list[dict[str, Any]] = field(default_factory=list)
    dependency_groups: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


class _Document(Struct):
    version: int
    manifest: _Manifest = field(default_factory=_Manifest)
    package: list[_Package] = field(default_factory=list)


def read(file: LockFile) -> Graph:
    document = msgspec.toml.decode(file.text, type=_Document)
    if document.version != 1:
        raise Unreadable(f"version {document.version} of the format is not known")
    packages, manifest = document.package, document.manifest
    positions: dict[str, list[int]] = {}
    for position, package in enumerate(packages):
        positions.setdefault(package.name, []).append(position)

    def keys(needs: list[_Need]) -> list[Hashable]:
        found: list[Hashable] = []
        for need in needs:
            fits = [at for at in positions.get(need.name, ()) if _fits(need, packages[at])]
            if not fits:
                raise CutShort(f"{need.name} is needed and has no entry")
            found += [
                (at, e) for at in fits for e in ("", *need.extra) if not e or e in packages[at].optional_dependencies
            ]
        return found

    graph = Graph("PyPI")
    keys([_Need(name) for name in manifest.members])
    for at, package in enumerate(packages):
        member = package.is_root or package.name in manifest.members
        for extra, needs in {"": package.dependencies, **package.optional_dependencies}.items():
            graph.entries[at, extra] = _entry(package, keys(needs), member)
            graph.shipping += keys(needs) if member else ()
        for group, needs in package.dev_dependencies.items() if member else ():
            graph.entries[at, ""].needs += keys(needs)
            graph.groups[group] += keys(needs)
    # A workspace whose root is no package keeps that root's needs here.
    for group, asked in {"": manifest.requirements, **manifest.dependency_groups}.items():
        needs = [_Need(one["name"], extra=one.get("extras", [])) for one in asked if _is_locked(one, positions)]
        (graph.groups[group] if group else graph.shipping).extend(keys(needs))
    _require_the_project(file, document)
    return graph


def _is_locked(requirement: dict[str, Any], locked: dict[str, list[int]]) -> bool:
    return "marker" not in requirement or requirement["name"] in locked


def _fits(need: _Need, package: _Package) -> bool:
    return need.version in (None, package.version) and need.source in (None, package.source)


def _entry(package: _Package, needs: list[Hashable], member: bool) -> Entry:
    kind = min(package.source, key=lambda key: key == "subdirectory", default="")
    if kind == "registry" and not package.version:
        raise Unreadable(f"{package.name} has no version")
    reason = "" if package.is_root else {"registry": "", "git": GIT, "url": URL}.get(kind, LOCAL)
    source = package.source["registry"] if kind == "registry" else " ".join(sum(package.source.items(), ()))
    downloads = [(one.url, one.hash) for one in (package.sdist, *package.wheels) if one]
    return Entry(normalised("PyPI", package.name), package.version, source, downloads, needs, reason, member)


def _require_the_project(file: LockFile, document: _Document) -> None:
    """Entries are in alphabetical order, so a cut before or inside the project's own may leave no name dangling."""
    root = next((package for package in document.package if package.is_root), None)
    if root and root.metadata is not None:
        return
    pyproject = pyproject_beside(file)
    if root is None:
        as_uv_writes = not document.package or any(package.sdist or package.wheels for package in document.package)
        if pyproject.project if pyproject else as_uv_writes and document.manifest == _Manifest():
            raise CutShort("the project itself has no entry")
    elif pyproject:
        asked = {*pyproject.shipping, *(name for names in pyproject.groups.values() for name in names)}
        if missing := asked - {normalised("PyPI", package.name) for package in document.package}:
            raise CutShort(f"pyproject.toml asks for {min(missing)}, which has no entry")
