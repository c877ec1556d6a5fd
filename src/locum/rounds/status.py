"""Where things stand, computed from the ledger."""

import difflib
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from locum.rounds import narration, unreleased
from locum.rounds.handoff import Setback
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import authority, levels, merging, priority, shipping
from locum.rules.changes import Kind
from locum.rules.errors import BadInput
from locum.rules.events import Stance
from locum.rules.mandate import Level, Power
from locum.rules.state import Case, State
from locum.rules.text import one_line, some

if TYPE_CHECKING:
    from locum.exposure.scan import Scan

CaseState = Literal["open", "waiting", "parked", "merged", "live", "rolled-back", "closed"]


class CaseView(Struct, frozen=True, kw_only=True):
    """`action` is the command that a person can run to move it on."""

    id: str
    kind: Kind
    title: str
    state: CaseState
    clause: str | None
    commit: str | None
    reason: str
    action: str | None
    deadline: datetime | None


class Exposure(Struct, frozen=True):
    """`live` counts the flaws in the commit that production runs, if any, and `image` those in its SBOM."""

    locks: tuple[str, ...]
    flaws: int
    live: int | None
    image: int | None
    dates: dict[str, str | None]
    warnings: tuple[str, ...]


class Status(Struct, frozen=True, kw_only=True):
    """`did`, `scan` and `setbacks` belong to a round."""

    state: Stance
    reason: str
    branch: str
    until: date
    live: str | None
    levels: dict[Power, Level]
    level_reasons: dict[Power, str]
    cases: list[CaseView]
    human_actions: int
    entries: int
    did: list[str]
    scan: Exposure | None
    setbacks: Sequence[Setback]


def status(directory: Path) -> Status:
    journal = Journal(Site.open(directory), writes=False, may_abridge=True).refresh()
    journal.require_sound_mandate()
    return of(journal)


def of(
    journal: Journal,
    *,
    scan: "Scan | None" = None,
    live: "Scan | None" = None,
    image: "Scan | None" = None,
    setbacks: Sequence[Setback] = (),
) -> Status:
    state = journal.state
    stance = authority.stance(state, journal.now)
    standings = {power: levels.of_class(state, power, journal.now) for power in state.mandate.powers}
    cases = {view.id: view for view in views(journal, list(state.cases.values()))}
    journal.keep_abridgement(cases)
    return Status(
        state=stance.stance,
        reason=stance.reason,
        branch=journal.branches.default,
        until=state.mandate.until,
        live=state.live or None,
        levels={power: standing.level for power, standing in standings.items()},
        level_reasons={power: standing.why for power, standing in standings.items()},
        cases=list((journal.abridged.views | cases if journal.abridged else cases).values()),
        human_actions=state.human_actions.total(),
        entries=journal.length,
        did=[line for event in journal.written if (line := narration.headline(state, event))],
        scan=_exposure(scan, live, image) if scan else None,
        setbacks=setbacks,
    )


def _exposure(scan: "Scan", live: "Scan | None", image: "Scan | None") -> Exposure:
    return Exposure(
        scan.locks,
        len(scan.findings),
        len(live.findings) if live else None,
        len(image.findings) if image and image.locks else None,
        scan.dates | (image.dates if image else {}),
        (*scan.warnings, *(image.warnings if image else ())),
    )


def views(journal: Journal, cases: Sequence[Case]) -> list[CaseView]:
    plan = unreleased.plan(journal)
    found = []
    for case in cases:
        state, reason, action = _position(journal, case, plan)
        due = case.lead.flaws and state in ("open", "waiting", "parked")
        stop = case.parked or case.deferred
        found.append(
            CaseView(
                id=case.id,
                kind=case.lead.kind,
                title=case.step.title if case.step and case.lead.kind in ("upgrade", "release") else case.lead.title,
                state=state,
                clause=stop.clause if stop and state in ("open", "parked") else None,
                commit=case.step.commit if case.step and case.phase not in ("open", "closed") else None,
                reason=reason,
                action=action,
                deadline=priority.deadline(case.lead.flaws, journal.state.mandate.priority, case.opened)
                if due
                else None,
            )
        )
    return found


def _position(journal: Journal, case: Case, plan: shipping.Plan) -> tuple[CaseState, str, str | None]:
    state, now, step = journal.state, journal.now, case.step
    approval = f"locum approve {case.id} {step.commit[:10]}" if step else None
    match case.phase:
        case "open" if case.tripwire:
            return "open", "Locum is held until a maintainer accepts what came in", "locum resume"
        case "open":
            return "open", case.deferred.reason if case.deferred else _intention(journal, case), None
        case "keyed" if case.keyed and step:
            if need := merging.need_for_person(state, step, now, witnessed=case.keyed.key2 is not None):
                return "waiting", f"the merge needs approval, because {need}", approval
            if not merging.is_current(state, case.keyed):
                return "open", "the base or the mandate has moved, so it will be made again", None
            if not merging.may_merge(state, case.keyed, now):
                return "waiting", f"it has both keys, but Locum is {state.stance}", None if state.held else approval
            if obstacle := _obstacle(journal, case.keyed.change.head):
                return "waiting", f"it cannot merge yet: {obstacle}", None
            return "open", "it has both keys, and merges in the next round", None
        case "parked" if case.parked:
            return "parked", case.parked.reason, None
        case "merged" if case.id in plan.waiting:
            return "waiting", f"it is merged, and production needs approval, because {plan.waiting[case.id]}", approval
        case "merged":
            behind = (
                f"it ships after {some(list(plan.waiting))}"
                if plan.waiting and not any(case.id in point.cases for point in plan.points)
                else ""
            )
            return "merged", "" if case.undoes else plan.blocked or behind or case.note, None
        case "live" | "rolled-back" | "closed":
            return case.phase, "" if case.phase == "live" else case.note, None
    raise AssertionError(case.phase)


def _obstacle(journal: Journal, head: str) -> str | None:
    if journal.state.mandate.forge:
        stalled = journal.state.board.stalled
        return stalled.reason if stalled and stalled.head == head else None
    return journal.site.forge.obstacle(journal.branches, head) if journal.site.git.resolve(head) else None


def _intention(journal: Journal, case: Case) -> str:
    would = "will" if authority.may_act(journal.state, journal.now) else "would"
    flaws = case.lead.flaws
    if not flaws:
        return f"Locum {would} work on it"
    from locum.rules.versions import order

    if not (fixes := [flaw.fixed for flaw in flaws if flaw.fixed]):
        return "no fix is known yet"
    newest = max(fixes, key=lambda version: order(flaws[0].ecosystem, version))
    return f"Locum {would} upgrade {flaws[0].package} towards {newest}, as far as its powers go"


def find_case(state: State, name: str) -> Case:
    """By its id, or by its name alone, which means the newest of that name."""
    named = [case for case in state.cases.values() if case.id.rpartition("-")[0] == name]
    if found := state.cases.get(name) or (named[-1] if named else None):
        return found
    close = difflib.get_close_matches(name, state.cases, n=1)
    raise BadInput(
        f"there is no case {one_line(name, 80)}", f"Did you mean {close[0]}?" if close else "`locum status` lists them."
    )
