"""Which cases to work on, and which change may merge."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from locum.rules import authority, levels
from locum.rules.changes import Step, all_passed
from locum.rules.events import Keyed
from locum.rules.sections import duration
from locum.rules.state import Case, State


def is_current(state: State, keyed: Keyed) -> bool:
    """Any new commit or mandate voids both keys, and so does a change in any case of the batch."""
    change = keyed.change
    return (change.base, change.mandate) == (state.head, state.digest) and all(
        state.cases[step.case].phase == "keyed" and state.cases[step.case].keyed is keyed for step in change.steps
    )


def is_approved(state: State, step: Step) -> bool:
    return step.fingerprint in state.cases[step.case].approved


def need_for_person(state: State, step: Step, now: datetime, *, witnessed: bool) -> str | None:
    """Why a person must approve this merge, if one must and has not."""
    if is_approved(state, step):
        return None
    if not witnessed:
        return "it cannot be replayed and the mandate names no witness agent"
    standing = levels.of_change(state, step.powers, now)
    return f"its level is assisted: {standing.why}" if standing.level == "assisted" else None


def may_proceed(state: State, case: Case, now: datetime, *, approved: bool) -> bool:
    # Taking back Locum's own failed change, or finishing an approved release, needs no more than a rollback does.
    return authority.may_act(state, now, approved=approved or bool(case.undoes) or case.lead.kind == "release")


def may_merge(state: State, keyed: Keyed, now: datetime) -> bool:
    witnessed = keyed.key2 is not None
    return (
        is_current(state, keyed)
        and keyed.change.passed
        and (all_passed(keyed.witnessed) or not witnessed)
        and all(
            need_for_person(state, step, now, witnessed=witnessed) is None
            and may_proceed(state, state.cases[step.case], now, approved=is_approved(state, step))
            for step in keyed.change.steps
        )
    )


def next_merge(state: State, now: datetime) -> Keyed | None:
    offered = (case.keyed for case in _in_order(list(state.cases.values())) if case.phase == "keyed" and case.keyed)
    return next((keyed for keyed in offered if may_merge(state, keyed, now)), None)


def wants_work(state: State, case: Case, now: datetime) -> bool:
    """Whether its change is to be made, or made again, once Locum may act."""
    if not case.is_pending or case.tripwire:
        return False
    if case.parked:
        return _is_worth_another_look(state, case, now)
    if case.phase == "keyed" and case.keyed:
        return not is_current(state, case.keyed)
    return not case.deferred or now >= case.deferred.until or case.parked_under[0] != state.digest


def _is_worth_another_look(state: State, case: Case, now: datetime) -> bool:
    mandate, commit = case.parked_under
    if not case.parked or case.parked.fingerprint or case.parked.clause.startswith("intake."):
        return False
    if case.parked.clause in ("no-fix", "constraint") and case.parked_at:
        # The release that it needs can come on any day. Each look is an entry, so they thin out.
        pause = min(max((case.parked_at - case.opened) / 4, timedelta(days=1)), timedelta(days=7))
        if now >= case.parked_at + pause:
            return True
    return mandate != state.digest or (case.parked.provisional and commit != state.last_by_people)


def work_list(state: State, now: datetime) -> list[Case]:
    cases = [
        case
        for case in state.cases.values()
        if wants_work(state, case, now) and may_proceed(state, case, now, approved=bool(case.approved))
    ]
    if not authority.has_time_for(state.mandate, now, duration(state.mandate.project.timeout)):
        return []
    # Nothing is built on top of a change that is about to be taken back.
    return [case for case in cases if case.undoes] or _in_order(cases)


def _in_order(cases: Sequence[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (not case.undoes, case.lead.kind == "release", not case.approved))
