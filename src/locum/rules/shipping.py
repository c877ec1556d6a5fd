"""Which commit may go to production."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from locum.rules import authority, levels
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.commits import Commit
from locum.rules.mandate import Mandate, Release, duration
from locum.rules.state import Case, State
from locum.rules.text import one_line
from locum.rules.watch import maintainer_behind

TRIES = 3


class Unreleased(Struct, frozen=True):
    """A commit between the live one and the head of the default branch."""

    commit: Commit
    migration: str | None


class Point(Struct, frozen=True):
    """A commit that could be released, and the cases that would go live with it."""

    commit: str
    cases: tuple[str, ...]
    approved: bool


class Plan(Struct):
    """`points` go from the smallest release to the largest. `waiting` says whom a person must approve, and why."""

    points: list[Point] = []
    waiting: dict[str, str] = {}
    blocked: str = ""


def standing(state: State, case: Case, now: datetime) -> levels.Standing:
    """A demotion since the merge counts; a promotion does too, but a cap always holds."""
    step = case.step
    current = levels.of_change(state, step.powers if step else (), now)
    return levels.lowest(current, levels.Standing("supervised", step.cap)) if step and step.cap else current


def plan(state: State, line: Sequence[Unreleased], now: datetime) -> Plan:
    """Walks the unreleased commits, oldest first, as far as nothing unapproved is in the way."""
    result = Plan()
    landed = {case.landing.step.commit: case for case in state.cases.values() if case.landing}
    ours = {step.commit for keyed in state.keyed.values() for step in keyed.change.steps}
    undone_by = _awaited_reverts(state, line)
    cases: list[str] = []
    rider, all_approved, stopped = "", True, False
    for item in line:
        commit, case = item.commit, landed.get(item.commit.id)
        undone_by.discard(commit.id)
        if item.migration:
            rider = f"the release carries a migration, {one_line(item.migration)}"
        elif commit.id not in ours and commit.id not in state.vouched and not maintainer_behind(state.mandate, commit):
            rider = rider or f"the release carries {commit.id[:10]}, which no maintainer made"
        if case and case.phase == "parked":
            stopped = True
        elif case and case.phase == "merged":
            cases.append(case.id)
            if commit.id in case.approved:
                rider = ""
            elif any(not state.cases[name].undoes for name in cases):
                level = standing(state, case, now)
                all_approved = all_approved and not (case.step and case.step.powers)
                if why := rider or (level.level != "hands-off" and f"its level is {level.level}: {level.why}"):
                    result.waiting[case.id], rider, stopped = why, "", True
        worth_it = any(not state.cases[name].undoes for name in cases)
        if worth_it and not (stopped or rider or undone_by) and (case or commit.reverts):
            result.points.append(Point(commit.id, tuple(cases), all_approved))
    if failed := [case.id for case in state.cases.values() if case.phase == "rolled-back" and not case.undone_by]:
        result.points, result.blocked = [], f"nothing ships until {failed[0]} is reverted"
    return result


def _awaited_reverts(state: State, line: Sequence[Unreleased]) -> set[str]:
    """No commit before one of these may ship, since it may hold the change that they take back."""
    reverts = {case.undone_by for case in state.cases.values()}
    reverts |= {case.landing.step.commit for case in state.cases.values() if case.undoes and case.landing}
    return reverts & {item.commit.id for item in line}


def longest(mandate: Mandate, release: Release) -> timedelta:
    """The most that one release can take, which is also its lease."""
    steps = duration(mandate.project.timeout) + 3 * duration(release.startup) + 2 * duration(release.hold)
    return steps + timedelta(minutes=10)


def next_release(state: State, found: Plan, now: datetime) -> Point | None:
    """The newest point, or while a rolled-back batch is being tried again, the one that halves it."""
    mandate = state.mandate
    if mandate.release and not authority.has_time_for(mandate, now, longest(mandate, mandate.release)):
        return None
    points = [point for point in found.points if authority.may_act(state, now, approved=point.approved)]
    if halves := [point for point in points if state.suspects.issuperset(point.cases)]:
        return halves[(len(halves) - 1) // 2]
    return points[-1] if points else None


def blame(state: State, found: Plan, point: Point) -> tuple[str, ...]:
    """After a rollback: the cases at fault, or none while a smaller release can still tell them apart."""
    at_stake = [name for name in point.cases if not state.cases[name].undoes]
    divisible = any(not set(at_stake) <= set(other.cases) for other in found.points)
    return () if divisible else tuple(at_stake)


def consequences(state: State) -> Iterator[ev.Event]:
    """What follows from a release's result. Each event must be applied before the next is taken."""
    being_undone = {case.undoes for case in state.cases.values() if case.is_pending}
    # Newest first, which is the order in which their reverts apply cleanly.
    for case in reversed(list(state.cases.values())):
        if case.phase == "rolled-back" and not case.undone_by and case.id not in being_undone:
            name = state.new_id("incident")
            title, body = f"Take back {case.id}, which was rolled back", f"{case.lead.title}: {case.note}"
            lead = Lead(kind="incident", subject=name, name="incident", title=title, body=body)
            yield ev.Opened(case=name, lead=lead, undoes=case.id)
        elif case.phase == "merged" and case.inconclusive >= TRIES:
            yield ev.Parked(case=case.id, clause="release.inconclusive", reason=f"after {TRIES} tries, {case.note}")
