"""What a fleet keeps of each member's latest round."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from locum.rounds.inventory import Inventory
from locum.rules.events import Stance

Outcome = Literal["done", "setbacks", "no-mandate", "bad-input", "outage", "timeout", "crash", "pending"]

WORDS: dict[Outcome, str] = {
    "done": "the round was done",
    "setbacks": "some of the work waits for the next round",
    "no-mandate": "it has no mandate",
    "bad-input": "something needs mending by a person",
    "outage": "something could not be reached",
    "timeout": "the round ran out of time",
    "crash": "the round crashed",
    "pending": "no round has ended yet",
}


class Need(Struct, frozen=True):
    """A case that a person must move. Its title may be a stranger's words, and is left out."""

    case: str
    state: str
    action: str | None


class Standing(Struct, frozen=True, kw_only=True):
    state: Stance
    until: date
    open: int
    needs: tuple[Need, ...]
    inventory: Inventory


class Report(Struct, frozen=True, kw_only=True):
    """`standing` is that of the last round that came to an end, which may be an earlier one."""

    name: str
    outcome: Outcome
    at: datetime | None = None
    seconds: float = 0
    error: str = ""
    hint: str = ""
    did: tuple[str, ...] = ()
    standing: Standing | None = None

    @property
    def failed(self) -> bool:
        return self.outcome not in ("done", "no-mandate", "pending")

    @property
    def is_blind(self) -> bool:
        return self.failed and not self.standing

    def after(self, earlier: "Report | None") -> "Report":
        """A failed round does not make the fleet forget what the repository ships."""
        return replace(self, standing=earlier.standing) if earlier and self.is_blind else self
