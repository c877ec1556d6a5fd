"""Pipfile.lock. It says which category a package is in, and not what depends on it."""

from typing import Any

import msgspec
from msgspec import Struct, field

from locum.ecosystems.locks.graph import GIT, LOCAL, URL, Entry, Graph, LockFile, Unreadable
from locum.rules.dependencies import normalised


class _Package(Struct):
    version: str = ""
    index: str = ""
    hashes: list[str] = field(default_factory=list)
    git: str = ""
    ref: str = ""
    file: str = ""
    path: str = ""


class _Source(Struct):
    name: str = ""
    url: str = ""


class _Meta(Struct):
    sources: list[_Source] = field(default_factory=list)


def read(file: LockFile) -> Graph:
    document = msgspec.json.decode(file.text, type=dict[str, Any])
    indexes = {source.name: source.url for source in msgspec.convert(document.pop("_meta", {}), _Meta).sources}
    if "default" not in document:
        raise Unreadable("it has no `default` category")
    graph = Graph("PyPI")
    for category, packages in msgspec.convert(document, dict[str, dict[str, _Package]]).items():
        for name, package in packages.items():
            place = package.file or package.path
            graph.entries[category, name] = Entry(
                normalised("PyPI", name),
                package.version.lstrip("="),
                f"{package.git} {package.ref}".strip() or place or indexes.get(package.index, ""),
                [("", digest) for digest in package.hashes],
                unchecked=GIT if package.git else URL if place.startswith("http") else LOCAL if place else "",
            )
            # Nothing says what a category of the project's own naming is for, so it ships.
            (graph.groups["dev"] if category == "develop" else graph.shipping).append((category, name))
    return graph
