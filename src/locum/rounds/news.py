"""What people should hear of now. All of it is in the open ledger already, and none of it quotes an outage."""

from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta

from msgspec import Struct

from locum.rounds import status
from locum.rounds.journal import Journal
from locum.rules import authority
from locum.rules.notices import Streak
from locum.rules.quiet import quiet
from locum.rules.state import Case, State
from locum.rules.text import count, one_line, some

_DAYS_BEFORE = (30, 7, 1)
# A channel that is added later is not told of every rollback that there ever was.
_FRESH = timedelta(days=7)


class Item(Struct, frozen=True):
    """`key` names the occasion, which each channel hears of once."""

    key: str
    text: str
    alarming: bool = False


def of_duties(journal: Journal) -> Iterator[Item]:
    """What holds even if the forge could not be read."""
    state, now = journal.state, journal.now
    if state.mandate.manufacturer:
        from locum.rounds import cra

        yield from (Item(reminder.key, reminder.text, alarming=True) for reminder in cra.due(journal))
    until = state.mandate.until
    if days := _warning(authority.term_end(state.mandate), now):
        yield Item(f"term:{until}:{days}", f"The term ends on {until}. To renew it, commit a later `until`.")
    expires = state.board.token.expires if state.board.token else None
    if expires and expires <= until and (days := _warning(datetime.combine(expires, time.min, UTC), now)):
        text = f"The forge token ends on {expires}, before the term does. Replace it, or rounds will stop."
        yield Item(f"token:{expires}:{days}", text, alarming=days == _DAYS_BEFORE[-1])


def of_outages(streaks: Mapping[str, Streak], limit: int) -> Iterator[Item]:
    for what, streak in streaks.items():
        if streak.rounds >= limit:
            text = f"{count(limit, 'round')} in a row met an outage with {_shown(what)}. The last round's log says why."
            yield Item(f"outage:{what}:{streak.since.isoformat()}", text, alarming=True)


def of_work(journal: Journal) -> Iterator[Item]:
    state, now = journal.state, journal.now
    if state.stance == "acting" and state.away_since:
        reason = _shown(authority.stance(state, now).reason)
        yield Item(f"awake:{state.away_since.isoformat()}", f"Locum has begun to act: {reason}. `locum hold` stops it.")
    for rollback in state.told.rollbacks:
        if now < rollback.at + _FRESH:
            text = f"The release of {_shown(some(rollback.cases)) or rollback.commit[:10]} was rolled back."
            yield Item(f"rollback:{rollback.commit}:{rollback.at.isoformat()}", text, alarming=True)
    unsettled = [case for case in state.cases.values() if case.phase not in ("live", "closed", "rolled-back")]
    for case, view in zip(unsettled, status.views(journal, unsettled), strict=True):
        yield from _of_case(state, case, view, now)


def farewell(until: date) -> Item:
    return Item(f"term:{until}:over", f"The term ended on {until}, and Locum has stood down.")


def _of_case(state: State, case: Case, view: status.CaseView, now: datetime) -> Iterator[Item]:
    posted = state.board.posted.get(f"request:{case.id}") or state.board.posted.get(f"issue:{case.id}")
    link = f" {one_line(posted.url, 300)}" if posted and posted.url else ""
    name = f"{_shown(case.id)} ({_shown(view.title, 100)})"
    if case.tripwire:
        yield Item(f"tripwire:{case.id}", f"{_shown(view.title)}. {view.reason}: `{view.action}`.{link}", alarming=True)
    elif view.state == "waiting" and case.step:
        action = f" Run `{_shown(view.action)}`." if view.action else ""
        # By its fingerprint, since an approval carries over to the same change on a newer base.
        key = f"waiting:{case.id}:{case.phase}:{case.step.fingerprint}:{bool(action)}"
        yield Item(key, f"{name} waits: {_shown(view.reason)}.{action}{link}")
    if view.deadline and now >= view.deadline - (view.deadline - case.opened) / 4:
        late = now > view.deadline
        text = f"{name} {'was' if late else 'is'} due by {view.deadline:%Y-%m-%d %H:%M} UTC, and is {view.state}.{link}"
        yield Item(f"{'late' if late else 'due'}:{case.id}:{view.deadline.isoformat()}", text, alarming=late)


def _warning(end: datetime, now: datetime) -> int | None:
    """The latest warning whose time has come."""
    return min((days for days in _DAYS_BEFORE if end - now <= timedelta(days=days)), default=None)


def _shown(text: str, limit: int = 300) -> str:
    return quiet(one_line(text, limit))
