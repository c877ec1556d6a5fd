"""Keeping cases in step with what the scan finds."""

from collections.abc import Iterator, Sequence

from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.state import Case, State


def reconcile(state: State, leads: Sequence[Lead]) -> Iterator[ev.Event]:
    """`leads` are all the upgrade lane's, most urgent first. Each event must be applied before the next is taken."""
    upgrades = [case for case in state.cases.values() if case.lead.kind == "upgrade"]
    latest = {case.lead.subject: case for case in upgrades}
    found = {lead.subject for lead in leads}
    for case in upgrades:
        undone = case.phase == "rolled-back" and case.undone_by
        if (case.is_pending or undone) and case.lead.subject not in found:
            yield ev.Closed(case=case.id, reason="the default branch no longer has these flaws")
    for lead in leads:
        known = latest.get(lead.subject)
        if known and known.is_pending:
            if _flaws(lead) != _flaws(known.lead):
                yield ev.Opened(case=known.id, lead=lead)
        elif known and (known.phase == "rolled-back" or known.declined) and _flaws(lead) <= _flaws(known.lead):
            continue
        elif known and known.phase != "rolled-back" and _is_back(known, lead):
            yield ev.Reverted(case=known.id, commit=state.head)
        elif _in_hand(state, part_of(state, lead)) < state.mandate.priority.open_cases:
            yield ev.Opened(case=state.new_id(lead.name), lead=lead)


def _flaws(lead: Lead) -> set[tuple[object, ...]]:
    return {(flaw.version, frozenset(flaw.ids), flaw.fixed, flaw.kev) for flaw in lead.flaws}


def _is_back(case: Case, lead: Lead) -> bool:
    fixed = {(flaw.version, name) for flaw in (case.landing.step.fixes if case.landing else ()) for name in flaw.ids}
    return any((flaw.version, name) in fixed for flaw in lead.flaws for name in flaw.ids)


def part_of(state: State, lead: Lead) -> str | None:
    return state.mandate.name_around(lead.flaws[0].file) if lead.flaws else None


def _in_hand(state: State, part: str | None) -> int:
    """By part, so that one that is stuck starves no other."""
    cases = (case for case in state.cases.values() if case.phase in ("open", "keyed") and not case.deferred)
    return sum(case.lead.kind == "upgrade" and part_of(state, case.lead) == part for case in cases)
