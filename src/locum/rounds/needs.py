"""What waits for a person, most pressing first. The Logbook and the debrief both begin with it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from locum.evidence.debrief import Item
from locum.evidence.figures import days_left
from locum.rounds.journal import Journal
from locum.rounds.status import CaseView
from locum.rules.state import Case, State
from locum.rules.text import count

_NOTICE_DAYS = 14
_NEVER = datetime.max.replace(tzinfo=UTC)


def of(journal: Journal, views: Sequence[CaseView]) -> list[Item]:
    state, needs = journal.state, []
    if journal.problem:
        needs.append(Item(None, "The mandate cannot be read, so Locum does nothing", journal.problem.message))
    if state.held and not state.tripped:
        needs.append(Item(None, "Lift the hold", f"held by {state.held}", "locum resume"))
    if (left := days_left(state, journal.now)) <= _NOTICE_DAYS:
        title = f"The term ends in {count(left, 'day')}" if left else "The term has ended"
        needs.append(Item(None, title, "to renew it, commit a later `until` in MANDATE.md"))
    if (token := state.board.token) and token.expires and (token.expires - journal.now.date()).days <= _NOTICE_DAYS:
        needs.append(Item(None, "Renew the forge token", f"its last day is {token.expires}"))
    newest = state.by_subject()
    stuck = [view for view in views if _is_stuck(state, view, newest)]
    stuck.sort(key=lambda view: (not state.cases[view.id].tripwire, not view.action, view.deadline or _NEVER))
    return needs + [_item(view) for view in stuck]


def _is_stuck(state: State, view: CaseView, newest: dict[str, Case]) -> bool:
    if view.state == "rolled-back":
        # Locum never offers the same change again.
        return newest[state.cases[view.id].lead.subject].id == view.id
    return view.state in ("waiting", "parked") or bool(view.action)


def _item(view: CaseView) -> Item:
    if view.state == "rolled-back":
        return Item(view.id, view.title, f"it was rolled back: {view.reason}", f"locum retry {view.id}")
    detail = f"parked under {view.clause}: {view.reason}" if view.state == "parked" else view.reason
    return Item(view.id, view.title, detail, view.action)
