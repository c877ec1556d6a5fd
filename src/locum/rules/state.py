"""Where things stand: nothing but the ledger's entries, folded in order."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from locum.rules import community, forge, mandate_text, notices
from locum.rules import events as ev
from locum.rules.changes import Lead, Revert, Step
from locum.rules.mandate import Mandate, Power, duration
from locum.rules.usage import AgentRun

Phase = Literal["open", "keyed", "parked", "merged", "live", "rolled-back", "closed"]


# More than one round can make, which is as long as they wait to be shown on the forge.
_SHIPMENTS = 20


class Landing(Struct, frozen=True):
    step: Step
    at: datetime
    why: str
    batch: str
    by_hand: bool = False


class Outcome(Struct, frozen=True):
    """`of` names what it rests on, so that nothing counts twice."""

    kind: Literal["history", "replay", "real", "failure"]
    power: Power
    of: str
    at: datetime


class Shipment(Struct, frozen=True):
    commit: str
    at: datetime
    is_live: bool
    tag: str
    titles: tuple[str, ...]

    @property
    def key(self) -> str:
        return f"release:{self.commit}:{self.at.isoformat()}"


class Absence(Struct, frozen=True):
    """From the maintainers' last sign of life before Locum acted, to their first after."""

    began: datetime
    ended: datetime

    @property
    def key(self) -> str:
        return f"debrief:{self.began.isoformat()}"


class Secret(Struct, frozen=True):
    """`key` is the public half of the ledger key that sealed it."""

    at: datetime
    key: str
    box: bytes


class Case(Struct, kw_only=True):
    id: str
    lead: Lead
    opened: datetime
    phase: Phase = "open"
    note: str = ""
    keyed: ev.Keyed | None = None
    landing: Landing | None = None
    # Earlier commits that made the same change on other bases.
    remakes: tuple[str, ...] = ()
    declined: bool = False
    parked: ev.Parked | None = None
    parked_at: datetime | None = None
    # The mandate and the last commit by a person, when it was parked or deferred.
    parked_under: tuple[str, str] = ("", "")
    deferred: ev.Deferred | None = None
    # Fingerprints approved for merging, and commits approved for production.
    approved: set[str] = field(default_factory=set)
    tests: dict[str, str] = field(default_factory=dict)
    progress: dict[str, Any] | None = None
    medic_tries: int = 0
    inconclusive: int = 0
    undoes: str = ""
    undone_by: str = ""
    tripwire: bool = False

    @property
    def step(self) -> Step | None:
        if self.landing:
            return self.landing.step
        return next(step for step in self.keyed.change.steps if step.case == self.id) if self.keyed else None

    @property
    def is_pending(self) -> bool:
        """Its change has yet to land."""
        return self.phase in ("open", "keyed", "parked") and not self.landing


class State(Struct, kw_only=True):
    accepted: ev.MandateAccepted
    mandate: Mandate
    digest: str
    first_commit: str
    head: str
    last_by_people: str
    tips: dict[str, str] = field(default_factory=dict)
    life: datetime | None = None
    life_by: str = ""
    left: bool = False
    left_at: datetime | None = None
    away_since: datetime | None = None
    absence: Absence | None = None
    held: str = ""
    held_by_way_of: str = ""
    stance: ev.Stance | None = None
    # Under this mandate. A clock that is set back does not undo it.
    ended: bool = False
    tripped: list[str] = field(default_factory=list)
    vouched: set[str] = field(default_factory=set)
    human_actions: Counter[str] = field(default_factory=Counter)
    cases: dict[str, Case] = field(default_factory=dict)
    keyed: dict[str, ev.Keyed] = field(default_factory=dict)
    carriers: set[str] = field(default_factory=set)
    refused: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    merging: ev.Merging | None = None
    releasing: ev.Releasing | None = None
    # The cases of a rolled-back batch that are neither live nor blamed yet.
    suspects: set[str] = field(default_factory=set)
    live: str = ""
    shipments: list[Shipment] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    agent_runs: list[tuple[datetime, AgentRun]] = field(default_factory=list)
    baseline: ev.Baseline | None = None
    secrets: list[Secret] = field(default_factory=list)
    board: forge.Board = field(default_factory=forge.Board)
    origins: community.Community = field(default_factory=community.Community)
    told: notices.Notices = field(default_factory=notices.Notices)

    @classmethod
    def opened_by(cls, event: ev.MandateAccepted) -> "State":
        return cls(
            accepted=event,
            mandate=mandate_text.parse(event.text),
            digest=mandate_text.digest(event.text),
            first_commit=event.commit,
            head=event.commit,
            last_by_people=event.commit,
        )

    def by_subject(self) -> dict[str, Case]:
        """The newest case on each."""
        return {case.lead.subject: case for case in self.cases.values()}

    def new_id(self, name: str) -> str:
        number = 1
        while f"{name}-{number}" in self.cases:
            number += 1
        return f"{name}-{number}"

    def apply(self, event: ev.Event, at: datetime) -> None:
        if isinstance(event, ev.Act):
            self.human_actions[str(event.__struct_config__.tag)] += 1
        elif isinstance(event, ev.Sealed):
            self.secrets.append(Secret(at, self.mandate.keys.ledger, event.box))
            self.human_actions.update(["confidential"] if event.by_person else [])
        if isinstance(event, forge.Event):
            self.board.apply(event, at)
        elif isinstance(event, community.Event):
            self.origins.apply(event, at)
        elif isinstance(event, notices.Event):
            self.told.apply(event)
        self._apply_authority(event, at)
        self._apply_to_case(event, at)
        self._apply_effect(event, at)

    def _apply_authority(self, event: ev.Event, at: datetime) -> None:
        match event:
            case ev.MandateAccepted():
                self._accept(event)
            case ev.Seen():
                if event.head != self.head:
                    self.head = self.last_by_people = event.head
                self.tips |= event.tips
                self._feel(event.life, event.who, at)
            case forge.Heard():
                self.vouched.update(event.vouched)
                self._feel(event.life, event.who, at)
            case ev.Turned():
                self.stance, self.ended = event.stance, event.stance == "stood-down"
                if event.stance == "acting" and duration(self.mandate.silence):
                    self.away_since = self.away_since or self.left_at or self.life
            case ev.Tripped():
                self.tripped += event.commits
                self.held, self.held_by_way_of = f"the tripwire: {event.reason}", ""
                lead = Lead(kind="incident", subject=event.case, name="tripwire", title=f"Tripwire: {event.reason}")
                self.cases[event.case] = Case(id=event.case, lead=lead, opened=at, tripwire=True)
            case ev.Held():
                self.held = event.by + (f": {event.reason}" if event.reason else "")
                self.held_by_way_of = "" if self.tripped else event.route
            case ev.Resumed():
                self.vouched.update(event.accepts)
                self.held, self.held_by_way_of, self.tripped, self.board.holding = "", "", [], set()
                for case in self.cases.values():
                    if case.tripwire and case.phase == "open":
                        case.phase, case.note = "closed", f"accepted by {event.by}"
            case ev.Left():
                self.left, self.left_at = True, at

    def _accept(self, event: ev.MandateAccepted) -> None:
        before, self.mandate = self.mandate, mandate_text.parse(event.text)
        self.accepted, self.digest, self.ended = event, mandate_text.digest(event.text), False
        if forge.place(before.forge) != forge.place(self.mandate.forge):
            self.board, self.shipments = forge.Board(), []
        known = self.board.ids.items()
        self.board.ids = {login: id_ for login, id_ in known if login in self.mandate.logins and id_ != forge.NOBODY}

    def _feel(self, life: datetime | None, who: str, at: datetime) -> None:
        if not life:
            return
        self.life, self.life_by = max((life, who), (self.life or life, self.life_by if self.life else who))
        self.left, self.left_at = False, None
        if self.away_since and life > self.away_since:
            self.absence, self.away_since = Absence(self.away_since, at), None

    def _apply_to_case(self, event: ev.Event, at: datetime) -> None:
        match event:
            case ev.Reported():
                self.cases[event.case] = Case(id=event.case, lead=event.lead, opened=at, tests=event.tests)
            case ev.Opened():
                case = self.cases.setdefault(event.case, Case(id=event.case, lead=event.lead, opened=at))
                case.lead, case.undoes = event.lead, event.undoes
                self._reopen(case)
            case ev.Parked():
                case = self.cases[event.case]
                case.phase, case.parked, case.parked_at = "parked", event, at
                case.keyed = case.keyed if case.landing else None
                case.parked_under = (self.digest, self.last_by_people)
                if event.fingerprint:
                    self.refused[case.lead.subject, event.fingerprint] = (event.clause, event.reason)
            case ev.Deferred():
                case = self.cases[event.case]
                self._reopen(case)
                case.deferred, case.parked_under = event, (self.digest, self.last_by_people)
            case ev.Progressed():
                self.cases[event.case].progress = event.progress
            case ev.AgentRan():
                self.agent_runs.append((at, event.run))
                if event.run.role == "medic" and event.run.ending != "rate-limit":
                    self.cases[event.case].medic_tries += 1
            case ev.Closed():
                self.cases[event.case].phase, self.cases[event.case].note = "closed", event.reason
            case ev.Declined():
                case = self.cases[event.case]
                case.phase, case.note, case.declined = "closed", f"{event.reason} by {event.by}", True
            case ev.Approved():
                case = self.cases[event.case]
                case.approved.add(case.step.fingerprint if case.step and event.step == "merge" else event.commit)
            case ev.Retried():
                self._retry(self.cases[event.case])
            case ev.Reverted():
                self._fail(self.cases[event.case], at, f"it was reverted by {event.commit[:10]}")
                self.cases[event.case].undone_by = event.commit

    def _apply_effect(self, event: ev.Event, at: datetime) -> None:
        match event:
            case ev.Keyed():
                self.keyed[event.change.head] = event
                for step in event.change.steps:
                    case = self.cases[step.case]
                    same = case.step if case.step and case.step.fingerprint == step.fingerprint else None
                    self._reopen(case)
                    case.phase, case.keyed, case.remakes = "keyed", event, (*case.remakes, same.commit) if same else ()
            case ev.Merging():
                self.merging = event
            case ev.NotMerged():
                self.merging = None
            case ev.Merged():
                self._land(event, at)
            case ev.Releasing():
                self.releasing = event
            case ev.Released() if self.releasing:
                self._release(self.releasing, event, at)
                self.releasing = None
            case ev.Stopped():
                self.live = ""
            case ev.Baseline():
                self.baseline = event
            case ev.Credited():
                self.outcomes.append(Outcome(event.source, event.power, event.commit, event.when))

    def _reopen(self, case: Case) -> None:
        case.phase, case.note, case.declined = "open", "", False
        case.parked = case.deferred = case.landing = None

    def _retry(self, case: Case) -> None:
        case.medic_tries = case.inconclusive = 0
        if case.landing and case.phase == "parked":
            case.phase, case.parked = "merged", None
        else:
            self.refused = {key: why for key, why in self.refused.items() if key[0] != case.lead.subject}
            self._reopen(case)
            case.keyed, case.progress, case.undone_by, case.approved = None, None, "", set()

    def _land(self, event: ev.Merged, at: datetime) -> None:
        keyed = self.keyed[event.head]
        by_hand = not (self.merging and self.merging.head == event.head)
        self.head, self.merging = event.carrier or event.head, None
        self.carriers.update([event.carrier] if event.carrier else [])
        for step in keyed.change.steps:
            case = self.cases[step.case]
            self._reopen(case)
            case.phase, case.keyed = "merged", keyed
            # Either may have cured what parked another case.
            if case.lead.kind in ("build-repair", "contribution"):
                self.last_by_people = event.head
            case.landing = Landing(step, at, event.why, event.head, by_hand)
            if case.undoes and isinstance(step.recipe, Revert):
                self.cases[case.undoes].undone_by = step.commit
                for other in self.cases.values():
                    if other.landing and other.landing.step.commit in step.recipe.first:
                        self._reopen(other)

    def _release(self, intent: ev.Releasing, result: ev.Released, at: datetime) -> None:
        cases = [self.cases[case] for case in intent.cases]
        if result.verdict in ("promote", "roll-back") and intent.purpose != "drill" and self.mandate.forge:
            titles = tuple(case.step.title for case in cases if case.step)
            shipment = Shipment(intent.commit, at, result.verdict == "promote", result.tag, titles)
            self.shipments = [*self.shipments[-_SHIPMENTS:], shipment]
        if result.verdict == "roll-back" and intent.purpose != "drill":
            self.told.rollbacks.append(notices.Rollback(intent.commit, intent.cases, at))
        if result.verdict == "promote" and intent.purpose != "drill":
            self.live = intent.commit
            self.suspects -= set(intent.cases)
            for case in cases:
                case.phase = "live"
            if intent.purpose == "release":
                powers = {power for case in cases if case.step for power in case.step.powers}
                self.outcomes += [Outcome("real", power, intent.commit, at) for power in sorted(powers)]
        elif result.verdict == "roll-back" and intent.purpose == "release":
            self.suspects = set() if result.blamed else set(intent.cases)
            for blamed in result.blamed:
                self._fail(self.cases[blamed], at, result.reason)
        elif result.verdict == "inconclusive" and intent.purpose == "release":
            for case in cases:
                case.inconclusive += 1
                case.note = f"its last release was inconclusive: {result.reason}"

    def _fail(self, case: Case, at: datetime, reason: str) -> None:
        case.phase, case.note = "rolled-back", reason
        if step := case.step:
            self.refused[case.lead.subject, step.fingerprint] = ("rolled-back", f"the same change failed: {reason}")
            self.outcomes += [Outcome("failure", power, step.commit, at) for power in step.powers]
