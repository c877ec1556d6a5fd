"""The abandoned original of a project, as the mandate names it and the ledger remembers it."""

from datetime import datetime

from msgspec import Struct

from locum.rules.records import Record
from locum.rules.sections import Section


class Upstream(Section, frozen=True, kw_only=True):
    url: str


class Examined(Record, frozen=True, kw_only=True, tag="examined"):
    commit: str


Event = Examined


class Community(Struct, kw_only=True):
    examined: Examined | None = None

    def apply(self, event: Event, at: datetime) -> None:
        self.examined = event
