"""From a survey to cases, a few at a time."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from locum.lanes import adoption, contribution
from locum.rounds import community
from locum.rounds.community_survey import Survey
from locum.rounds.handoff import Setback
from locum.rounds.journal import Journal
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.community import Surveyed
from locum.rules.errors import Outage
from locum.rules.state import Case, State

_MOST_FAILURES = 3
_WITHDRAWN = "its merge request is no longer on offer"


def take_up(journal: Journal, survey: Survey) -> list[Setback]:
    if survey.requests or survey.reports:
        journal.unabridge()
    leads, setbacks, left = _fetch(journal, survey)

    def decide() -> None:
        state = journal.state
        if state.stance == "stood-down":
            return
        journal.note(_withdrawn(state, survey))
        for lead in leads:
            known = _cases(state).get(lead.subject)
            if lead.origin and _is_new(known, lead.origin.head):
                journal.note([ev.Opened(case=known.id if known else state.new_id(lead.name), lead=lead)])
        found = replace(_adopt(journal, survey), requests=left, active=survey.active)
        last, _ = state.origins.surveys.get(survey.source, (None, None))
        if not last or _is_news(found, last):
            journal.note([found])

    journal.update(decide)
    journal.site.repository.remember(f"looked-{survey.source}", str(int(journal.now.timestamp())))
    return setbacks


def _is_new(known: Case | None, head: str) -> bool:
    """A contributor who pushes again, or offers it again, gets a new hearing."""
    if not known or known.note == _WITHDRAWN:
        return True
    return known.is_pending and bool(known.lead.origin and known.lead.origin.head != head)


def _cases(state: State) -> dict[str, Case]:
    return {case.lead.subject: case for case in state.cases.values()}


def _fetch(journal: Journal, survey: Survey) -> tuple[Sequence[Lead], list[Setback], int]:
    """Also how many requests are left. One that cannot be fetched does not hold up the others."""
    state, known = journal.state, _cases(journal.state)
    waiting = [one for one in survey.requests if _is_new(known.get(one.subject), one.head)]
    leads: list[Lead] = []
    setbacks: list[Setback] = []
    while waiting and len(leads) < community.room(state, "contribution") and len(setbacks) < _MOST_FAILURES:
        request = waiting.pop(0)
        try:
            survey.fetch(request.head)
            leads.append(contribution.lead_for(journal.site.git, state.mandate, request, survey.trunks))
        except Outage as outage:
            setbacks.append(Setback(f"merge request {request.number}", outage.message, outage.hint))
    return leads, setbacks, len(waiting)


def _withdrawn(state: State, survey: Survey) -> Iterator[ev.Closed]:
    offered = {request.subject for request in survey.requests}
    for case in state.cases.values():
        ours = case.lead.kind == "contribution" and case.lead.origin and case.lead.origin.source == survey.source
        if ours and case.is_pending and case.lead.subject not in offered:
            yield ev.Closed(case=case.id, reason=_WITHDRAWN)


def _adopt(journal: Journal, survey: Survey) -> Surveyed:
    state = journal.state
    done = _cases(state).keys() | state.origins.passed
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
        passed=tuple(sorted(passed)),
        withheld=len(withheld),
    )


def _is_news(found: Surveyed, last: Surveyed) -> bool:
    before = replace(last, passed=(), withheld=0, active=())
    return replace(found, active=()) != before or not set(found.active) <= set(last.active)
