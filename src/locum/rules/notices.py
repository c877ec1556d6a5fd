"""What people are told about, outside the forge."""

from datetime import datetime

from msgspec import Struct, field

from locum.rules.records import Record
from locum.rules.sections import Section


class Notify(Section, frozen=True, kw_only=True):
    pass


class Notified(Record, frozen=True, kw_only=True, tag="notified"):
    keys: tuple[str, ...]


Event = Notified


class Notices(Struct, kw_only=True):
    sent: set[str] = field(default_factory=set)

    def apply(self, event: Event, at: datetime) -> None:
        self.sent.update(event.keys)
