"""What Locum writes on a forge about a case, as Markdown. `posting` quiets all of it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from locum.rounds.status import CaseView
from locum.rules import events as ev
from locum.rules import shipping
from locum.rules.quiet import fenced
from locum.rules.state import Case, State
from locum.rules.text import count, one_line, some

_MAX_OUTPUT = 4000


def issue(case: Case, view: CaseView) -> str:
    flaws = [
        (", ".join(flaw.ids), flaw.version, flaw.severity + (", exploited" if flaw.kev else ""), flaw.fixed or "none")
        for flaw in case.lead.flaws
    ]
    return _paragraphs(
        _standing(view),
        f"Due by {view.deadline:%Y-%m-%d}." if view.deadline else "",
        _table(("Flaw", "Version", "Severity", "Fixed in"), flaws),
        fenced(case.lead.body) if case.lead.body else "",
        f"Locum keeps this up to date; `locum explain {case.id}` has the whole story. "
        "Close it to decline the work, or add the label `locum-hold` to stop Locum altogether.",
    )


def request_title(keyed: ev.Keyed) -> str:
    steps = keyed.change.steps
    if len(steps) == 1:
        # A forge takes a title that starts like this for a draft, which cannot merge.
        return f"{steps[0].case}: {steps[0].title}"
    return f"{count(len(steps), 'upgrade')}: {some([step.case for step in steps])}"


def request(state: State, keyed: ev.Keyed, views: Sequence[CaseView], now: datetime) -> str:
    change = keyed.change
    commits = []
    for step in change.steps:
        level = shipping.standing(state, state.cases[step.case], now)
        fixes = some([flaw.ids[0] for flaw in step.fixes])
        commits.append((step.commit[:10], step.title, fixes, f"{level.level}: {level.why}"))
    checks = [
        (key, check.name, "passed" if check.passed else "FAILED", check.reason)
        for key, each in (("1", change.checks), ("2", keyed.witnessed))
        for check in each
    ]
    moves = [(move.package, move.old or "none", move.new or "none") for step in change.steps for move in step.moves]
    return _paragraphs(
        *(_standing(view) for view in views if view.state == "waiting"),
        _table(("Commit", "Change", "Fixes", "Level"), commits),
        _table(("Package", "From", "To"), moves),
        _table(("Key", "Check", "Result", "Evidence"), checks),
        "" if keyed.key2 else "Nothing could witness this change, so a person's approval is its second key.",
        f"The keys are signed for {change.head[:10]} on {change.base[:10]}, and kept in the ledger: this page is only "
        "a view of them. Any push to this branch voids both.",
    )


def decision(case: Case, view: CaseView) -> tuple[str, str] | None:
    """What it rests on, so that each is noted once, and its note. A case that is only open has had none."""
    step = case.step
    match view.state:
        case "waiting" if view.action and step:
            return f"approval {case.phase} {step.fingerprint}", _standing(view)
        case "parked" if case.parked:
            output = fenced(case.parked.detail[-_MAX_OUTPUT:]) if case.parked.detail else ""
            again = f"A maintainer's comment `locum retry {case.id}` gives it a fresh hearing."
            return f"parked {view.clause} {view.reason}", _paragraphs(_standing(view), output, again)
        case "waiting":
            return f"waiting {view.reason}", _standing(view)
        case "open":
            return None
    return f"{view.state} {view.commit}", _standing(view)


def _standing(view: CaseView) -> str:
    commit = f" ({view.commit[:10]})" if view.commit else ""
    clause = f" under `{view.clause}`" if view.clause else ""
    reason = f": {one_line(view.reason, 600)}" if view.reason else ""
    action = f"\n\nTo go ahead, a maintainer comments:\n\n{fenced(view.action)}" if view.action else ""
    return f"**{view.id} is {view.state.replace('-', ' ')}**{commit}{clause}{reason}.{action}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def lines() -> Iterator[str]:
        for row in rows:
            yield "| " + " | ".join(one_line(cell, 600).replace("|", "\u2223") for cell in row) + " |"

    body = list(lines())
    return "\n".join((f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *body)) if body else ""


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
