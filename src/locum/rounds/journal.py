"""The ledger as a command sees it: read, checked, brought up to date, and appended to."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from locum.forges.protocol import Branches, Moved
from locum.ledger import branch
from locum.ledger.chain import Broken, Chain, mark_of
from locum.rounds import abridgement, observing
from locum.rounds.site import Site
from locum.rules import authority, watch
from locum.rules import events as ev
from locum.rules.commits import Mark
from locum.rules.errors import BadInput, Outage
from locum.rules.forge import Heard
from locum.rules.state import State
from locum.system import clock
from locum.system.git import Git, GitFailed
from locum.system.signing import Signer

T = TypeVar("T")

REMEMBERED = "ledger-head"
_ATTEMPTS = 12


class Journal:
    """Without `writes` it needs no key, and what is noted changes only its own picture of things.

    One that `listens` also reads the forge that the mandate names, and so needs its token. One that `may_abridge`
    leaves settled cases out of its state until it has something to write.
    """

    branches: Branches
    state: State
    now: datetime

    def __init__(self, site: Site, *, writes: bool, listens: bool = False, may_abridge: bool = False) -> None:
        self.site = site
        self.writes = writes
        self.round = secrets.token_hex(8)
        self.began = clock.now()
        # What is wrong with the mandate on the default branch. While something is, Locum does not act.
        self.problem: BadInput | None = None
        self.written: list[ev.Event] = []
        self._noted: list[ev.Event] = []
        self._refs: dict[str, str] = {}
        self._fresh = False
        self._chain: Chain | None = None
        self._may_abridge = may_abridge
        self.abridged: abridgement.Abridgement | None = None
        self._listens = self._must_listen = listens

    def update(self, decide: Callable[[], T]) -> T:
        """Looks, lets `decide` note events, and appends them. If someone else wrote first, it all starts again."""
        mended = False
        for _ in range(_ATTEMPTS):
            try:
                self._look()
                result = decide()
                self._turn()
                self.flush()
            except Moved:
                pass
            except GitFailed as failure:
                if mended or not failure.is_damage:
                    raise
                self.site.clone_afresh()
                mended = True
            else:
                return result
            self._fresh, self._must_listen = False, self._listens
        raise Outage(
            "the ledger kept moving while Locum tried to write to it", "Try again when other rounds have ended."
        )

    def refresh(self) -> "Journal":
        self.update(lambda: None)
        return self

    def listen(self) -> None:
        """A round reads the forge when it begins, and again before each step that a person may have stopped."""
        self._must_listen = self._listens
        self.refresh()

    def record(self, *events: ev.Event) -> None:
        """For facts that hold whatever else has happened."""
        self.update(lambda: self.note(events))

    def note(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            self._noted.append(event)
            self.state.apply(event, self.now)

    def attach(self, ref: str, commit: str) -> None:
        """Moves the ref together with what has been noted."""
        self._refs[ref] = commit

    def require_sound_mandate(self) -> None:
        if self.problem:
            raise self.problem

    @property
    def chain(self) -> Chain:
        if self._chain is None:
            self._chain = open_ledger(self.site, self.branches)
        return self._chain

    @property
    def length(self) -> int:
        return self.abridged.mark.number if self.abridged else len(self.chain.entries)

    def unabridge(self) -> None:
        if self.abridged:
            self._may_abridge = self._fresh = False
            self.listen()

    def keep_abridgement(self, views: Mapping[str, object]) -> None:
        """`views` are those of every case."""
        worth_it = self.length >= abridgement.WORTH_IT and abridgement.suffices(self.state)
        if worth_it and not (self.abridged or self._noted) and self.branches.ledger:
            abridgement.save(self._abridgement, self.branches.ledger, self.mark, self.state, views, self.now)

    @property
    def _abridgement(self) -> Path:
        return self.site.git.path.with_suffix(".abridged")

    @property
    def mark(self) -> Mark:
        """The newest entry. Before there is one, the entry that this round will open the ledger with."""
        return self.chain.head or mark_of(1, self.chain.next_body(self._noted[0], self.began, self.round))

    def flush(self, landing: str | None = None) -> None:
        """With `landing`, the default branch moves to that commit along with the ledger."""
        if not (self.writes and self._noted):
            return
        if self.abridged:
            self._may_abridge = False
            raise Moved("the whole ledger must be read first")
        self._fresh = False
        signer = Signer.load("ledger", self.state.mandate.keys.ledger)
        known = len(self.chain.lines)
        for event in self._noted:
            self.chain.append(event, self.now if self.chain.lines else self.began, self.round, signer)
        names = ", ".join(dict.fromkeys(str(event.__struct_config__.tag) for event in self._noted))
        message = f"Record entries {known + 1} to {len(self.chain.lines)}: {names}\n"
        commit = branch.write(self.site.git, self.branches.ledger, self.chain.lines, known, message, self.now)
        heads = "refs/heads/"
        tips = self.branches.tips | {ref[len(heads) :]: new for ref, new in self._refs.items() if ref.startswith(heads)}
        if landing:
            self.site.forge.land(self.branches, commit, landing)
            tips = tips | {self.branches.default: landing}
        else:
            self.site.forge.append(self.branches, commit, self._refs)
        self.branches = Branches(self.branches.default, tips, commit)
        self.written += self._noted
        self._noted, self._refs, self._fresh = [], {}, True
        self.site.repository.remember(REMEMBERED, str(self.chain.head))

    def _look(self) -> None:
        branches = self.site.forge.look()
        self.now = clock.now()
        settled = self._fresh and not self._noted
        if settled and branches == self.branches and not self._must_listen:
            self._turn()
            return
        if not settled or branches.ledger != self.branches.ledger:
            self._noted, self._refs = [], {}
            self._load(branches)
        self.branches, self._fresh = branches, True
        if self._must_listen:
            self._listen()
        self._observe()
        if self.state.stance != "stood-down" or self._noted:
            self._turn()

    def _observe(self) -> None:
        succession = observing.mandate_in_force(self.site.git, self.state, self.branches.head, self.now)
        self.problem = succession.problem
        # After the term's last entry, only a new mandate opens the ledger again.
        renewed = succession.accepted and succession.accepted.text != self.state.accepted.text
        if self.state.stance != "stood-down" or renewed:
            self.note(observing.observe(self.site.git, self.state, self.branches, succession, self.now))

    def _listen(self) -> None:
        """Before the branches are judged, since only the forge knows who pressed its merge button."""
        state, git = self.state, self.site.git
        coming = observing.mandate_in_force(git, state, self.branches.head, self.now)
        elsewhere = coming.accepted and State.opened_by(coming.accepted).mandate.forge != state.mandate.forge
        if not state.life or elsewhere or state.stance == "stood-down":
            self._observe()
        if coming.problem and state.mandate.forge:
            raise coming.problem
        self.site.connect(state.mandate.forge)
        if (host := self.site.host) and (state.stance != "stood-down" or self._noted):
            from locum.rounds import listening

            if feed := listening.read(host, state, self.now, self.note):
                if (branches := self.site.forge.look()).ledger != self.branches.ledger:
                    raise Moved("the ledger moved while the forge was being read")
                self.branches = branches
                listener = listening.Listener(host, git, state, branches, self.now, self.note)
                listener.heed(feed)
                self._observe()
                self.note(each for each in listener.merged_by_hand if state.cases[each.case].is_pending)
        self._must_listen = False

    def _load(self, branches: Branches) -> None:
        self.branches, self._chain, self.abridged = branches, None, None
        found = abridgement.load(self._abridgement, branches.ledger) if self._may_abridge and branches.ledger else None
        # This clone may remember a later entry, and so know that the ledger was cut back to this one.
        if found and self.site.repository.recall(REMEMBERED) == str(found.mark):
            self.state, self.abridged = found.state, found
        elif self.chain.entries:
            self.state = fold(self.chain.entries)
        else:
            opening = observing.founding_mandate(self.site.git, branches, self.site.repository.place)
            self.state, self._noted = State.opened_by(opening), [opening]

    def _turn(self) -> None:
        stance = authority.stance(self.state, self.now)
        # The entry that ends the term is the last, so it waits for effects that are still open.
        unsettled = stance.stance == "stood-down" and (self.state.merging or self.state.releasing)
        if stance.stance != self.state.stance and not unsettled:
            self.note([stance])


def open_ledger(site: Site, branches: Branches, *, thorough: bool = False) -> Chain:
    chain = Chain(branch.read(site.git, branches.ledger) if branches.ledger else ())
    checked = 0
    if remembered := Mark.parse(site.repository.recall(REMEMBERED) or ""):
        checked = 0 if thorough or chain.mark(remembered.number) != remembered else remembered.number
    _check_keys(site.git, branches.head, chain.entries, checked)
    if remembered:
        chain.require(remembered, "this clone's memory")
    if chain.head:
        site.repository.remember(REMEMBERED, str(chain.head))
    return chain


def _check_keys(git: Git, head: str, entries: list[ev.Entry], checked: int) -> None:
    """A ledger can vouch for itself under any key. Each key must come from the mandate's rightful line."""
    if not any(isinstance(entry.event, ev.MandateAccepted) for entry in entries[checked:]):
        return
    history = observing.versions(git, [head])
    vouched: set[str] = set()
    place = 0
    for entry in entries:
        if isinstance(entry.event, ev.Resumed):
            vouched.update(entry.event.accepts)
        elif isinstance(entry.event, Heard):
            vouched.update(entry.event.vouched)
        elif isinstance(entry.event, ev.MandateAccepted):
            keys = [
                mandate.keys.ledger for _, mandate in watch.succeed(None, history, vouched).rightful.values() if mandate
            ]
            key = State.opened_by(entry.event).mandate.keys.ledger
            if key in keys[place:]:
                place = keys.index(key, place)
            elif entry.number > checked:
                raise Broken(entry.number, "it is signed by a key that the default branch's mandate does not name")


def fold(entries: list[ev.Entry]) -> State:
    opening = entries[0].event
    if not isinstance(opening, ev.MandateAccepted):
        raise Broken(1, "it is not a mandate")
    state = State.opened_by(opening)
    for entry in entries[1:]:
        state.apply(entry.event, entry.at)
    return state
