"""package-lock.json, versions 1 to 3. An entry's key is the folder that it is installed in."""

import posixpath
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import LOCAL, Entry, Graph, LockFile, Unreadable
from locum.ecosystems.locks.package_json import Manifest, entry_from, manifest_beside, split_name

_MODULES = "node_modules/"


class _Installed(Manifest, rename="camel"):
    version: str = ""
    resolved: str | bool | None = None
    integrity: str = ""
    link: bool = False
    dev: bool = False


class _Nested(Struct):
    version: str = ""
    resolved: str | bool | None = None
    integrity: str = ""
    dev: bool = False
    requires: dict[str, Any] = field(default_factory=dict)
    dependencies: "dict[str, _Nested]" = field(default_factory=dict)


class _Document(Struct, rename="camel"):
    lockfile_version: int = 0
    name: str = ""
    packages: dict[str, _Installed] | None = None
    dependencies: msgspec.Raw = msgspec.Raw(b"{}")


def read(file: LockFile) -> Graph:
    document = msgspec.json.decode(file.text, type=_Document)
    folders = document.packages
    if folders is None:
        folders = dict(_flattened("", msgspec.json.decode(document.dependencies, type=dict[str, _Nested])))
        if not folders and document.lockfile_version != 1:
            raise Unreadable("it has no `packages`")
        folders[""] = _Installed(**msgspec.structs.asdict(manifest_beside(file) or Manifest(document.name)))
    links = {folder: one.resolved for folder, one in folders.items() if one.link and one.resolved in folders}
    linked_as = {target: folder.rpartition(_MODULES)[2] for folder, target in links.items()}

    def keys(folder: str, names: Iterable[str]) -> list[Hashable]:
        found = (_lookup(folders, folder, name) for name in names)
        return [links.get(place, place) for place in found if place]

    graph = Graph("npm")
    for folder, one in folders.items():
        if folder in links:
            continue
        needs = keys(folder, one.shipping | one.peer_dependencies)
        if _MODULES in folder:
            address = one.resolved if isinstance(one.resolved, str) else "link" if one.link else ""
            entry = entry_from(one.name or folder.rpartition(_MODULES)[2], one.version, address, one.integrity)
            entry.needs, entry.ships = needs, not one.dev
        else:
            name, development = one.name or linked_as.get(folder, folder), keys(folder, one.dev_dependencies)
            entry = Entry(name, one.version, folder, (), needs + development, LOCAL if folder else "", member=True)
            graph.shipping += needs
            graph.groups["dev"] += development
        graph.entries[folder] = entry
    return graph


def _lookup(folders: dict[str, _Installed], folder: str, name: str) -> str | None:
    """As Node does: in the nearest node_modules, going up."""
    while (place := f"{folder}/{_MODULES}{name}" if folder else _MODULES + name) not in folders:
        if folder == (folder := posixpath.dirname(folder)):
            return None
    return place


def _flattened(parent: str, nested: dict[str, _Nested]) -> Iterator[tuple[str, _Installed]]:
    """Version 1 in the later shape. Its `version` also holds aliases, URLs and paths."""
    for alias, one in nested.items():
        name, version = split_name(one.version[4:]) if one.version.startswith("npm:") else (alias, one.version)
        resolved = one.resolved
        if ":" in version or "/" in version:
            version, resolved = "", version
        needs, folder = dict.fromkeys(one.requires, ""), f"{parent}{_MODULES}{alias}"
        yield folder, _Installed(name, needs, version=version, resolved=resolved, integrity=one.integrity, dev=one.dev)
        yield from _flattened(f"{folder}/", one.dependencies)
