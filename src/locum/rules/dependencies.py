"""Locked packages, their flaws, and moves between versions."""

import re
from typing import Literal

from msgspec import Struct

Severity = Literal["critical", "high", "medium", "low", "unknown"]


def normalised(ecosystem: str, name: str) -> str:
    """Python's names ignore case and punctuation (PEP 503). The other ecosystems' are exact."""
    return re.sub(r"[-_.]+", "-", name).lower() if ecosystem == "PyPI" else name


class Package(Struct, frozen=True):
    """One locked version from a registry. `ecosystem` is OSV's name; `name` is normalised.

    `ships` is false only when the lock shows that nothing but development needs it. `source` is its index and
    `hosts` are where its files are downloaded from, as far as the lock says. `parents` names what depends on it.
    """

    ecosystem: str
    name: str
    version: str
    ships: bool = True
    direct: bool = False
    source: str = ""
    hosts: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()


class Unchecked(Struct, frozen=True):
    """Something in a lock file that no advisory can be matched against. `source` is its path, URL or commit."""

    file: str
    package: str
    reason: str
    version: str = ""
    source: str = ""
    hosts: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()


class Lock(Struct, frozen=True):
    """`members` names the project's own packages."""

    path: str
    packages: tuple[Package, ...]
    unchecked: tuple[Unchecked, ...]
    members: tuple[str, ...] = ()


class Finding(Struct, frozen=True, kw_only=True):
    """One flaw in one package version. `ids` has all its aliases; `fixed` is None while no fix is known.

    `kev`, `epss` and `cvss` are None when unknown. `doubtful` marks a Go commit that is newer than the advisory
    and matches only by the number in its pseudo-version: `fixed` may then be older code.
    """

    ecosystem: str
    package: str
    version: str
    ids: tuple[str, ...]
    fixed: str | None
    reach: Literal["reached", "cleared", "unknown"] = "unknown"
    severity: Severity = "unknown"
    summary: str = ""
    file: str = ""
    ships: bool = True
    kev: bool | None = None
    epss: float | None = None
    cvss: float | None = None
    malware: bool = False
    doubtful: bool = False
    reach_reason: str = ""
    reach_evidence: tuple[str, ...] = ()


class Move(Struct, frozen=True):
    """A package that is added has no `old`; one that is dropped has no `new`."""

    ecosystem: str
    package: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old and self.new:
            return f"{self.package} {self.old} -> {self.new}"
        return f"{self.package} {self.new} (added)" if self.new else f"{self.package} {self.old} (dropped)"
