"""pnpm-lock.yaml, versions 5 to 9. An entry's key is `name@version(peers)`, however the version spells it."""

import re
from collections.abc import Hashable
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field

from locum.ecosystems.locks.graph import LOCAL, CutShort, Entry, Graph, LockFile, Unreadable
from locum.ecosystems.locks.package_json import entry_from, manifest_beside, split_name


class _Wanted(Struct):
    version: str


_Needs = dict[str, str | _Wanted]


class _Node(Struct, rename="camel"):
    name: str = ""
    version: str = ""
    resolution: dict[str, Any] = field(default_factory=dict)
    dependencies: _Needs = field(default_factory=dict)
    optional_dependencies: _Needs = field(default_factory=dict)
    dev_dependencies: _Needs = field(default_factory=dict)


class _Document(_Node, rename="camel", kw_only=True):
    lockfile_version: str
    importers: dict[str, _Node] | None = None
    packages: dict[str, _Node] = field(default_factory=dict)
    snapshots: dict[str, _Node] = field(default_factory=dict)


def read(file: LockFile) -> Graph:
    documents = msgspec.convert(_load(file.text), list[_Document])
    if not documents:
        raise CutShort("it is empty")
    # A first document, where there are two, locks pnpm itself.
    document = documents[-1]
    if document.lockfile_version.partition(".")[0] not in ("5", "6", "7", "9"):
        raise Unreadable(f"version {document.lockfile_version} of the format is not known")
    manifest = manifest_beside(file)
    if (
        not document.packages
        and not document.importers
        and (not manifest or manifest.shipping or manifest.dev_dependencies)
    ):
        raise CutShort("it has no entry")
    separator = "/" if document.lockfile_version.startswith("5") else "@"
    nodes = document.snapshots if document.lockfile_version[0] in "79" else document.packages
    graph = Graph("npm")

    def keys(needs: _Needs) -> list[Hashable]:
        found: list[Hashable] = []
        for name, wanted in needs.items():
            version = wanted if isinstance(wanted, str) else wanted.version
            spellings = (f"{name}@{version}", f"/{name}{separator}{version}", version)
            if key := next((spelling for spelling in spellings if spelling in nodes), None):
                found.append(key)
            elif version.startswith("link:"):
                graph.entries["link", name] = Entry(name, unchecked=LOCAL)
                found.append(("link", name))
            else:
                raise CutShort(f"{name} {version} is needed and has no entry")
        return found

    for key, node in nodes.items():
        graph.entries[key] = _entry(key, document.packages.get(key.partition("(")[0], node), separator)
        graph.entries[key].needs = keys(node.dependencies | node.optional_dependencies)
    for folder, importer in (document.importers or {".": document}).items():
        shipping, development = (
            keys(importer.dependencies | importer.optional_dependencies),
            keys(importer.dev_dependencies),
        )
        name = manifest.name if manifest and folder == "." else folder
        graph.entries["importer", folder] = Entry(name, needs=shipping + development, member=True)
        graph.shipping += shipping
        graph.groups["dev"] += development
    return graph


def _entry(key: str, package: _Node, separator: str) -> Entry:
    plain = key.partition("(")[0].removeprefix("/")
    old = re.fullmatch(r"((?:@[^/]+/)?[^/]+)/([^_]*).*", plain) if separator == "/" else None
    name, version = old.groups() if old else split_name(plain)
    told = {key: str(value) for key, value in package.resolution.items()}
    address = (
        f"git+{told['repo']}#{told.get('commit')}" if "repo" in told else told.get("tarball", told.get("directory"))
    )
    if ":" in version:
        version, address = "", address or version
    return entry_from(package.name or name, package.version or version, address or "", told.get("integrity", ""))


def _load(text: str) -> list[Any]:
    """Built from the parser's events, which takes a third of the time of yaml.load and has no limit on depth."""
    documents: list[Any] = []
    open_nodes: list[list[Any]] = [documents]
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            kind = type(event)
            if isinstance(event, yaml.ScalarEvent):
                open_nodes[-1].append(event.value)
            elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
                open_nodes.append([])
            elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                items = open_nodes.pop()
                mapping = kind is yaml.MappingEndEvent
                open_nodes[-1].append(dict(zip(items[::2], items[1::2], strict=True)) if mapping else items)
            elif kind is yaml.AliasEvent:
                raise Unreadable("pnpm writes no YAML aliases")
    except (yaml.YAMLError, TypeError) as error:
        raise Unreadable(" ".join(str(error).split())) from error
    return documents
