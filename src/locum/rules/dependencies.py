"""Locked packages, their flaws, and moves between versions."""

from typing import Literal

from msgspec import Struct

Severity = Literal["critical", "high", "medium", "low", "unknown"]


class Package(Struct, frozen=True):
    """One locked version from a registry. `ecosystem` is OSV's name; `name` is normalised."""

    ecosystem: str
    name: str
    version: str


class Unchecked(Struct, frozen=True):
    """Something in a lock file that no advisory can be matched against."""

    file: str
    package: str
    reason: str


class Lock(Struct, frozen=True):
    path: str
    packages: tuple[Package, ...]
    unchecked: tuple[Unchecked, ...]


class Finding(Struct, frozen=True, kw_only=True):
    """One flaw in one package version. `ids` has all its aliases; `fixed` is None while no fix is known."""

    ecosystem: str
    package: str
    version: str
    ids: tuple[str, ...]
    fixed: str | None
    reach: Literal["reached", "cleared", "unknown"] = "unknown"
    severity: Severity = "unknown"
    summary: str = ""
    file: str = ""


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
