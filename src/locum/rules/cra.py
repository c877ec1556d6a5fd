"""A manufacturer's duty to report exploited flaws, under the Cyber Resilience Act: its records and its clocks."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from locum.rules.dependencies import Finding
from locum.rules.sections import Person, Section

Report = Literal["early-warning", "notification", "final-report"]
MemberState = Literal[
    "AT", "BE", "BG", "CY", "CZ", "DE", "DK", "EE", "ES", "FI", "FR", "GR", "HR", "HU",
    "IE", "IT", "LT", "LU", "LV", "MT", "NL", "PL", "PT", "RO", "SE", "SI", "SK",
]  # fmt: skip
Name = Annotated[str, Meta(pattern=r"\S", max_length=200, description="a name of up to 200 characters")]

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# The time allowed, and how long before its end a person is reminded.
_CLOCKS: dict[Report, tuple[timedelta, tuple[timedelta, ...]]] = {
    "early-warning": (24 * _HOUR, (12 * _HOUR, 4 * _HOUR, _HOUR)),
    "notification": (72 * _HOUR, (_DAY, 6 * _HOUR, _HOUR)),
    "final-report": (14 * _DAY, (7 * _DAY, 3 * _DAY, _DAY, 4 * _HOUR)),
}
REPORTS = tuple(_CLOCKS)


class Manufacturer(Section, frozen=True, kw_only=True):
    name: Name
    product: Name | None = None
    contact: Name | None = None
    csirt: Name | None = None
    member_states: tuple[MemberState, ...] = ()
    reporters: tuple[Person, ...] = ()


class _Record(Struct, frozen=True, kw_only=True, tag_field="type"):
    """These are sealed in the ledger, and are its format too: add to them, never rename."""

    flaw: str


class Listed(_Record, frozen=True, kw_only=True, tag="listed"):
    """The packages that have the flaw, in a commit that shipped."""

    findings: tuple[Finding, ...]
    commit: str


class Aware(_Record, frozen=True, kw_only=True, tag="aware"):
    by: str
    role: str
    at: datetime
    note: str


class Dismissed(_Record, frozen=True, kw_only=True, tag="dismissed"):
    by: str
    at: datetime
    note: str


class Remedied(_Record, frozen=True, kw_only=True, tag="remedied"):
    """`by` is empty when Locum saw it ship."""

    by: str
    at: datetime
    note: str


class Submitted(_Record, frozen=True, kw_only=True, tag="submitted"):
    report: Report
    by: str
    at: datetime
    note: str


Record = Listed | Aware | Dismissed | Remedied | Submitted


class Clock(Struct, frozen=True):
    """`due` is None until the clock has started."""

    report: Report
    due: datetime | None
    submitted: Submitted | None


class Assessment(Struct, kw_only=True):
    """`fix` is Locum's own note that the flaw no longer ships. `measures` are what people have recorded."""

    flaw: str
    opened: datetime
    listed: Listed
    aware: Aware | None = None
    dismissed: Dismissed | None = None
    fix: Remedied | None = None
    measures: list[Remedied] = []
    submitted: dict[Report, Submitted] = {}

    @property
    def ids(self) -> set[str]:
        return {name for finding in self.listed.findings for name in finding.ids}

    @property
    def remedies(self) -> list[Remedied]:
        return sorted([*self.measures, *filter(None, [self.fix])], key=lambda remedy: remedy.at)

    @property
    def state(self) -> Literal["to-assess", "dismissed", "reporting", "reported"]:
        if self.dismissed:
            return "dismissed"
        if not self.aware:
            return "to-assess"
        return "reported" if len(self.submitted) == len(REPORTS) else "reporting"

    @property
    def clocks(self) -> list[Clock]:
        """A listing starts none. The last runs from the first remedy, which may be only a workaround."""
        if not self.aware or self.dismissed:
            return []
        remedied = next((remedy.at for remedy in self.remedies), None)
        starts = zip(REPORTS, (self.aware.at, self.aware.at, remedied), strict=True)
        return [Clock(name, start and start + _CLOCKS[name][0], self.submitted.get(name)) for name, start in starts]


def fold(records: Iterable[tuple[datetime, Record]]) -> dict[str, Assessment]:
    found: dict[str, Assessment] = {}
    for at, record in records:
        if isinstance(record, Listed):
            assessment = found.setdefault(record.flaw, Assessment(flaw=record.flaw, opened=at, listed=record))
            assessment.listed, assessment.fix = record, None
        elif known := found.get(record.flaw):
            _apply(known, record)
    return found


def _apply(assessment: Assessment, record: Record) -> None:
    match record:
        case Aware():
            assessment.aware, assessment.dismissed = record, None
        case Dismissed():
            assessment.dismissed = record
        case Remedied(by=""):
            assessment.fix = record
        case Remedied():
            assessment.measures.append(record)
        case Submitted():
            assessment.submitted[record.report] = record


def may_ship(finding: Finding) -> bool:
    """A development package that could not be cleared, as where a bundler runs, is for a person to assess."""
    return finding.ships or finding.reach != "cleared"


def name_of(finding: Finding) -> str:
    return next((name for name in finding.ids if name.startswith("CVE-")), finding.ids[0])


def reminders(assessment: Assessment, now: datetime) -> Iterator[tuple[str, str]]:
    """The occasion that has come for each thing that waits, and what to say. The words name no flaw or report."""
    if assessment.state == "to-assess":
        yield f"assess {(now - assessment.opened) // _DAY}", "waits for a person's decision"
    for clock in assessment.clocks:
        if clock.due and not clock.submitted:
            left = clock.due - now
            if left <= timedelta():
                yield f"{clock.report} {clock.due} late {-left // _DAY}", "is overdue"
            elif passed := [mark for mark in _CLOCKS[clock.report][1] if left <= mark]:
                yield f"{clock.report} {clock.due} {passed[-1]}", f"is due in less than {span(passed[-1])}"


def span(time: timedelta) -> str:
    minutes = abs(time) // timedelta(minutes=1)
    parts = (minutes // 1440, "d"), (minutes // 60 % 24, "h"), (minutes % 60, "min")
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 min"
