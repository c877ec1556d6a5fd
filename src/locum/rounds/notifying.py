"""The end of a round: one message to each channel with whatever it has not heard yet, and the heartbeat.

A message is recorded after it is sent, so a round that is killed in between repeats it and never loses it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy

import msgspec

from locum.rounds import news
from locum.rounds.handoff import Setback
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import notices
from locum.rules.errors import LocumError
from locum.rules.quiet import quiet
from locum.rules.text import one_line
from locum.system import messengers

# What the ledger could not take at the time.
_UNRECORDED = "notices"
_LINES = 15


def after_round(journal: Journal, setbacks: Sequence[Setback], *, releasing: bool) -> list[Setback]:
    """Returns what failed here."""
    teller = _Teller(journal)
    teller.tell([one_line(setback.case, 80) for setback in setbacks], releasing=releasing)
    # A release stage on a machine of its own must not hide that the rounds have stopped.
    if (notify := journal.state.mandate.notify) and notify.heartbeat and not releasing:
        with teller.bearing():
            messengers.ping(notify.heartbeat)
    return teller.failures


def after_failure(journal: Journal, *, releasing: bool) -> None:
    """For a round that could not go on. It gives no heartbeat, and its own error is the one to show."""
    if not (hasattr(journal, "state") and journal.state.mandate.notify):
        return
    with suppress(LocumError):
        try:
            journal.refresh()
        except LocumError:
            # Opened anew, so that it reads by git alone.
            journal = Journal(Site.open(journal.site.repository.git.path), writes=False, may_abridge=True).refresh()
        _Teller(journal).tell(["the release stage" if releasing else "the whole round"], releasing=releasing)


class _Teller:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.failures: list[Setback] = []

    @contextmanager
    def bearing(self) -> Iterator[None]:
        try:
            yield
        except LocumError as error:
            self.failures.append(Setback("[notify]", error.message, error.hint))

    def tell(self, hindered: Sequence[str], *, releasing: bool) -> None:
        journal, state = self._journal, self._journal.state
        if not (notify := state.mandate.notify) or not notify.urls:
            return
        if state.stance == "stood-down":
            # The ledger takes no more entries, so only the round that closed it speaks.
            if any(isinstance(event, ev.Turned) for event in journal.written):
                self._send(notify, [news.farewell(state.mandate.until)], set())
            return
        told, events = deepcopy(state.told), self._unrecorded()
        for event in events:
            told.apply(event)
        before = told.streaks.get(releasing, {})
        if (streaks := notices.lengthen(before, hindered, notify.outages, journal.now)) != before:
            events.append(notices.Hindered(streaks=streaks, releasing=releasing))
        items = list(news.of_outages(streaks, notify.outages))
        with self.bearing():
            items[:0] = news.of_duties(journal)
            # A journal that could not read the forge may take a maintainer for absent, or a merge for an intrusion.
            items += news.of_work(journal) if journal.writes else ()
        if keys := self._send(notify, items, told.sent):
            events.append(notices.Notified(keys=keys))
        if events:
            self._record(events)

    def _send(self, notify: notices.Notify, items: Sequence[news.Item], sent: set[str]) -> tuple[str, ...]:
        forge = self._journal.state.mandate.forge
        title = quiet(one_line(f"Locum: {forge.project if forge else self._journal.site.repository.top.name}"))
        keys: list[str] = []
        for variable in notify.urls:
            with self.bearing():
                # A missing variable is found on a quiet day, and not on the day that it is needed.
                messengers.address(variable)
                if fresh := {key: item for item in items if (key := f"{variable} {item.key}") not in sent}:
                    ordered = sorted(fresh.values(), key=lambda item: not item.alarming)
                    messengers.send(variable, title, _body(ordered), alarming=ordered[0].alarming)
                    keys += fresh
        return tuple(keys)

    def _unrecorded(self) -> list[notices.Event]:
        try:
            text = self._journal.site.repository.recall(_UNRECORDED)
            return msgspec.json.decode(text or "[]", type=list[notices.Event])
        except ValueError:
            return []

    def _record(self, events: list[notices.Event]) -> None:
        journal, repository = self._journal, self._journal.site.repository
        repository.remember(_UNRECORDED, msgspec.json.encode(events).decode())
        if journal.writes:
            with self.bearing():
                journal.update(lambda: journal.note(events if journal.state.stance != "stood-down" else ()))
                repository.remember(_UNRECORDED, "")


def _body(items: Sequence[news.Item]) -> str:
    lines = [item.text for item in items[:_LINES]]
    if len(items) > _LINES:
        lines.append(f"And {len(items) - _LINES} more. `locum status` lists the cases.")
    return "\n\n".join(lines)
