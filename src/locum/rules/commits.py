"""Commits as Locum reads them, and the trailer that ties its own to the ledger."""

import re
from datetime import datetime

from msgspec import Struct

_TRAILER = re.compile(r"^Locum-Entry: (\d{1,12}) ([0-9a-f]{64})$", re.MULTILINE)
_CASE = re.compile(r"^\s*Locum-Case: (\S+)$", re.MULTILINE)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")


class Identity(Struct, frozen=True):
    name: str
    address: str


LOCUM = Identity("Locum", "locum@locum.invalid")


class Mark(Struct, frozen=True):
    """Names one ledger entry, and through the hash chain all those before it."""

    number: int
    digest: str

    @classmethod
    def parse(cls, text: str) -> "Mark | None":
        found = re.fullmatch(r"(\d{1,12}):([0-9a-f]{64})", text)
        return cls(int(found[1]), found[2]) if found else None

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"

    @property
    def trailer(self) -> str:
        return f"Locum-Entry: {self.number} {self.digest}"


class Commit(Struct, frozen=True):
    id: str
    parents: tuple[str, ...]
    author: Identity
    committer: str
    at: datetime
    message: str
    tree: str = ""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def mark(self) -> Mark | None:
        found = _TRAILER.findall(self.message)
        return Mark(int(found[-1][0]), found[-1][1]) if found else None

    @property
    def cases(self) -> list[str]:
        return _CASE.findall(self.message)

    @property
    def reverts(self) -> list[str]:
        return _REVERTS.findall(self.message)
