"""Whether a candidate is worse than the stable revision, judged after every pair of probes.

Three ideas keep healthy releases from being rolled back. What both revisions suffer together counts against
neither. Bad probes in a row are one episode, because faults come in bursts. And the tests that look after
every pair are bets that a healthy candidate seldom loses, however long they run.
"""

from collections import Counter
from math import sqrt
from typing import Literal

from msgspec import Struct

from locum.rules.text import count

Verdict = Literal["promote", "roll-back", "inconclusive"]

FEWEST = 20  # pairs that a promotion needs, and the length of the opening
WARM_UP = 5  # pairs whose times are ignored; their failures count
DEAD = 3  # failures in a row that end a candidate which has never answered
SILENT = 10  # and one which has; a probe that timed out counts twice
BOTH_HUNG = 6  # pairs in a row after which waiting longer tells nothing
SLOWER, JITTER = 1.5, 0.010  # a slower answer takes this many times as long, and this many seconds more
LATE, STALL = 4, 0.100  # the same for the tail
TAIL = 0.05  # the share of late answers that is tolerated
ERROR_LIMIT, TIME_LIMIT, OVER_TIME = 0.025, 1.0, 0.1  # the absolute limits
UNFIT = 0.25  # no candidate that fails this share is promoted, whatever the stable revision does


class Answer(Struct, frozen=True):
    """`status` is 0 when no whole reply came."""

    status: int
    seconds: float
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 400

    def holds_up(self, other: "Answer") -> bool:
        """A redirect shows nothing about a page that the other revision serves."""
        return self.ok and not (self.status >= 300 and 200 <= other.status < 300)

    def __str__(self) -> str:
        return f"status {self.status}" if self.status else "no answer in time" if self.timed_out else "no answer"


class Pair(Struct, frozen=True):
    path: str
    stable: Answer
    candidate: Answer

    @property
    def where(self) -> str:
        return f" for {self.path}" if self.path else ""


class Judgement(Struct, frozen=True):
    verdict: Verdict
    probes: int
    reason: str


class _Bet:
    """Evidence that a coin favours the candidate's fault: a mixture of likelihood ratios against a fair coin.

    If it does not, `won` is ever true with probability at most 1/odds (Ville's inequality). A fifth of the stake
    is put down bit by bit, so that a fault which starts late is not hidden by the good tosses before it.
    """

    def __init__(self, biases: tuple[float, ...], odds: int, tosses: int) -> None:
        self._biases = biases
        self._goal = odds * len(biases)
        self._instalment = 0.2 / tosses
        self._wealth = [0.8] * len(biases)
        self.won = False

    def toss(self, against_candidate: bool) -> None:
        self._wealth = [
            (wealth + self._instalment) * 2 * (bias if against_candidate else 1 - bias)
            for wealth, bias in zip(self._wealth, self._biases, strict=True)
        ]
        self.won = sum(self._wealth) >= self._goal


class _Faults:
    """The pairs in which one revision alone was at fault, and the episodes that they form."""

    def __init__(self, budget: int) -> None:
        self.own = self.theirs = self.own_episodes = self.their_episodes = 0
        self.bet = _Bet((0.9,), 1000, budget)
        self._last = (False, False)

    def add(self, candidate: bool, stable: bool) -> None:
        if candidate and not stable:
            self.own += 1
            if not self._last[0]:
                self.own_episodes += 1
                self.bet.toss(True)
        elif stable and not candidate:
            self.theirs += 1
            if not self._last[1]:
                self.their_episodes += 1
                self.bet.toss(False)
        self._last = (candidate, stable)

    @property
    def excess(self) -> int:
        """The candidate's faults, beyond what the stable revision's own could explain."""
        return self.own - 2 * self.theirs

    @property
    def lopsided(self) -> bool:
        """A sign test for one look at the end, which also asks for a difference that matters."""
        own, theirs = self.own_episodes, self.their_episodes
        return own > 2.3 * theirs and own - theirs >= 2.6 * sqrt(own + theirs)


class Canary:
    """Give it pairs in order until `add` returns a judgement. If they run out first, `conclude`."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._pairs = self._failed = self._stable_failed = self._both_hung = self._failing = 0
        self._timed = self._slow = self._over_time = 0
        self._errors, self._late = _Faults(budget), _Faults(budget)
        # Kept for each path and, under None, for all of them: one bad page must not hide among good ones.
        self._silence: Counter[str | None] = Counter()
        self._slower: dict[str | None, _Bet] = {}
        self._last_failure = ""

    def add(self, pair: Pair) -> Judgement | None:
        self._pairs += 1
        candidate_ok, stable_ok = pair.candidate.holds_up(pair.stable), pair.stable.holds_up(pair.candidate)
        fault = self._count_failures(pair, candidate_ok, stable_ok)
        if candidate_ok and self._pairs > WARM_UP:
            self._over_time += pair.candidate.seconds > TIME_LIMIT
            if stable_ok:
                fault = fault or self._compare_times(pair)
        if fault:
            return self._judged("roll-back", fault)
        return self.conclude() if self._hopeless or self._pairs >= self._budget else None

    def conclude(self) -> Judgement:
        stable_down = self._stable_failed > self._pairs / 2
        if fault := self._final_fault() or (self._over_limits() if stable_down else None):
            return self._judged("roll-back", fault)
        if doubt := self._doubt(stable_down):
            return self._judged("inconclusive", doubt)
        answered = f"the candidate answered {self._pairs - self._failed} of {self._pairs} probes"
        if stable_down:
            return self._judged("promote", f"{answered} within the absolute limits, with no stable revision to compare")
        return self._judged("promote", f"{answered} and was no worse than the stable revision")

    @property
    def _hopeless(self) -> bool:
        never_answered = self._failed == self._pairs >= max(FEWEST, self._budget / 10)
        both_failed = self._failed - self._errors.own
        return never_answered or self._both_hung >= BOTH_HUNG or both_failed > UNFIT * max(self._budget, FEWEST)

    def _count_failures(self, pair: Pair, candidate_ok: bool, stable_ok: bool) -> str | None:
        errors = self._errors
        errors.add(not candidate_ok, not stable_ok)
        self._stable_failed += not stable_ok
        self._both_hung = self._both_hung + 1 if pair.candidate.timed_out and not stable_ok else 0
        if candidate_ok:
            self._failing = self._silence[None] = self._silence[pair.path] = 0
        else:
            self._failed += 1
            self._failing += 1
            self._last_failure = f"{pair.candidate}{pair.where}"
            if stable_ok:
                self._silence.update(dict.fromkeys((None, pair.path), 2 if pair.candidate.timed_out else 1))
        if self._failed == self._pairs and errors.own >= DEAD:
            return f"the candidate failed all {self._pairs} probes while the stable revision answered{self._last}"
        if max(self._silence[None], self._silence[pair.path]) >= SILENT:
            return f"the candidate kept failing while the stable revision answered{self._last}"
        return self._failures if errors.bet.won or self._bad_opening else None

    @property
    def _bad_opening(self) -> bool:
        """The quick way out for a plainly bad candidate. It waits, if it can, for the stable revision to slip too."""
        errors = self._errors
        enough = 4 if self._pairs == FEWEST else 5
        return self._pairs <= FEWEST and not self._stable_failed and errors.own >= enough and errors.own_episodes >= 3

    def _compare_times(self, pair: Pair) -> str | None:
        candidate, stable = pair.candidate.seconds, pair.stable.seconds
        slower = candidate > max(SLOWER * stable, stable + JITTER)
        self._timed += 1
        self._slow += slower
        for scope in (None, pair.path):
            if scope not in self._slower:
                self._slower[scope] = _Bet((0.7, 0.9), 100 if scope is None else 1000, self._budget)
            self._slower[scope].toss(slower)
            if self._slower[scope].won:
                return (
                    f"the candidate usually took over {SLOWER} times as long as the stable revision "
                    f"(last: {candidate * 1000:.0f} ms against {stable * 1000:.0f} ms{pair.where})"
                )
        self._late.add(
            candidate > max(LATE * stable, stable + STALL), stable > max(LATE * candidate, candidate + STALL)
        )
        return self._lateness if self._late.bet.won and self._long_tail else None

    @property
    def _long_tail(self) -> bool:
        return self._late.excess > TAIL * self._timed

    def _final_fault(self) -> str | None:
        if self._errors.lopsided or self._errors.excess > UNFIT * max(self._pairs, FEWEST):
            return self._failures
        return self._lateness if self._late.lopsided and self._long_tail else None

    def _over_limits(self) -> str | None:
        compared = self._pairs - self._stable_failed
        # Two revisions that were well together and then failed together point at something that they share.
        shared = compared >= SILENT and self._errors.own <= _tolerated(compared)
        if self._failed > _tolerated(self._pairs) and not shared:
            return (
                f"the candidate failed {self._failed} of {self._pairs} probes, "
                f"over the absolute limit of {ERROR_LIMIT:.1%}{self._last}"
            )
        if self._over_time > OVER_TIME * max(self._pairs, FEWEST):
            return f"{self._over_time} of {self._pairs} answers took longer than the absolute limit of {TIME_LIMIT:g} s"
        return None

    def _doubt(self, stable_down: bool) -> str | None:
        if self._failed > (_tolerated(self._pairs) if stable_down else UNFIT * self._pairs):
            return f"{self._failures}, so the fault may not be the candidate's"
        if self._failing >= DEAD:
            return f"the candidate failed its last {self._failing} probes{self._last}"
        if self._pairs < (needed := max(FEWEST, self._budget // 2)):
            return f"{count(self._pairs, 'probe')} cannot show that a candidate is sound; it takes at least {needed}"
        if self._errors.excess > max(2, 0.01 * self._pairs):
            return f"{self._failures}: too many to promote, and too few separate faults to blame it"
        if self._slow > max(self._timed, FEWEST) / 2:
            return f"the candidate was slower on {self._slow} of {self._timed} probes, which may yet be chance"
        return None

    @property
    def _failures(self) -> str:
        return (
            f"the candidate failed {self._failed} of {self._pairs} probes "
            f"and the stable revision {self._stable_failed}{self._last}"
        )

    @property
    def _lateness(self) -> str:
        return (
            f"the candidate took over {LATE} times as long as the stable revision on {self._late.own} "
            f"of {self._timed} probes; the reverse happened on {self._late.theirs}"
        )

    @property
    def _last(self) -> str:
        return f" (last: {self._last_failure})"

    def _judged(self, verdict: Verdict, reason: str) -> Judgement:
        return Judgement(verdict, self._pairs, reason)


def _tolerated(pairs: int) -> float:
    return max(1, ERROR_LIMIT * pairs)
