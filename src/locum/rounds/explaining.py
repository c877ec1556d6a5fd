"""One case's story and evidence."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from locum.rounds import landing, narration, status
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import levels, shipping
from locum.rules.changes import Check
from locum.rules.dependencies import Finding, Move
from locum.rules.mandate import Power
from locum.rules.state import Case


class Moment(Struct, frozen=True):
    entry: int
    at: datetime
    text: str


class Explanation(Struct, frozen=True, kw_only=True):
    """`findings` is what a lane established: a plan, pinned tests, their output, a culprit."""

    case: status.CaseView
    report: str
    flaws: tuple[Finding, ...]
    moves: tuple[Move, ...]
    powers: tuple[Power, ...]
    level: levels.Standing | None
    branch: str | None
    key1: tuple[Check, ...]
    key2: tuple[Check, ...]
    proofs: tuple[dict[str, Any], ...]
    findings: dict[str, Any]
    output: str
    story: list[Moment]


def explain(directory: Path, name: str) -> Explanation:
    journal = Journal(Site.open(directory), writes=False).refresh()
    case = status.find_case(journal.state, name)
    step, keyed = case.step, case.keyed
    fixed = {flaw.ids: flaw for flaw in step.fixes} if step else {}
    story = list(_story(journal, case))
    return Explanation(
        case=status.views(journal, [case])[0],
        report=case.lead.body,
        flaws=tuple(fixed.get(flaw.ids, flaw) for flaw in case.lead.flaws),
        moves=step.moves if step else (),
        powers=step.powers if step else (),
        level=shipping.standing(journal.state, case, journal.now) if step else None,
        branch=landing.branch_of(keyed) if keyed and case.phase == "keyed" else None,
        key1=keyed.change.checks if keyed else (),
        key2=keyed.witnessed if keyed else (),
        proofs=step.proofs if step else (),
        findings=case.progress or {},
        output=case.parked.detail if case.parked else _release_output(story),
        story=[Moment(entry.number, entry.at, text) for entry in story if (text := narration.sentence(entry.event))],
    )


def _release_output(story: list[ev.Entry]) -> str:
    results = [entry.event for entry in story if isinstance(entry.event, ev.Released)]
    return str(results[-1].evidence.get("output", "")) if results else ""


def _story(journal: Journal, case: Case) -> Iterator[ev.Entry]:
    heads = {
        head for head, keyed in journal.state.keyed.items() if any(step.case == case.id for step in keyed.change.steps)
    }
    releasing = tripped = False
    for entry in journal.chain.entries:
        match event := entry.event:
            case ev.Keyed():
                ours = event.change.head in heads
            case ev.Merged() | ev.NotMerged():
                ours = event.head in heads
            case ev.Releasing():
                ours = releasing = case.id in event.cases
            case ev.Released():
                ours = releasing
            case ev.Resumed():
                ours, tripped = tripped, False
            case _:
                ours = getattr(event, "case", None) == case.id
                tripped = tripped or (ours and isinstance(event, ev.Tripped))
        if ours:
            yield entry
