"""What a named person records about an exploited flaw."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from locum.rounds import cra as watching
from locum.rounds.confidences import confide
from locum.rounds.journal import Journal
from locum.rules import cra
from locum.rules.cra import Assessment, Manufacturer, Report
from locum.rules.dependencies import Finding
from locum.rules.errors import BadInput, Refusal
from locum.rules.text import one_line, some

Deed = Literal["aware", "dismiss", "remedy", "submitted"]

MAX_NOTE = 2000


class Entry(Struct, frozen=True, kw_only=True):
    """What a person has to record. `at` is when it happened, in ISO 8601; now if it is None."""

    deed: Deed
    flaw: str
    report: Report | None = None
    at: str | None = None
    role: str = ""
    note: str = ""


def take_down(journal: Journal, entry: Entry, findings: list[Finding] | None) -> Assessment:
    """Notes it. `findings` are those of the shipped commit, or None if they are unknown."""
    by = _reporter(journal)
    if len(entry.note) > MAX_NOTE or len(entry.role) > MAX_NOTE:
        raise BadInput(f"a note or a role may have at most {MAX_NOTE} characters")
    at = _moment(entry.at, journal.now)
    if findings is not None:
        watching.watch(journal, findings)
        if entry.deed == "aware" and not _named(journal, entry.flaw):
            _list_by_hand(journal, entry.flaw, findings)
    assessment = find(journal, entry.flaw)
    confide(journal, watching.TOPIC, _record(assessment, entry, by, at), by_person=True)
    return watching.assessments(journal)[assessment.flaw]


def manufacturer(journal: Journal) -> Manufacturer:
    if not (maker := journal.state.mandate.manufacturer):
        raise BadInput(
            "the mandate declares no manufacturer",
            "If the Cyber Resilience Act binds you, add a [manufacturer] table with your `name`, and push it.",
        )
    return maker


def _reporter(journal: Journal) -> str:
    address, named = journal.site.repository.user(), manufacturer(journal).reporters
    if not (journal.state.mandate.may_steer(address) or address.casefold() in map(str.casefold, named)):
        raise Refusal(
            "manufacturer.reporters",
            f"{one_line(address)} is not a maintainer, the steward or a reporter in the mandate",
            "Git's user.email says who you are.",
        )
    return address


def _moment(text: str | None, now: datetime) -> datetime:
    if text is None:
        return now
    example = f"Write it like {now:%Y-%m-%dT%H:%M}Z or {now:%Y-%m-%dT%H:%M}+02:00."
    try:
        at = datetime.fromisoformat(text.strip())
    except ValueError as error:
        raise BadInput(f"{one_line(text, 60)!r} is not a time", example) from error
    if not at.tzinfo:
        raise BadInput(f"{text} names no time zone, and an hour matters here", example)
    if at > now:
        raise BadInput(f"{text} is in the future")
    if at.year < 2000:
        raise BadInput(f"{text} is too long ago to be meant", example)
    return at.astimezone(UTC)


def _named(journal: Journal, flaw: str) -> Assessment | None:
    known = watching.assessments(journal).values()
    return next((one for one in known if flaw.casefold() in map(str.casefold, one.ids)), None)


def find(journal: Journal, flaw: str) -> Assessment:
    if not (assessment := _named(journal, flaw)):
        others = some(list(watching.assessments(journal)))
        hint = f"There are assessments of {others}." if others else "`locum scan` lists the flaws that are known."
        raise BadInput(f"there is no assessment of {one_line(flaw, 80)}", hint)
    return assessment


def _list_by_hand(journal: Journal, flaw: str, findings: list[Finding]) -> None:
    """A manufacturer may learn of an attack before any catalogue does."""
    present = list(filter(cra.may_ship, findings))
    if finding := next((one for one in present if flaw.casefold() in map(str.casefold, one.ids)), None):
        watching.list_flaw(journal, cra.name_of(finding), finding, present, watching.shipped(journal))


def require_awareness(assessment: Assessment) -> cra.Aware:
    if not assessment.aware or assessment.dismissed:
        raise Refusal(
            "cra",
            f"{assessment.flaw} was dismissed" if assessment.dismissed else f"no clock runs for {assessment.flaw}",
            f"If it is exploited in your product, run `locum cra aware {assessment.flaw}`.",
        )
    return assessment.aware


def _record(assessment: Assessment, entry: Entry, by: str, at: datetime) -> cra.Record:
    flaw, note, aware = assessment.flaw, one_line(entry.note, MAX_NOTE), assessment.aware
    if entry.deed == "aware":
        if aware and at >= aware.at:
            if not assessment.dismissed:
                raise Refusal("cra", f"{aware.by} was aware at {aware.at:%Y-%m-%d %H:%M} UTC, and no clock is set back")
            at = aware.at
        return cra.Aware(flaw=flaw, by=by, role=one_line(entry.role) or "for the manufacturer", at=at, note=note)
    if entry.deed == "submitted":
        if not entry.report:
            raise BadInput("say which report was submitted", f"It is one of {', '.join(cra.REPORTS)}.")
        if at < require_awareness(assessment).at:
            raise BadInput("a report cannot have been submitted before anybody was aware")
        if earlier := assessment.submitted.get(entry.report):
            raise Refusal("cra", f"{earlier.by} submitted the {entry.report} at {earlier.at:%Y-%m-%d %H:%M} UTC")
        return cra.Submitted(flaw=flaw, report=entry.report, by=by, at=at, note=note)
    if not note:
        wanted = "why it need not be reported" if entry.deed == "dismiss" else "what the measure is"
        raise BadInput(f"say {wanted}, with --note")
    return (cra.Dismissed if entry.deed == "dismiss" else cra.Remedied)(flaw=flaw, by=by, at=at, note=note)
