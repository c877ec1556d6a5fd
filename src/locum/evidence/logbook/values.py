"""What the Logbook is made from."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from locum.evidence.carbon import Bill
from locum.evidence.chronicle import Release
from locum.evidence.debrief import Item
from locum.evidence.figures import Figures
from locum.evidence.logbook.diffs import FileDiff
from locum.rules.commits import Mark
from locum.rules.events import Keyed
from locum.rules.mandate import Mandate


class Row(Protocol):
    """A case, as `locum status` lists it."""

    @property
    def id(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def clause(self) -> str | None: ...
    @property
    def commit(self) -> str | None: ...


class Line(Struct, frozen=True):
    """One ledger entry in words. `case` is empty if it belongs to none."""

    entry: int
    at: datetime
    text: str
    case: str


class Credit(Struct, frozen=True):
    """Somebody whose change landed, or whose report led to one."""

    name: str
    wrote: list[str]
    reported: list[str]


class Page(Struct, frozen=True, kw_only=True):
    """`told` is what `locum explain` prints. While a case is `unfixed`, its page names no test of its flaws."""

    case: Row
    told: object
    action: str | None
    opened: datetime
    keyed: Keyed | None
    unfixed: bool
    related: Mapping[str, str]
    diff: Sequence[FileDiff]
    releases: Sequence[Release]
    bill: Bill | None


class Book(Struct, frozen=True, kw_only=True):
    """`identity` is the ledger's first entry. `terms` are further words that a search finds a case by.

    `releases` are oldest first, and the other lists newest first.
    """

    project: str
    began: datetime
    identity: Mark | None
    mandate: Mandate
    figures: Figures
    needs: Sequence[Item]
    cases: Sequence[Row]
    opened: Mapping[str, datetime]
    terms: Mapping[str, Sequence[str]]
    releases: Sequence[Release]
    acts: Sequence[Line]
    news: Sequence[Line]
    credits: Sequence[Credit]
