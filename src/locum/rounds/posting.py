"""Makes the forge show what the ledger says: an issue for a case, a request for a change, a note for a decision.

Whatever is created carries a marker and is looked for first, so a lost reply or a killed round makes no second one.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import TypeVar

from locum.forges.hosts.protocol import Host, NewIssue
from locum.forges.protocol import branch_of
from locum.rounds import papers, status
from locum.rounds.journal import Journal
from locum.rules import forge
from locum.rules.community import WITHDRAWN
from locum.rules.errors import Outage
from locum.rules.events import Keyed
from locum.rules.forge import CLOSED, THEIRS, Account, Item, Posted
from locum.rules.quiet import Quiet, quiet
from locum.rules.state import Case
from locum.rules.text import one_line
from locum.system.forge_api import Missing

T = TypeVar("T")

_MAX_TITLE = 240


@contextmanager
def desk(journal: Journal, host: Host) -> Iterator["Desk"]:
    """What was posted is recorded even if the forge then fails."""
    opened = Desk(journal, host)
    try:
        yield opened
    finally:
        if opened.posted:
            journal.record(*opened.posted.values())


class Desk:
    def __init__(self, journal: Journal, host: Host) -> None:
        self._journal, self._host, self._state = journal, host, journal.state
        self.posted: dict[str, Posted] = {}

    def show_cases(self) -> None:
        """Unless Locum is acting, it opens nothing new but the tripwire's incident."""
        state = self._state
        cases = [case for case in state.cases.values() if self._is_shown(case)]
        views = {view.id: view for view in status.views(self._journal, cases)}
        for case in cases:
            self._answer_contributor(case, views[case.id])
            with self._unless_deleted(f"issue:{case.id}"):
                self._show_issue(case, views[case.id])
        for keyed in {
            case.keyed.change.head: case.keyed for case in cases if case.keyed and _is_offered(case)
        }.values():
            if self._journal.branches.tips.get(branch_of(keyed)) == keyed.change.head:
                with self._unless_deleted(f"branch:{branch_of(keyed)}"):
                    self._show_request(keyed, [views[step.case] for step in keyed.change.steps if step.case in views])
        self._withdraw_requests()
        for number, reply in enumerate(state.board.replies):
            with self._unless_deleted(f"reply:{number}"):
                self._note(f"reply:{number}", reply.item, reply.text)

    @contextmanager
    def _unless_deleted(self, key: str) -> Iterator[None]:
        """What a person has deleted is left so."""
        try:
            yield
        except Missing:
            if not (self._known(key) or key.startswith("reply:")):
                raise
            self._post(key, CLOSED)

    def _is_shown(self, case: Case) -> bool:
        if known := self._known(f"issue:{case.id}"):
            return not (known.shows.endswith(CLOSED) and self._is_over(case))
        if case.parked and case.parked.clause.startswith("intake."):
            return False
        if case.tripwire or _is_offered(case):
            return case.phase != "closed"
        return self._state.stance == "acting" and not self._is_over(case)

    def _is_over(self, case: Case) -> bool:
        """A merged change that needs no release of its own is done with."""
        unreleased = self._state.mandate.release and not case.undoes
        return case.phase in ("live", "closed") or (case.phase == "merged" and not unreleased)

    def _show_issue(self, case: Case, view: status.CaseView) -> None:
        key, over = f"issue:{case.id}", self._is_over(case)
        known = self._known(key)
        labels = ["locum", *(label for label in forge.OUR_LABELS if label == f"locum-{view.state}")]
        title, body = self._title(case.lead.title), self._body(key, papers.issue(case, view))
        due = view.deadline.date() if view.deadline else None
        theirs = bool(known and known.shows.startswith(THEIRS))
        shows = THEIRS + _digest(labels) if theirs else _digest(labels, title, body)
        shows += CLOSED if over else ""
        if theirs and (view.state == "open" or (view.clause or "").startswith("intake.")) and not case.approved:
            # Until there is something to say, somebody else's issue is left as it is.
            shows = known.shows if known and not known.shows.endswith(CLOSED) else shows
        if not known:
            incident = case.lead.kind == "incident"
            new = NewIssue(title=title, body=body, labels=tuple(labels), due=due, incident=incident)
            known = self._open_issue(key, new, case.opened, shows)
        if not known.item:
            return
        if (decided := papers.decision(case, view)) and not (view.clause or "").startswith("intake."):
            self._note(f"note:{case.id}:{_digest(decided[0])}", known.item, decided[1])
        if known.shows != shows:
            self._host.edit(
                known.item,
                title=None if theirs else title,
                body=None if theirs else body,
                add=labels,
                remove=[label for label in forge.OUR_LABELS if label not in labels],
                due=due,
                is_open=not over if over or known.shows.endswith(CLOSED) else None,
            )
            self._post(key, shows, known.item, known.url)

    def _answer_contributor(self, case: Case, view: status.CaseView) -> None:
        """On the project's own stranded request. Nothing is ever written to an upstream."""
        origin, key = case.lead.origin, f"origin:{case.id}"
        if not (origin and origin.source == "here" and origin.head) or case.declined or case.note == WITHDRAWN:
            return
        if self._known(key):
            return
        item, done = Item("request", origin.number), bool(case.landing) or case.phase == "closed"
        with suppress(Missing):
            decided = papers.decision(case, view) if done or case.parked else None
            if decided and self._host.request(item.number).state == "open":
                thanks = "\n\nThank you: the commit credits you." if case.landing else ""
                self._note(f"note:{case.id}:origin:{_digest(decided[0])}", item, decided[1] + thanks)
                if done:
                    self._host.edit(item, is_open=False)
        if done:
            self._post(key, CLOSED, item)

    def announce(self, key: str, title: str, text: Callable[[], str], since: datetime) -> None:
        """An issue that belongs to no case, once."""
        if not self._known(key):
            new = NewIssue(title=self._title(title), body=self._body(key, text()), labels=("locum",))
            self._open_issue(key, new, since, "")

    def _open_issue(self, key: str, new: NewIssue, since: datetime, shows: str) -> Posted:
        def find() -> tuple[Item, str, str] | None:
            # A day's grace, for clocks that differ.
            issues = self._host.issues(author=self._me, since=since - timedelta(days=1))
            return next(((each.item, each.url, "") for each in issues if self._marker(key) in each.body), None)

        def create() -> tuple[Item, str, str]:
            made = self._host.open_issue(new)
            return made.item, made.url, shows

        item, url, shown = _once(find, create)
        return self._post(key, shown, item, url)

    def _show_request(self, keyed: Keyed, views: Sequence[status.CaseView]) -> None:
        branch, steps = branch_of(keyed), keyed.change.steps
        key = f"branch:{branch}"
        issues = [known.item for step in steps if (known := self._known(f"issue:{step.case}")) and known.item]
        title = self._title(papers.request_title(keyed))
        body = self._body(key, papers.request(self._state, keyed, views, self._journal.now), issues)
        shows, known = _digest(title, body), self._known(key)
        if not (known and known.item) or known.shows == CLOSED:
            request = _once(
                lambda: next(self._host.requests(branch=branch, only_open=True), None),
                lambda: self._host.open_request(branch, self._journal.branches.default, title, body),
            )
            known = self._post(key, shows if request.body.strip() == body else "", request.item, request.url)
        if known.item and known.shows != shows:
            self._host.edit(known.item, title=title, body=body)
            self._post(key, shows, known.item, known.url)
        for step in steps:
            if not (alias := self._known(f"request:{step.case}")) or alias.item != known.item:
                self._post(f"request:{step.case}", "", known.item, known.url)

    def _withdraw_requests(self) -> None:
        """One whose branch a person has pushed to is theirs now, and stays open."""
        state, tips = self._state, self._journal.branches.tips
        offered = {branch_of(case.keyed) for case in state.cases.values() if case.keyed and _is_offered(case)}
        for key, known in (state.board.posted | self.posted).items():
            branch = key.removeprefix("branch:")
            if branch == key or known.shows == CLOSED or branch in offered or not known.item:
                continue
            ours = branch not in tips or tips[branch] in state.keyed
            with self._unless_deleted(key):
                if ours and self._host.request(known.item.number).state == "open":
                    self._host.edit(known.item, is_open=False)
            self._post(key, CLOSED, known.item, known.url)

    def _note(self, key: str, item: Item, text: str) -> None:
        if self._known(key):
            return

        def create() -> bool:
            self._host.add_note(item, self._body(key, text))
            return True

        marker = self._marker(key)
        _once(lambda: any(marker in note.body and note.author == self._me for note in self._host.notes(item)), create)
        self._post(key)

    def _title(self, text: str) -> Quiet:
        return quiet(one_line(text, _MAX_TITLE), _MAX_TITLE)

    def _body(self, key: str, text: str, issues: Sequence[Item] = ()) -> Quiet:
        """The one place where anything is added to quiet text: the marker, and this project's own issues by number."""
        links = f"For {', '.join(f'#{item.number}' for item in issues)}.\n\n" if issues else ""
        return Quiet(f"{self._marker(key)}\n{links}{quiet(text, self._host.max_body - 1000)}")

    def _marker(self, key: str) -> str:
        return forge.marker(_digest(self._state.first_commit, key))

    @cached_property
    def _me(self) -> Account:
        return self._host.me()

    def _known(self, key: str) -> Posted | None:
        return self.posted.get(key) or self._state.board.posted.get(key)

    def _post(self, key: str, shows: str = "", item: Item | None = None, url: str = "") -> Posted:
        self.posted[key] = Posted(key=key, shows=shows, item=item, url=url)
        return self.posted[key]

    def once(self, key: str, effect: Callable[[], object]) -> None:
        """For an effect that is safe to repeat."""
        if not self._known(key):
            effect()
            self._post(key)


def _is_offered(case: Case) -> bool:
    return case.phase == "keyed"


def _once(find: Callable[[], T | None], create: Callable[[], T]) -> T:
    """A reply can be lost after the forge has acted. If it has not by then, the next round looks again."""
    if found := find():
        return found
    try:
        return create()
    except Outage:
        if found := find():
            return found
        raise


def _digest(*parts: str | Sequence[str] | date | None) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]
