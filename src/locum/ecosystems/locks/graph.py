"""What every format's reader starts from and fills in, and how that becomes a Lock."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from locum.rules.dependencies import Lock, Package, Unchecked, normalised

Read = Callable[[str], bytes | None]

LOCAL = "local code"
GIT = "installed from git"
URL = "installed from a URL"
UNPINNED = "not pinned to one version"

# With the scheme, since a move from https to http is a move too.
_HOST = re.compile(r"[\w+]+://[^/?#]*")
_VERSION = re.compile(r"v?[0-9][\w.+!~:-]{0,255}", re.ASCII)


class Unreadable(ValueError):
    """The message says what is wrong; the file's name is put before it later."""


class CutShort(Unreadable):
    def __init__(self, sign: str) -> None:
        super().__init__(f"it is cut short or out of date: {sign}")


def as_text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")


def public(address: str) -> str:
    """Without the user and password that an index's URL may hold."""
    return re.sub(r"://[^/\s]*@", "://", address) if "@" in address else address


@dataclass(frozen=True)
class LockFile:
    """`groups` are the development groups that production installs too."""

    path: str
    text: str
    read: Read
    groups: Collection[str]

    def locate(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.path), name))

    def beside(self, name: str) -> str | None:
        content = self.read(self.locate(name))
        return None if content is None else as_text(content)

    def ships(self, group: str) -> bool:
        return normalised("PyPI", group) in {normalised("PyPI", shipping) for shipping in self.groups}


@dataclass(slots=True)
class Entry:
    """`unchecked` is why no advisory can be matched against it. A `member` is the project's own.

    `ships` is set where the format states it, and `ecosystem` where a file holds several.
    """

    name: str
    version: str = ""
    source: str = ""
    downloads: Sequence[tuple[str, str]] = ()
    needs: list[Hashable] = field(default_factory=list)
    unchecked: str = ""
    member: bool = False
    ships: bool | None = None
    ecosystem: str = ""


@dataclass
class Graph:
    """Entries under keys of the reader's choosing, and the keys that the project itself asks for."""

    ecosystem: str
    entries: dict[Hashable, Entry] = field(default_factory=dict)
    shipping: list[Hashable] = field(default_factory=list)
    groups: defaultdict[str, list[Hashable]] = field(default_factory=lambda: defaultdict(list))
    includes: list[str] = field(default_factory=list)
    ships: bool = True

    def absent(self, name: str, past_the_end: bool) -> None:
        """Notes a needed package that has no entry. In a sorted file, one that belongs after the last shows a cut."""
        if past_the_end:
            raise CutShort(f"{name} is needed and has no entry")
        self.entries["absent", name] = Entry(name, unchecked="needed, but not in the lock file")

    def lock(self, file: LockFile) -> Lock:
        """What nothing is known to need is taken to ship."""
        asked = {*self.shipping, *(key for keys in self.groups.values() for key in keys)}
        promoted = [key for group, keys in self.groups.items() if file.ships(group) for key in keys]
        shipped, used = self._closure([*self.shipping, *promoted]), self._closure(asked)
        parents: defaultdict[Hashable, set[str]] = defaultdict(set)
        same: defaultdict[tuple[str, ...], list[Hashable]] = defaultdict(list)
        for key, entry in self.entries.items():
            for need in entry.needs:
                parents[need].add(entry.name)
            if entry.ships is not None:
                used.add(key)
                shipped |= {key} if entry.ships else set()
            if entry.unchecked or not entry.member:
                same[entry.name, entry.version, entry.source, entry.unchecked, entry.ecosystem].append(key)
        packages, unchecked = [], []
        for (name, version, address, reason, ecosystem), keys in sorted(same.items()):
            source = public(address)
            downloads = {(public(url), digest): 0 for key in keys for url, digest in self.entries[key].downloads}
            hosts = tuple(sorted({match[0] for url, _ in downloads if (match := _HOST.match(url))}))
            needed_by = tuple(sorted({parent for key in keys for parent in parents[key]} - {name, ""}))
            if reason or not _VERSION.fullmatch(version):
                unchecked.append(
                    Unchecked(file.path, public(name), reason or UNPINNED, version, source, hosts, needed_by)
                )
                continue
            use = not shipped.isdisjoint(keys) or used.isdisjoint(keys), not asked.isdisjoint(keys)
            packages.append(
                Package(ecosystem or self.ecosystem, name, version, *use, source, hosts, needed_by, (*downloads,))
            )
        return Lock(
            file.path,
            tuple(packages),
            tuple(unchecked),
            self._names(key for key, entry in self.entries.items() if entry.member),
            {group: self._names(keys) for group, keys in self.groups.items() if keys},
            tuple(self.includes),
            self.ships,
        )

    def _names(self, keys: Iterable[Hashable]) -> tuple[str, ...]:
        return tuple(sorted({self.entries[key].name for key in keys} - {""}))

    def _closure(self, roots: Iterable[Hashable]) -> set[Hashable]:
        seen, waiting = set(), list(roots)
        while waiting:
            key = waiting.pop()
            if key not in seen:
                seen.add(key)
                # A member's needs are roots already, each of its own kind.
                waiting += () if self.entries[key].member else self.entries[key].needs
        return seen
