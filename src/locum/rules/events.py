"""Everything that the ledger can record. The tags and field names are its format: add to them, never rename."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from locum.rules import carbon, community, forge, notices
from locum.rules.baseline import Baseline as Baseline
from locum.rules.changes import Change, Check, Lead
from locum.rules.errors import Refusal
from locum.rules.mandate import Power
from locum.rules.records import Act as Act
from locum.rules.records import Record
from locum.rules.text import inert, one_line
from locum.rules.usage import AgentRun
from locum.rules.verdicts import Envelope

FORMAT = 1

Stance = Literal["watching", "acting", "held", "stood-down"]
Verdict = Literal["promote", "roll-back", "inconclusive"]


# Authority


class MandateAccepted(Record, frozen=True, kw_only=True, tag="mandate"):
    """Always the first entry. It and those after it are signed with the ledger key that it names."""

    commit: str
    text: str


class Seen(Record, frozen=True, kw_only=True, tag="seen"):
    """People pushed. `tips` has the branches that moved; `life` is set if a maintainer was among them."""

    head: str
    tips: dict[str, str]
    life: datetime | None = None
    who: str = ""


class Turned(Record, frozen=True, kw_only=True, tag="turned"):
    stance: Stance
    reason: str


class Tripped(Record, frozen=True, kw_only=True, tag="tripped"):
    case: str
    commits: tuple[str, ...]
    reason: str


# What people do. Each is counted.


class Held(Act, frozen=True, kw_only=True, tag="held"):
    pass


class Resumed(Act, frozen=True, kw_only=True, tag="resumed"):
    accepts: tuple[str, ...] = ()


class Left(Act, frozen=True, kw_only=True, tag="left"):
    pass


class Approved(Act, frozen=True, kw_only=True, tag="approved"):
    case: str
    commit: str
    step: Literal["merge", "production"]


class Retried(Act, frozen=True, kw_only=True, tag="retried"):
    case: str


class Declined(Act, frozen=True, kw_only=True, tag="declined"):
    """A person's close is final: the same work is not offered again."""

    case: str


class Reported(Act, frozen=True, kw_only=True, tag="reported"):
    case: str
    lead: Lead
    tests: dict[str, str] = {}


class Deployed(Act, frozen=True, kw_only=True, tag="deployed"):
    commit: str


class Stopped(Act, frozen=True, kw_only=True, tag="stopped"):
    pass


# Cases


class Opened(Record, frozen=True, kw_only=True, tag="opened"):
    """Also for a case that exists, when its flaws have changed. `undoes` names a rolled-back case."""

    case: str
    lead: Lead
    undoes: str = ""


class Parked(Record, frozen=True, kw_only=True, tag="parked"):
    """`fingerprint` marks a change that is not to be offered again."""

    case: str
    clause: str
    reason: str
    detail: str = ""
    provisional: bool = False
    fingerprint: str = ""

    @classmethod
    def of(cls, case: str, refusal: Refusal) -> "Parked":
        reason, detail = one_line(refusal.message, 600), inert(refusal.hint)[:4000]
        return cls(case=case, clause=refusal.clause, reason=reason, detail=detail, provisional=refusal.provisional)


class Deferred(Record, frozen=True, kw_only=True, tag="deferred"):
    case: str
    clause: str
    reason: str
    until: datetime


class Progressed(Record, frozen=True, kw_only=True, tag="progressed"):
    """What a lane has established so far, in its own terms."""

    case: str
    progress: dict[str, Any]


class AgentRan(Record, frozen=True, kw_only=True, tag="agent-ran"):
    case: str
    run: AgentRun


class Closed(Record, frozen=True, kw_only=True, tag="closed"):
    case: str
    reason: str


class Keyed(Record, frozen=True, kw_only=True, tag="keyed"):
    """With no `key2`, no tool or agent could witness the change, and a person's approval must."""

    change: Change
    key1: Envelope
    key2: Envelope | None
    witnessed: tuple[Check, ...]
    shared_machine: bool


# Effects: an intent, then a result.


class Merging(Record, frozen=True, kw_only=True, tag="merging"):
    """`why` gives the level and what earned it."""

    head: str
    why: str


class Merged(Record, frozen=True, kw_only=True, tag="merged"):
    """`carrier` is the forge's merge commit, if it made one. It has the tree of `head`."""

    head: str
    why: str
    carrier: str = ""


class NotMerged(Record, frozen=True, kw_only=True, tag="not-merged"):
    head: str
    reason: str


class Reverted(Record, frozen=True, kw_only=True, tag="reverted"):
    """Somebody else took a merged change back."""

    case: str
    commit: str


class Releasing(Record, frozen=True, kw_only=True, tag="releasing"):
    """Nobody but `holder` touches production before `lease`."""

    commit: str
    cases: tuple[str, ...]
    purpose: Literal["release", "deploy", "drill"]
    holder: str
    lease: datetime


class Released(Record, frozen=True, kw_only=True, tag="released"):
    """After a rollback, `blamed` is empty if a smaller release can tell the cases apart."""

    verdict: Verdict | Literal["called-off"]
    reason: str
    blamed: tuple[str, ...] = ()
    tag: str = ""
    evidence: dict[str, Any] = {}


class Credited(Record, frozen=True, kw_only=True, tag="credited"):
    """A past change, made `when`, counts toward a class."""

    source: Literal["history", "replay"]
    power: Power
    commit: str
    when: datetime


class Sealed(Record, frozen=True, kw_only=True, tag="sealed"):
    """What would help an attacker, encrypted."""

    box: bytes
    by_person: bool = False


Event = (
    MandateAccepted | Seen | Turned | Tripped
    | Held | Resumed | Left | Approved | Retried | Declined | Reported | Deployed | Stopped
    | Opened | Parked | Deferred | Progressed | AgentRan | Closed | Keyed
    | Merging | Merged | NotMerged | Reverted | Releasing | Released | Credited | Baseline | Sealed
    | forge.Event | community.Event | notices.Event | carbon.Event
)  # fmt: skip


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`round` is random, so that two rounds never write the same bytes."""

    format: int
    number: int
    previous: str
    at: datetime
    round: str
    event: Event
