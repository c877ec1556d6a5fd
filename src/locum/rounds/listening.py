"""Reads a forge's feed: signs of life, orders, reports and closes. A person is known by numeric id alone."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from locum.forges.hosts.protocol import Host
from locum.forges.protocol import Branches
from locum.rounds import mainline
from locum.rules import events as ev
from locum.rules import forge, quiet, watch
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.forge import Activity, Item
from locum.rules.mandate import duration
from locum.rules.orders import Order
from locum.rules.state import Case, State
from locum.rules.text import one_line
from locum.system.forge_api import Missing
from locum.system.git import Git

Note = Callable[[Iterable[ev.Event]], None]

_ORDER = re.compile(r"[\s`]*[/@]?locum +(approve|retry|hold|resume|leave)\b([^\n]*)", re.IGNORECASE)
_BY_LABEL = f"the label {forge.HOLD_LABEL}"


def read(host: Host, state: State, now: datetime, note: Note) -> forge.Feed | None:
    """None if nothing has happened."""
    mandate, board = state.mandate, state.board
    for person in sorted(mandate.logins - board.ids.keys()):
        account = host.account(person[1:])
        note([forge.Identified(login=person, id=account.id if account else forge.NOBODY)])
    # However short the silence, a hold or a report from just before the first round counts.
    feed = host.feed(board.cursor, now - max(duration(mandate.silence), timedelta(days=1)))
    # A clock that has jumped ahead would make up a silence.
    if abs((theirs := host.now()) - now) > timedelta(hours=12):
        raise Outage(
            f"this machine's clock says {now:%Y-%m-%d %H:%M} UTC, and the forge's {theirs:%Y-%m-%d %H:%M}",
            "Set it right.",
        )
    return feed if feed.activities or feed.cursor != board.cursor else None


class Listener:
    """`branches` must have been looked at after the feed was read, so that they hold all that it speaks of."""

    def __init__(self, host: Host, git: Git, state: State, branches: Branches, now: datetime, note: Note) -> None:
        self._host, self._git, self._state, self._branches = host, git, state, branches
        self._now, self._note = now, note
        self._me = host.me()
        self._life: tuple[datetime, str] | None = None
        self._tip = state.head
        self._vouched: list[str] = []
        self._replies: list[forge.Reply] = []
        # Cases whose request a person merged. Those that the branch does not show as landed are done with too.
        self.merged_by_hand: list[ev.Declined] = []

    def heed(self, feed: forge.Feed) -> None:
        # What could not be read is not silence.
        if feed.cut and not self._state.left:
            self._life = (min(feed.cut, self._now), "unknown, as the forge shows nothing older")
        for activity in feed.activities:
            # Its issue may have been deleted since.
            with suppress(Missing):
                if not self._is_our_own(activity):
                    self._heed(activity)
            if self._moves_default(activity):
                self._tip = activity.commit
        life, who = self._life or (None, "")
        vouched, replies = tuple(self._vouched), tuple(self._replies)
        self._note([forge.Heard(cursor=feed.cursor, life=life, who=who, vouched=vouched, replies=replies)])

    def _heed(self, activity: Activity) -> None:
        mandate, actor = self._state.mandate, activity.actor
        person = self._state.board.person(actor)
        # Nobody else's login may pass for one of the mandate's.
        order = Order(self._state, person or f"{one_line(actor.login, 80) if actor else 'somebody'} on the forge")
        try:
            was_an_order = self._obey(activity, order) if person else False
        except (Refusal, BadInput) as refusal:
            was_an_order = True
            if activity.item:
                self._replies.append(forge.Reply(activity.item, f"Not done: {refusal.message}."))
        if person and mandate.is_maintainer(person) and not was_an_order:
            self._vouch(activity)
            if not (self._state.left_at and activity.at <= self._state.left_at):
                # The feed's own dates are believed only the first time.
                at = self._now if self._state.board.cursor else min(activity.at, self._now)
                self._life = max(self._life or (at, person), (at, person))
        self._follow(activity, order)

    def _obey(self, activity: Activity, order: Order) -> bool:
        state = self._state
        if activity.kind in ("label", "unlabel") and activity.text.casefold() == forge.HOLD_LABEL:
            order = order.by_way_of(_BY_LABEL)
            if state.mandate.may_steer(order.by) and activity.item:
                self._hold_by_label(order, activity.item, on=activity.kind == "label")
            return True
        if activity.kind == "approve" and (cases := self._cases_at(activity.item)):
            self._approve_request(order.by_way_of("a review on the forge"), cases, activity.commit)
            return True
        if activity.kind == "note" and (found := _ORDER.match(quiet.plain(activity.text))):
            if activity.edited:
                raise Refusal("forge", "that comment was edited, and the forge does not say by whom; write it again")
            self._command(order.by_way_of("a comment on the forge"), found[1].lower(), found[2], activity.item)
            return True
        return False

    def _hold_by_label(self, order: Order, item: Item, *, on: bool) -> None:
        state = self._state
        self._note([forge.Labelled(item=item, on=on)])
        if on and not state.held:
            self._note([order.hold()])
        # Taking the label off lifts only the hold that labels made, and accepts no stray commit.
        elif not on and not state.board.holding and state.held_by_way_of == _BY_LABEL:
            self._note([order.resume()])

    def _command(self, order: Order, verb: str, rest: str, item: Item | None) -> None:
        words = rest.replace("`", " ").split()
        cases = [self._state.cases[words.pop(0)]] if words and words[0] in self._state.cases else self._cases_at(item)
        if verb in ("approve", "retry") and len(cases) != 1:
            raise BadInput(f"name the case, as in `locum {verb} CASE`")
        if verb == "approve":
            self._note([order.because(" ".join(words[1:])).approve(cases[0], words[0] if words else "nothing")])
        elif verb == "retry":
            self._note([order.because(" ".join(words)).retry(cases[0])])
        else:
            order = order.because(" ".join(words))
            order.require_steering()
            self._note([order.hold() if verb == "hold" else order.resume() if verb == "resume" else order.leave()])

    def _approve_request(self, order: Order, cases: list[Case], head: str) -> None:
        """A request's head stands for every commit in it."""
        keyed = self._state.keyed.get(head)
        commits = {step.case: step.commit for step in keyed.change.steps} if keyed else {}
        for case in cases:
            if not case.landing:
                self._note([order.approve(case, commits.get(case.id, head))])

    def _follow(self, activity: Activity, order: Order) -> None:
        """What counts from anybody whom the forge lets do it."""
        cases, order = self._cases_at(activity.item), order.by_way_of("the forge")
        pending = [case for case in cases if case.is_pending and not case.tripwire]
        if activity.kind == "close":
            self._note(order.because("closed on the forge").decline(case) for case in pending)
        elif activity.kind == "merge":
            if self._state.mandate.may_approve(order.by):
                waiting = [case for case in pending if case.phase == "keyed" and case.step]
                self._note(order.approve(case, case.step.commit) for case in waiting if case.step)
            self.merged_by_hand += [order.because("merged by hand").decline(case) for case in pending]
        elif activity.kind == "reopen" and self._state.mandate.may_steer(order.by):
            self._note(order.retry(case) for case in cases if case.declined)
        elif activity.item and not cases and self._is_a_report(activity):
            self._file(activity.item)

    def _is_a_report(self, activity: Activity) -> bool:
        mandate = self._state.mandate
        if not (mandate.forge and mandate.agents.author and "bug-fix" in mandate.powers and activity.item):
            return False
        labels = {label.casefold() for label in mandate.forge.reports}
        wanted = activity.kind == "label" and activity.text.casefold() in labels if labels else activity.kind == "open"
        return wanted and activity.item.kind == "issue"

    def _file(self, item: Item) -> None:
        issue = self._host.issue(item.number)
        # The ledger, a branch and a merge request can all be read by people who cannot read this issue.
        if issue.confidential or not issue.is_open or forge.is_marked(issue.body):
            return
        by = self._state.board.person(issue.author) or one_line(issue.author.login if issue.author else "somebody", 80)
        try:
            reported, parked = Order(self._state, by, route="the forge").report(issue.title, issue.body, self._now, {})
        except BadInput:
            return
        theirs = forge.Posted(key=f"issue:{reported.case}", shows=forge.THEIRS, item=item, url=issue.url)
        self._note([reported, theirs, *([parked] if parked else [])])

    def _cases_at(self, item: Item | None) -> list[Case]:
        cases = [self._state.cases[name] for name in self._state.board.cases_at(item)]
        # A request stands for a case only while its change is on offer or has landed.
        return [case for case in cases if case.keyed or case.declined or (item and item.kind == "issue")]

    def _moves_default(self, activity: Activity) -> bool:
        on_it = activity.kind == "merge" or (activity.kind == "push" and activity.text == self._branches.default)
        return bool(on_it and activity.commit and self._git.is_ancestor(activity.commit, self._branches.head))

    def _vouch(self, activity: Activity) -> None:
        """A merge button writes other names on the commits, but a maintainer is still behind them."""
        if self._moves_default(activity):
            self._vouched += [
                commit.id
                for commit in mainline.between(self._git, self._tip, activity.commit).commits
                if watch.people_behind(commit) and not watch.maintainer_behind(self._state.mandate, commit)
            ]

    def _is_our_own(self, activity: Activity) -> bool:
        """The token may be a maintainer's, so the account alone does not tell."""
        state, item = self._state, activity.item
        if not activity.actor or activity.actor.id != self._me.id:
            return False
        if not state.board.person(activity.actor):
            return True
        match activity.kind:
            case "note":
                return forge.is_marked(activity.text)
            case "label" | "unlabel":
                return activity.text in forge.OUR_LABELS
            case "open" if item:
                opened = self._host.issue(item.number) if item.kind == "issue" else self._host.request(item.number)
                return forge.is_marked(opened.body)
            case "close":
                is_ours = any(posted.item == item for posted in state.board.posted.values())
                return is_ours and not any(case.is_pending for case in self._cases_at(item))
            case "reopen":
                return any(not case.declined for case in self._cases_at(item))
            case "push" | "merge":
                return self._is_our_landing(activity.commit)
        return False

    def _is_our_landing(self, commit: str) -> bool:
        state = self._state
        heads = {commit, *(parent for found in self._git.log([commit], "-1") for parent in found.parents[1:])}
        ours = {case.landing.batch for case in state.cases.values() if case.landing and not case.landing.by_hand}
        return not heads.isdisjoint({*ours, *([state.merging.head] if state.merging else ())})
