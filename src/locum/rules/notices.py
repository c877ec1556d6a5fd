"""What people are told about, outside the forge."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from locum.rules.records import Record
from locum.rules.sections import Section
from locum.rules.variables import NOTIFY_PREFIX as PREFIX

Address = Annotated[
    str,
    Meta(
        pattern=rf"^{PREFIX}[A-Z0-9_]+$",
        description=f'the name of a variable that starts with {PREFIX}, like "{PREFIX}CHAT", and never the URL itself',
    ),
]


class Notify(Section, frozen=True, kw_only=True):
    urls: tuple[Address, ...] = ()
    heartbeat: Address | None = None
    outages: Annotated[int, Meta(ge=1, le=100, description="a whole number from 1 to 100")] = 3

    def __post_init__(self) -> None:
        if not self.variables:
            raise ValueError("it needs `urls` or `heartbeat`")
        if len(set(self.variables)) < len(self.variables):
            raise ValueError("it names a variable twice")

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.urls, *filter(None, [self.heartbeat]))


class Streak(Struct, frozen=True):
    since: datetime
    rounds: int


class Notified(Record, frozen=True, kw_only=True, tag="notified"):
    """Each key is a variable's name and an occasion."""

    keys: tuple[str, ...]


class Hindered(Record, frozen=True, kw_only=True, tag="hindered"):
    """All that is meeting outages now. The release stage counts apart, since it may run on another schedule."""

    streaks: dict[str, Streak] = {}
    releasing: bool = False


Event = Notified | Hindered


class Rollback(Struct, frozen=True):
    commit: str
    cases: tuple[str, ...]
    at: datetime


class Notices(Struct, kw_only=True):
    sent: set[str] = field(default_factory=set)
    streaks: dict[bool, dict[str, Streak]] = field(default_factory=dict)
    rollbacks: list[Rollback] = field(default_factory=list)

    def apply(self, event: Event) -> None:
        if isinstance(event, Notified):
            self.sent.update(event.keys)
        else:
            self.streaks[event.releasing] = event.streaks


def lengthen(streaks: dict[str, Streak], hindered: Iterable[str], limit: int, now: datetime) -> dict[str, Streak]:
    """The count stops at the limit, so that a long outage adds nothing more to the ledger."""
    before = {what: streaks.get(what, Streak(now, 0)) for what in hindered}
    return {what: Streak(streak.since, min(streak.rounds + 1, limit)) for what, streak in before.items()}
