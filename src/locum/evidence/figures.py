"""Every number that the Logbook shows. The same ledger and the same time give the same figures."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta

from msgspec import Struct

from locum.evidence.chronicle import Chronicle
from locum.evidence.coefficients import Range
from locum.rules import authority, priority
from locum.rules import events as ev
from locum.rules.dependencies import Finding
from locum.rules.levels import Standing, of_class
from locum.rules.mandate import Power
from locum.rules.state import Case, State

GENERATOR = "Locum Logbook"
_DAY = timedelta(days=1)


class OpenFlaw(Struct, frozen=True, kw_only=True):
    case: str
    package: str
    version: str
    id: str
    summary: str
    urgency: priority.Band
    fixed: str | None
    deadline: datetime
    overdue: bool


class Fix(Struct, frozen=True):
    case: str
    at: datetime
    days: float


class Waits(Struct, frozen=True):
    """How long flaws waited for their fix: one figure for each, in days, shortest first."""

    median_days: float | None
    days: list[float]

    @classmethod
    def of(cls, days: Sequence[float]) -> "Waits":
        return cls(statistics.median(days) if days else None, sorted(days))


class Figures(Struct, frozen=True, kw_only=True):
    """`ledger` names the last entry that was counted. `before_locum` is None until `locum history` has run."""

    generator: str = GENERATOR
    as_of: datetime
    ledger: str | None
    entries: int
    confidential_entries: int
    state: ev.Stance
    reason: str
    until: date
    days_left: int
    live: str | None
    levels: dict[Power, Standing]
    cases: dict[str, int]
    needs_a_person: int
    flaws_fixed: int
    open_flaws: list[OpenFlaw]
    releases: int
    rollbacks: int
    drills: int
    drills_passed: int
    human_actions: dict[str, int]
    before_locum: Waits | None
    since_locum: Waits
    carbon_grams: Range


def compute(
    state: State,
    chronicle: Chronicle,
    now: datetime,
    *,
    ledger: str | None,
    cases: Counter[str],
    needs: int,
    carbon: Range,
) -> Figures:
    stance, fixed = authority.stance(state, now), list(fixes(state, chronicle))
    verdicts = Counter(each.result.verdict for each in chronicle.releases if each.intent.purpose == "release")
    drills = [each.passed_as_drill for each in chronicle.releases if each.intent.purpose == "drill"]
    return Figures(
        as_of=now,
        ledger=ledger,
        entries=len(chronicle.entries),
        confidential_entries=len(state.secrets),
        state=stance.stance,
        reason=stance.reason,
        until=state.mandate.until,
        days_left=days_left(state, now),
        live=state.live or None,
        levels={power: of_class(state, power, now) for power in state.mandate.powers},
        cases=dict(cases),
        needs_a_person=needs,
        flaws_fixed=len(fixed),
        open_flaws=open_flaws(state, now),
        releases=verdicts["promote"],
        rollbacks=verdicts["roll-back"],
        drills=len(drills),
        drills_passed=sum(drills),
        human_actions=dict(state.human_actions),
        before_locum=Waits.of(state.baseline.days) if state.baseline else None,
        since_locum=Waits.of([fix.days for fix in fixed]),
        carbon_grams=carbon,
    )


def days_left(state: State, now: datetime) -> int:
    """Today counts, so the last day has one left."""
    return max(0, (state.mandate.until - now.date()).days + 1)


def open_flaws(state: State, now: datetime) -> list[OpenFlaw]:
    """Soonest due first. A fix that is merged and not yet released leaves its flaw open."""
    rules, found = state.mandate.priority, []
    settled = ("live", "closed") if state.mandate.release else ("live", "closed", "merged")
    # Once a change has landed, a later case on the same subject takes over whatever is still wrong.
    newest = state.by_subject()
    for case in state.cases.values():
        if case.phase in settled or (case.phase == "rolled-back" and newest[case.lead.subject] is not case):
            continue
        for flaw in case.landing.step.fixes if case.landing and case.phase == "merged" else case.lead.flaws:
            deadline = priority.deadline([flaw], rules, case.opened)
            found.append(
                OpenFlaw(
                    case=case.id,
                    package=flaw.package,
                    version=flaw.version,
                    id=flaw.ids[0],
                    summary=flaw.summary,
                    urgency=priority.band(flaw, rules),
                    fixed=flaw.fixed,
                    deadline=deadline,
                    overdue=deadline < now,
                )
            )
    return sorted(found, key=lambda flaw: flaw.deadline)


def fixes(state: State, chronicle: Chronicle) -> Iterator[Fix]:
    """One for each flaw whose fix stands, timed to its merge as people's are timed to their commit."""
    inherited = state.baseline.inherited if state.baseline else {}
    for case in state.cases.values():
        if case.landing and case.phase == ("live" if state.mandate.release else "merged"):
            for flaw in case.landing.step.fixes:
                days = (case.landing.at - _known_since(flaw, case, chronicle, inherited)) / _DAY
                yield Fix(case.id, case.landing.at, round(max(days, 0), 6))


def _known_since(flaw: Finding, case: Case, chronicle: Chronicle, inherited: Mapping[str, datetime]) -> datetime:
    """A flaw that Locum inherited keeps the clock that was already running."""
    moments = [inherited[key] for name in flaw.ids if (key := f"{flaw.package} {name}") in inherited]
    moments += [
        entry.at
        for entry in chronicle.stories[case.id]
        if isinstance(entry.event, ev.Opened) and any(set(flaw.ids) & set(one.ids) for one in entry.event.lead.flaws)
    ]
    return min(moments, default=case.opened)
