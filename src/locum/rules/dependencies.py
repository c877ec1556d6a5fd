"""Locked packages, their flaws, and moves between versions."""

import re
from typing import Literal

from msgspec import Struct, field

Severity = Literal["critical", "high", "medium", "low", "unknown"]

WHOLE_FILE = "*"  # as the package of an Unchecked

# The type in a package URL, and the ecosystem that it stands for.
PURL_TYPES = {"pypi": "PyPI", "npm": "npm", "golang": "Go", "deb": "Debian", "apk": "Alpine"}


def normalised(ecosystem: str, name: str) -> str:
    """Python's names ignore case and punctuation (PEP 503). The other ecosystems' are exact."""
    return re.sub(r"[-_.]+", "-", name).lower() if ecosystem == "PyPI" else name


class Package(Struct, frozen=True):
    """One locked version from a registry. `ecosystem` is OSV's name; `name` is normalised.

    `ships` is false only when the lock shows that nothing but development needs it. `source` is its index and
    `hosts` are where its files are downloaded from, as far as the lock says. `parents` names what depends on it.
    `downloads` are pairs of a URL or file name and a hash, either of which may be empty.
    """

    ecosystem: str
    name: str
    version: str
    ships: bool = True
    direct: bool = False
    source: str = ""
    hosts: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    downloads: tuple[tuple[str, str], ...] = ()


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
    """`members` names the project's own packages, and `groups` what each development group asks for.

    `includes` are the paths of further requirements files that this one brings in. `ships` is false for a file that
    is for development as a whole, like requirements-dev.txt.
    """

    path: str
    packages: tuple[Package, ...]
    unchecked: tuple[Unchecked, ...]
    members: tuple[str, ...] = ()
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    includes: tuple[str, ...] = ()
    ships: bool = True

    @property
    def needs(self) -> dict[str, set[str]]:
        """What each package depends on, by name. Empty for a format that does not say."""
        needs: dict[str, set[str]] = {}
        children = [(one.name, one.parents) for one in self.packages]
        for name, parents in children + [(one.package, one.parents) for one in self.unchecked]:
            for parent in parents:
                needs.setdefault(parent, set()).add(name)
        return needs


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


class Suppressed(Struct, frozen=True):
    """A finding that the VEX document `file` calls `not_affected` or `fixed`."""

    finding: Finding
    status: str
    reason: str
    file: str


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
