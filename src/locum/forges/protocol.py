"""What a round needs from the place where the project lives."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from locum.rules.errors import Outage
from locum.rules.events import Keyed

LEDGER = "locum/ledger"
CASES = "locum/case/"


def branch_of(keyed: Keyed) -> str:
    """A remake keeps its branch, and so its merge request."""
    return CASES + keyed.change.steps[-1].case


class Moved(Outage):
    """Somebody else wrote first. Nothing was changed; look again."""


class Stall(Outage):
    """The forge will not merge yet. Nothing was changed, and the message names the blocker."""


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

    def fetch(self, commits: set[str]) -> None:
        """Brings them into Locum's own clone."""

    def append(self, seen: Branches, ledger: str, refs: Mapping[str, str] = {}) -> None:
        """Moves the ledger, and with it `refs`, given by their full names, from where they were seen."""

    def obstacle(self, seen: Branches, commit: str) -> str | None:
        """What must clear before the default branch can move to this commit. Raises Refusal if it never will."""

    def land(self, seen: Branches, ledger: str, commit: str) -> None:
        """Moves the ledger, and the default branch to exactly this commit.

        A forge that adds a merge commit moves the branch alone and raises Moved, so that a fresh look records it.
        """

    def discard(self, branches: Mapping[str, str]) -> None:
        """Deletes those that are still at the commit given. Failing to is harmless."""

    def fetch_tags(self) -> None:
        """Builds that take their version from git need them."""
