"""An autopsy's findings in the order in which they are worked on. Nothing can be proved until the build works."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from locum.lanes import adoption
from locum.rounds.community_survey import Survey
from locum.rules import repairs
from locum.rules.changes import Kind, Lead
from locum.rules.community import Trial
from locum.rules.mandate import Mandate, Power
from locum.rules.state import State
from locum.rules.text import one_line

_POWERS: dict[str, Power] = {"build-repair": "build-repair", "contribution": "contribution", "bug": "bug-fix"}


class Item(Struct, frozen=True):
    """`case` is None until it is filed. `needs` is what a person must supply first."""

    kind: Literal[Kind, "mandate", "confidential"]
    title: str
    case: str | None = None
    needs: str = ""


def plan(
    mandate: Mandate | None,
    state: State | None,
    parts: Sequence[Trial],
    upgrades: Sequence[Lead],
    surveys: Sequence[Survey],
) -> list[Item]:
    cases = state.by_subject() if state else {}
    items = [
        Item("mandate", f"Name commands that work under [{part.part}]", needs="a person")
        for part in parts
        if part.step == "mandate"
    ]
    items += [
        Item("confidential", one_line(f"Read report {issue.item.number}, on security: {issue.url}"), needs="a person")
        for survey in surveys
        for issue in survey.reports.values()
        if adoption.is_sensitive(issue)
    ]
    for kind, subject, title in _work(parts, upgrades, surveys):
        case, power = cases.get(subject), _POWERS.get(kind)
        if case and not case.is_pending and kind in ("build-repair", "upgrade"):
            case = None
        if (not case or case.is_pending) and not (state and subject in state.origins.passed):
            needs = f"the {power} power" if mandate and power and power not in mandate.powers else ""
            items.append(Item(kind, one_line(case.lead.title if case else title), case.id if case else None, needs))
    return items


def _work(
    parts: Sequence[Trial], upgrades: Sequence[Lead], surveys: Sequence[Survey]
) -> Iterator[tuple[Kind, str, str]]:
    broken = [part for part in parts if part.needs_repair]
    for lead in [*([repairs.lead_for(broken)] if broken else []), *upgrades]:
        yield lead.kind, lead.subject, lead.title
    for survey in surveys:
        for request in survey.requests:
            yield "contribution", request.subject, request.title or f"Merge request {request.number}"
    for survey in surveys:
        for subject, issue in survey.reports.items():
            if not adoption.is_sensitive(issue):
                yield "bug", subject, issue.title
