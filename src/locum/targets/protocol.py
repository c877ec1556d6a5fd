"""What the release path needs from a place where a service runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from msgspec import Struct


class Artefact(Struct, frozen=True):
    """One build. `location` is a folder or an image by digest. `files` maps its paths to their SHA-256."""

    commit: str
    location: str
    digest: str
    files: dict[str, str]


class Revision(Struct, frozen=True):
    """A started artefact. `url` reaches this revision alone, whatever share of traffic it has."""

    name: str
    commit: str
    url: str


class Target(Protocol):
    """A build or revision that is at fault raises Refusal; a platform that is at fault raises Outage.

    A target keeps nothing in memory that matters: a new one in a later process carries on from what it finds.
    """

    def address(self) -> str:
        """Where users reach the service."""

    def serving(self) -> Revision | None:
        """The stable revision, which is the last one promoted, whether or not it answers."""

    def build(self, commit: str) -> Artefact: ...

    def stage(self, artefact: Artefact) -> AbstractContextManager[Revision]:
        """Runs it away from users, on scratch data and without production's secrets, until the block ends."""

    def start(self, artefact: Artefact, *, sabotaged: bool = False) -> Revision:
        """Runs it in production with no traffic. A sabotaged revision, for drills, is made never to start."""

    def output(self, revision: Revision) -> str:
        """The end of what a staged revision has printed, or where to read it. Asked inside the `stage` block."""

    def split(self, candidate: Revision, percent: int) -> AbstractContextManager[Callable[[], bool]]:
        """Gives the candidate its share until the block ends. Call what it yields every second or two.

        That renews the lease, and answers False if the lease had already run out. A revision promoted inside the
        block keeps all the traffic.
        """

    def promote(self, candidate: Revision) -> None: ...

    def restore(self) -> None:
        """Sends all traffic to the stable revision and retires the others. Safe to repeat."""

    def serving_seconds(self, start: datetime, end: datetime) -> float | None:
        """The instance time that the platform billed, if it has a figure."""

    def stop(self) -> None:
        """Takes the service down and keeps its data, or raises BadInput where that is not Locum's to do."""
