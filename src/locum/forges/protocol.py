"""What a round needs from the place where the project lives."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from locum.rules.errors import Outage

LEDGER = "locum/ledger"


class Moved(Outage):
    """Somebody else wrote first. Nothing was changed; look again."""


class Branches(Struct, frozen=True):
    """One look at every branch. The commits are in Locum's own clone."""

    default: str
    tips: dict[str, str]
    ledger: str | None

    @property
    def head(self) -> str:
        return self.tips[self.default]


class Forge(Protocol):
    """Every write names what it saw, and raises Moved if the ledger or the default branch has moved since."""

    def look(self) -> Branches: ...

    def append(self, seen: Branches, ledger: str, refs: Mapping[str, str] = {}) -> None:
        """Moves the ledger, and with it creates `refs`, given by their full names."""

    def obstacle(self, seen: Branches, commit: str) -> str | None:
        """What a person must clear before the default branch can move to this commit."""

    def land(self, seen: Branches, ledger: str, commit: str) -> None:
        """Moves the ledger, and fast-forwards the default branch to exactly this commit."""

    def discard(self, branches: Mapping[str, str]) -> None:
        """Deletes those that are still at the commit given. Failing to is harmless."""

    def fetch_tags(self) -> None:
        """Builds that take their version from git need them."""
