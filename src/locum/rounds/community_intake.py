"""From a survey to cases, a few at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from locum.lanes import adoption, contribution
from locum.lanes.contribution import Stranded
from locum.rounds import community
from locum.rounds.community_survey import Survey
from locum.rounds.handoff import Setback
from locum.rounds.journal import Journal
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.community import WITHDRAWN, Surveyed
from locum.rules.errors import Outage
from locum.rules.state import Case, State

_MOST_FAILURES = 3
_MOST_PASSED = 20


def take_up(journal: Journal, survey: Survey) -> list[Setback]:
    if survey.requests or survey.reports:
        journal.unabridge()
    fetched = _fetch(journal, survey)

    def decide() -> None:
        state = journal.state
        if state.stance == "stood-down":
            return
        journal.note(_withdrawn(state, survey))
        for lead in fetched.leads:
            known = state.by_subject().get(lead.subject)
            if lead.origin and _is_new(known, lead.origin.head):
                journal.note([ev.Opened(case=known.id if known else state.new_id(lead.name), lead=lead)])
        found = _adopt(journal, survey)
        passed = tuple(sorted([*found.passed, *fetched.passed]))
        found = replace(found, requests=len(fetched.waiting), passed=passed, active=survey.active)
        last, _ = state.origins.surveys.get(survey.source, (None, None))
        if not last or _is_news(found, last):
            journal.note([found])

    journal.update(decide)
    journal.site.repository.remember(f"looked-{survey.source}", str(int(journal.now.timestamp())))
    return fetched.setbacks


def _is_new(known: Case | None, head: str) -> bool:
    """A contributor who pushes again, or offers it again, gets a new hearing."""
    if not known or known.note == WITHDRAWN:
        return True
    return known.is_pending and bool(known.lead.origin and known.lead.origin.head != head)


@dataclass
class _Fetched:
    waiting: list[Stranded]
    leads: list[Lead] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    setbacks: list[Setback] = field(default_factory=list)


def _fetch(journal: Journal, survey: Survey) -> _Fetched:
    """A request that cannot be fetched does not hold up the others."""
    state, git, known = journal.state, journal.site.git, journal.state.by_subject()
    offered = (one for one in survey.requests if one.subject not in state.origins.passed)
    got = _Fetched([one for one in offered if _is_new(known.get(one.subject), one.head)])
    room = community.room(state, "contribution")
    while (
        got.waiting and len(got.leads) < room and len(got.setbacks) < _MOST_FAILURES and len(got.passed) < _MOST_PASSED
    ):
        request = got.waiting.pop(0)
        try:
            survey.fetch(request.head)
        except Outage as outage:
            got.setbacks.append(Setback(f"merge request {request.number}", outage.message, outage.hint))
            continue
        if contribution.builds_on(git, request.head, survey.trunks, survey.lines):
            got.passed.append(request.subject)
        else:
            got.leads.append(contribution.lead_for(git, state.mandate, request, survey.trunks))
    return got


def _withdrawn(state: State, survey: Survey) -> Iterator[ev.Closed]:
    offered = {request.subject for request in survey.requests}
    for case in state.cases.values():
        ours = case.lead.kind == "contribution" and case.lead.origin and case.lead.origin.source == survey.source
        if ours and case.is_pending and case.lead.subject not in offered:
            yield ev.Closed(case=case.id, reason=WITHDRAWN)


def _adopt(journal: Journal, survey: Survey) -> Surveyed:
    state = journal.state
    done = state.by_subject().keys() | state.origins.passed
    fresh = {subject: issue for subject, issue in survey.reports.items() if subject not in done}
    withheld = [subject for subject, issue in fresh.items() if adoption.is_sensitive(issue)]
    waiting, passed = [subject for subject in fresh if subject not in withheld], list(withheld)
    room = community.room(state, "bug")
    while waiting and room:
        subject = waiting.pop(0)
        lead = adoption.lead_for(fresh[subject], subject)
        if adoption.is_worth_filing(lead, state.cases.values(), journal.now):
            journal.note([ev.Opened(case=state.new_id(lead.name), lead=lead)])
            room -= 1
        else:
            passed.append(subject)
    return Surveyed(
        source=survey.source,
        terms=community.terms(state.mandate, survey.source),
        kind=survey.kind,
        reports=len(waiting),
        passed=tuple(passed),
        withheld=len(withheld),
    )


def _is_news(found: Surveyed, last: Surveyed) -> bool:
    before = replace(last, passed=(), withheld=0, active=())
    return replace(found, active=()) != before or not set(found.active) <= set(last.active)
