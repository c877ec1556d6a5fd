"""One case's story and evidence."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from locum.evidence.chronicle import Chronicle
from locum.forges.protocol import branch_of
from locum.rounds import narration, status
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import levels, shipping
from locum.rules.changes import Check
from locum.rules.dependencies import Finding, Move
from locum.rules.mandate import Power
from locum.rules.state import Case, State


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
    red: str
    green: str
    output: str
    story: list[Moment]
    links: dict[str, str]
    people: dict[str, list[str]]


def explain(directory: Path, name: str) -> Explanation:
    journal = Journal(Site.open(directory), writes=False).refresh()
    views = status.views(journal, [status.find_case(journal.state, name)])
    return next(explanations(journal, chronicle_of(journal), views))


def chronicle_of(journal: Journal) -> Chronicle:
    """The one place where a view reads the whole ledger."""
    return Chronicle(journal.chain.entries)


def explanations(journal: Journal, chronicle: Chronicle, views: Sequence[status.CaseView]) -> Iterator[Explanation]:
    state = journal.state
    # Working out a level reads every outcome, and few cases differ in what it depends on.
    standings: dict[tuple[object, ...], levels.Standing] = {}
    for view in views:
        case = state.cases[view.id]
        step, keyed, releases = case.step, case.keyed, chronicle.releases_of[case.id]
        if step and (step.powers, step.cap) not in standings:
            standings[step.powers, step.cap] = shipping.standing(state, case, journal.now)
        fixed = {flaw.ids: flaw for flaw in step.fixes} if step else {}
        released = str(releases[-1].result.evidence.get("output", "")) if releases else ""
        red, green = _red_and_green(case)
        yield Explanation(
            case=view,
            report=case.lead.body,
            flaws=tuple(fixed.get(flaw.ids, flaw) for flaw in case.lead.flaws),
            moves=step.moves if step else (),
            powers=step.powers if step else (),
            level=standings[step.powers, step.cap] if step else None,
            branch=branch_of(keyed) if keyed and case.phase == "keyed" else None,
            key1=keyed.change.checks if keyed else (),
            key2=keyed.witnessed if keyed else (),
            proofs=step.proofs if step else (),
            findings=case.progress or {},
            red=red,
            green=green,
            output=case.parked.detail if case.parked else released,
            story=[
                Moment(entry.number, entry.at, text)
                for entry in chronicle.stories[case.id]
                if (text := narration.sentence(entry.event))
            ],
            links=_links(state, case),
            people=people_behind(case),
        )


def people_behind(case: Case) -> dict[str, list[str]]:
    """Who wrote its change or reported its fault, if that was not Locum."""
    if not (origin := case.lead.origin):
        return {}
    if origin.head:
        return {"author": [who.name for who in origin.authors] or [origin.by]}
    return {"reporter": [origin.by]}


def _red_and_green(case: Case) -> tuple[str, str]:
    """What the proving tests printed without the change, and with it."""
    found, checks = case.progress or {}, case.keyed.change.checks if case.keyed else ()
    red, green = found.get("red", ""), found.get("green", "")
    if proof := next((check for check in checks if check.name == "proof" and check.passed), None):
        suites = "\n".join(check.detail for check in checks if check.name == "suite" and check.detail)
        return red or proof.detail, green or suites or proof.reason
    return red, green


def _links(state: State, case: Case) -> dict[str, str]:
    """The forge supplies these addresses, and only one on the web is worth following."""
    links = {kind: post.url for kind in ("issue", "request") if (post := state.board.posted.get(f"{kind}:{case.id}"))}
    if (origin := case.lead.origin) and origin.url not in links.values():
        links["origin"] = origin.url
    return {kind: url for kind, url in links.items() if url.startswith(("https://", "http://"))}
