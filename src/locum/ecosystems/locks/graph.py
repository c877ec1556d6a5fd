"""What every format's reader starts from and fills in, and how that becomes a Lock."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field

from locum.rules.dependencies import Lock, Package, Unchecked, normalised

Read = Callable[[str], bytes | None]

LOCAL = "local code"
GIT = "installed from git"
URL = "installed from a URL"
UNPINNED = "not pinned to one version"


class Unreadable(ValueError):
    """The message says what is wrong; the file's name is put before it later."""


class CutShort(Unreadable):
    def __init__(self, sign: str) -> None:
        super().__init__(f"it is cut short or out of date: {sign}")


def as_text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content)).replace("\r\n", "\n")


def hosts_of(urls: Iterable[str]) -> set[str]:
    """With the scheme, since a move from https to http is a move too."""
    return {match[1] + match[2] for url in urls if (match := re.match(r"([\w+]+://)(?:[^/]*@)?([^/?#]*)", url))}


@dataclass(frozen=True)
class LockFile:
    """`groups` are the development groups that production installs too."""

    path: str
    text: str
    read: Read
    groups: Collection[str]

    def beside(self, name: str) -> str | None:
        content = self.read(posixpath.normpath(posixpath.join(posixpath.dirname(self.path), name)))
        return None if content is None else as_text(content)

    def ships(self, group: str) -> bool:
        return normalised("PyPI", group) in {normalised("PyPI", shipping) for shipping in self.groups}


@dataclass(slots=True)
class Entry:
    """`unchecked` is why no advisory can be matched against it. A `member` is the project's own."""

    name: str
    version: str = ""
    source: str = ""
    hosts: Collection[str] = ()
    needs: list[Hashable] = field(default_factory=list)
    unchecked: str = ""
    member: bool = False


@dataclass
class Graph:
    """Entries under keys of the reader's choosing, and the keys that the project itself asks for."""

    ecosystem: str
    entries: dict[Hashable, Entry] = field(default_factory=dict)
    shipping: list[Hashable] = field(default_factory=list)
    development: list[Hashable] = field(default_factory=list)

    def lock(self, path: str) -> Lock:
        """What nothing is known to need is taken to ship."""
        shipped, developed = self._closure(self.shipping), self._closure(self.development)
        direct = {*self.shipping, *self.development}
        parents: dict[Hashable, set[str]] = {key: set() for key in self.entries}
        same: dict[tuple[str, str, str, str], list[Hashable]] = {}
        for key, entry in self.entries.items():
            for need in entry.needs:
                parents[need].add(entry.name)
            if entry.unchecked or not entry.member:
                same.setdefault((entry.name, entry.version, entry.source, entry.unchecked), []).append(key)
        packages, unchecked = [], []
        for (name, version, source, reason), keys in sorted(same.items()):
            hosts = tuple(sorted({host for key in keys for host in self.entries[key].hosts}))
            needed_by = tuple(sorted({parent for key in keys for parent in parents[key]} - {name, ""}))
            if reason or not version:
                unchecked.append(Unchecked(path, name, reason or UNPINNED, version, source, hosts, needed_by))
            else:
                ships = not shipped.isdisjoint(keys) or developed.isdisjoint(keys)
                asked_for = not direct.isdisjoint(keys)
                packages.append(Package(self.ecosystem, name, version, ships, asked_for, source, hosts, needed_by))
        members = sorted({entry.name for entry in self.entries.values() if entry.member and entry.name})
        return Lock(path, tuple(packages), tuple(unchecked), tuple(members))

    def _closure(self, roots: list[Hashable]) -> set[Hashable]:
        seen, waiting = set(), list(roots)
        while waiting:
            key = waiting.pop()
            if key not in seen:
                seen.add(key)
                # A member's needs are roots already, each of its own kind.
                waiting += () if self.entries[key].member else self.entries[key].needs
        return seen
