"""The abandoned original of a project, and what the ledger remembers of the autopsy and of each look at it."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from locum.rules.commits import Identity
from locum.rules.forge import Kind
from locum.rules.records import Record
from locum.rules.sections import Count, Duration, Section

GitAddress = Annotated[
    str,
    Meta(
        pattern=r"^(?!-|[\w+.-]+::|https?://[^/]*@|\w+://[^/]*:[^/]*@)[^\x00-\x1f]+$",
        description='a git address with no password or token, like "https://gitlab.example/old/name.git"',
    ),
]
# Work is stranded on the upstream, or among the project's own merge requests.
Source = Literal["upstream", "here"]
WITHDRAWN = "its merge request is no longer on offer"


class Upstream(Section, frozen=True, kw_only=True):
    url: GitAddress
    kind: Literal[Kind, "git"] | None = None
    reports: tuple[str, ...] = ("bug",)
    unlabelled: bool = True
    per_round: Count = 3
    every: Duration = "6h"


class Origin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Whose work a case is. A contribution is what leads from `fork` to `head`; its main author comes first."""

    source: Source
    number: int
    by: str
    at: datetime
    url: str = ""
    fork: str = ""
    head: str = ""
    authors: tuple[Identity, ...] = ()
    needs_proof: bool = False


class Trial(Struct, frozen=True, kw_only=True):
    """One part's commands, run once. `unknown` is for what could not be run here and now, and says nothing of them.

    `step` is where it goes wrong. A part whose few failing tests block nothing `works`, with the step `test`.
    """

    part: str
    outcome: Literal["works", "fails", "unknown"]
    step: Literal["mandate", "setup", "build", "test"] | None
    reason: str
    output: str = ""
    seconds: int = 0

    @property
    def needs_repair(self) -> bool:
        return self.step not in (None, "mandate")


class Examined(Record, frozen=True, kw_only=True, tag="examined"):
    """An autopsy, less all that bears on security. It holds until the mandate or the commit `under` is outdated.

    `doubted` are lines of the steward's notes that an agent found at odds with the facts; None if none checked them.
    """

    commit: str
    mandate: str
    under: str
    parts: tuple[Trial, ...]
    doubted: tuple[str, ...] | None = None

    @property
    def broken(self) -> list[Trial]:
        return [part for part in self.parts if part.needs_repair]


class Deed(Struct, frozen=True):
    who: Identity
    at: datetime


class Surveyed(Record, frozen=True, kw_only=True, tag="surveyed"):
    """A look at a source, under the settings `terms`. The counts are of what is still to be taken up.

    `passed` will not be, and `withheld` of those are reports that read as security matters. `active` people have
    lately committed to the upstream.
    """

    source: Source
    terms: str
    kind: Literal[Kind, "git"]
    reports: int = 0
    requests: int = 0
    passed: tuple[str, ...] = ()
    withheld: int = 0
    active: tuple[Deed, ...] = ()


Event = Examined | Surveyed


class Community(Struct, kw_only=True):
    examined: Examined | None = None
    examined_at: datetime | None = None
    surveys: dict[Source, tuple[Surveyed, datetime]] = field(default_factory=dict)
    passed: set[str] = field(default_factory=set)

    def apply(self, event: Event, at: datetime) -> None:
        if isinstance(event, Examined):
            self.examined, self.examined_at = event, at
        else:
            self.surveys[event.source] = (event, at)
            self.passed.update(event.passed)
