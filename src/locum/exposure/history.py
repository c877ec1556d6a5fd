"""How a project has dealt with flawed dependencies, measured from its locks' history and today's advisories."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.exposure import past_locks
from locum.exposure.past_locks import Locks
from locum.rules.commits import LOCUM, Commit
from locum.rules.dependencies import Finding, Lock, Move, Package
from locum.rules.errors import BadInput
from locum.rules.mandate import Power
from locum.rules.moves import moves_between, persists
from locum.rules.versions import largest, order
from locum.system.git import Git

WEEK = timedelta(days=7)
_DAY = timedelta(days=1)

# One flaw in one package, whichever version or lock holds it.
_Key = tuple[str, str, tuple[str, ...]]


class Wait(Struct, frozen=True):
    """A flaw with a fix, from its advisory or the flawed version's arrival if later. `commit` is None while open."""

    flaw: Finding
    since: datetime
    days: float
    commit: str | None = None


class Upgrade(Struct, frozen=True, kw_only=True):
    """What one commit did to one lock. It has not `stood` until a week has passed without its being undone."""

    commit: str
    parent: str
    at: datetime
    author: str
    lock: str
    moves: tuple[Move, ...]
    power: Power
    fixes: tuple[Finding, ...]
    stood: bool = False
    undone_by: str | None = None


class History(Struct, frozen=True, kw_only=True):
    """Each day from `start` to `end` is exposed (a high or critical flaw with a fix is open), clean or unknown.

    `exposed_share` is of the days that are known. `untimed` counts flaws that have no date or went while their
    version could not be read, and `unreadable` the versions of locks that could not be. `start` is None if there
    never was a lock.
    """

    start: datetime | None
    end: datetime
    shallow: bool
    median_days: float | None
    fixed: tuple[Wait, ...]
    still_open: tuple[Wait, ...]
    untimed: int
    exposed_share: float | None
    exposed_days: float
    clean_days: float
    unknown_days: float
    unreadable: int
    upgrades: tuple[Upgrade, ...]


def measure(git: Git, head: str, advisories: Advisories, *, now: datetime, until: str | None = None) -> History:
    """Along the first parents of `head`, up to the commit `until` and its time if one is given."""
    log, last = git.log([head], "--topo-order"), git.log([until or head], "--max-count=1")
    if not log or not last:
        raise BadInput(f"{until if log else head} is not a commit of this repository")
    commits = {commit.id: commit for commit in log}
    times = _times(log[0], commits, now)
    end = min(times.get(last[0].id, last[0].at), now) if until else now
    measured = set(git.text("rev-list", last[0].id, "--").split()) if until else commits.keys()

    flaws = _Flaws(advisories)
    tally = _Tally(flaws)
    upgrades: list[Upgrade] = []
    before: Locks = {}
    # The week after `until` still decides whether an upgrade stood.
    for name, after in past_locks.states(git, [name for name, at in times.items() if at <= end + WEEK] or [log[-1].id]):
        commit, at = commits[name], times[name]
        by_people = not any(_is_locums(commits[one]) for one in (name, *commit.parents[1:]))
        for path, new in after.items():
            if (old := before.get(path)) and new and old is not new:
                moves = tuple(moves_between(old, new))
                _mark_moved_back(upgrades, path, moves, name, at)
                if by_people and name in measured and any(_direction(move) > 0 for move in moves):
                    upgrades.append(_upgrade(commit, at, path, moves, flaws.gone(old, new, moves)))
        if name in measured:
            tally.enter(after, min(at, end), name if by_people else None)
        before = after
    tally.pass_time(end)

    known = tally.days["exposed"] + tally.days["clean"]
    return History(
        start=tally.start,
        end=end,
        shallow=git.text("rev-parse", "--is-shallow-repository") == "true",
        median_days=round(statistics.median(wait.days for wait in tally.fixed), 1) if tally.fixed else None,
        fixed=tuple(tally.fixed),
        still_open=tuple(sorted(tally.waits(end), key=lambda wait: -wait.days)),
        untimed=tally.untimed + sum(flaws.published(finding) is None for finding, _ in tally.open.values()),
        exposed_share=tally.days["exposed"] / known if known else None,
        exposed_days=round(tally.days["exposed"] / _DAY, 1),
        clean_days=round(tally.days["clean"] / _DAY, 1),
        unknown_days=round(tally.days["unknown"] / _DAY, 1),
        unreadable=tally.unreadable,
        upgrades=tuple(_judged(upgrades, log, now)),
    )


def _times(head: Commit, commits: Mapping[str, Commit], now: datetime) -> dict[str, datetime]:
    """The first-parent line, oldest first. A date before its parent's, or in the future, becomes its parent's."""
    chain = [head]
    while chain[-1].parents:
        chain.append(commits[chain[-1].parents[0]])
    times, latest = {}, min(chain[-1].at, now)
    for commit in reversed(chain):
        latest = times[commit.id] = commit.at if latest <= commit.at <= now else latest
    return times


def _is_locums(commit: Commit) -> bool:
    return bool(commit.mark) or LOCUM.address in (commit.author.address, commit.committer)


def _direction(move: Move) -> int:
    if not (move.old and move.new):
        return 0
    return -1 if order(move.ecosystem, move.new) < order(move.ecosystem, move.old) else 1


def _upgrade(commit: Commit, at: datetime, lock: str, moves: tuple[Move, ...], fixes: Iterable[Finding]) -> Upgrade:
    return Upgrade(
        commit=commit.id,
        parent=commit.parents[0],
        at=at,
        author=commit.author.address,
        lock=lock,
        moves=moves,
        power=largest(moves),
        fixes=tuple(fixes),
    )


def _mark_moved_back(upgrades: list[Upgrade], lock: str, moves: Sequence[Move], commit: str, at: datetime) -> None:
    down = [move for move in moves if _direction(move) < 0]
    for index in reversed(range(len(upgrades) if down else 0)):
        upgrade = upgrades[index]
        if at - upgrade.at > WEEK:
            break
        pairs = ((up, back) for up in upgrade.moves for back in down if up.package == back.package)
        if upgrade.lock == lock and any(_undoes(back, up) for up, back in pairs):
            upgrades[index] = replace(upgrade, undone_by=upgrade.undone_by or commit)


def _undoes(back: Move, up: Move) -> bool:
    """Whether it goes from the version that `up` brought, or a later one, to one before it."""
    came, left = (Move(up.ecosystem, up.package, up.new, version) for version in (back.new, back.old))
    return _direction(came) < 0 < _direction(left)


def _judged(upgrades: Iterable[Upgrade], log: Iterable[Commit], now: datetime) -> Iterator[Upgrade]:
    reverts = [(named, commit) for commit in log for named in commit.reverts]
    for upgrade in upgrades:
        soon = (by.id for named, by in reverts if upgrade.commit.startswith(named) and by.at - upgrade.at <= WEEK)
        undone_by = upgrade.undone_by or next(soon, None)
        yield replace(upgrade, undone_by=undone_by, stood=not undone_by and now - upgrade.at >= WEEK)


@dataclass
class _Flaws:
    """Asks the advisories once about each version and each flaw."""

    advisories: Advisories
    _found: dict[tuple[str, str, str], list[Finding]] = field(default_factory=dict)
    _dates: dict[tuple[str, ...], datetime | None] = field(default_factory=dict)

    def within(self, lock: Lock) -> list[Finding]:
        found = (finding for package in lock.packages for finding in self._of(package))
        return [replace(finding, file=lock.path) for finding in dict.fromkeys(found)]

    def gone(self, old: Lock, new: Lock, moves: Sequence[Move]) -> list[Finding]:
        moved = {(move.package, move.old) for move in moves if move.old}
        left = [finding for finding in self.within(old) if (finding.package, finding.version) in moved]
        after = self.within(new) if left else []
        return [finding for finding in left if not persists(finding, after, moves)]

    def published(self, finding: Finding) -> datetime | None:
        if finding.ids not in self._dates:
            records = self.advisories.records(finding.ids[0], finding.ecosystem)
            self._dates[finding.ids] = min((record.published for record in records if record.published), default=None)
        return self._dates[finding.ids]

    def _of(self, package: Package) -> list[Finding]:
        key = package.ecosystem, package.name, package.version
        if key not in self._found:
            self._found[key] = [finding for finding in self.advisories.findings(package) if not finding.doubtful]
        return [replace(finding, ships=package.ships) for finding in self._found[key]]


@dataclass
class _Tally:
    """Follows the flaws that have a fix. Those of a lock that cannot be read stay open until it can."""

    flaws: _Flaws
    start: datetime | None = None
    open: dict[_Key, tuple[Finding, datetime]] = field(default_factory=dict)
    fixed: list[Wait] = field(default_factory=list)
    days: dict[str, timedelta] = field(
        default_factory=lambda: dict.fromkeys(("exposed", "clean", "unknown"), timedelta())
    )
    untimed: int = 0
    unreadable: int = 0
    _locks: Locks = field(default_factory=dict)
    _held: dict[str, list[Finding]] = field(default_factory=dict)
    _at: datetime | None = None

    def enter(self, locks: Locks, at: datetime, commit: str | None) -> None:
        """`commit` is None for one whose fixes are not the people's."""
        self.start = self.start or at
        self.pass_time(at)
        self._held = {path: found for path, found in self._held.items() if path in locks}
        for path, lock in locks.items():
            if lock is None:
                self.unreadable += self._locks.get(path, True) is not None
            elif lock is not self._locks.get(path):
                self._held[path] = self.flaws.within(lock)
        present = {_key(finding): finding for found in self._held.values() for finding in found}
        readable = [lock for lock in locks.values() if lock]
        unpinned = {entry.package for lock in readable for entry in lock.unchecked}
        unpinned -= {package.name for lock in readable for package in lock.packages} if unpinned else set()
        for key in [key for key in self.open if key not in present]:
            finding, arrived = self.open.pop(key)
            blind = not _can_tell(locks) or self._locks.get(finding.file) is None or finding.package in unpinned
            published = self.flaws.published(finding)
            if published is None or (blind and published < at):
                self.untimed += 1
            elif commit and published < at:
                self.fixed.append(_wait(finding, max(arrived, published), at, commit))
        for key, finding in present.items():
            if finding.fixed:
                self.open[key] = finding, self.open.get(key, (finding, at))[1]
        self._locks = locks

    def pass_time(self, until: datetime) -> None:
        since, self._at = self._at or until, until
        readable = (finding for path, found in self._held.items() if self._locks[path] for finding in found)
        dates = [self.flaws.published(one) for one in readable if one.fixed and one.severity in ("high", "critical")]
        exposed = min(max(since, min(filter(None, dates), default=until)), until)
        self.days["clean" if _can_tell(self._locks) and all(dates) else "unknown"] += exposed - since
        self.days["exposed"] += until - exposed

    def waits(self, end: datetime) -> Iterator[Wait]:
        for finding, arrived in self.open.values():
            if (published := self.flaws.published(finding)) and published <= end:
                yield _wait(finding, max(arrived, published), end)


def _can_tell(locks: Locks) -> bool:
    """Not with a lock that cannot be read, nor where there is none or it pins nothing of what it names."""
    readable = [lock for lock in locks.values() if lock]
    pinned = any(lock.packages for lock in readable) or not any(lock.unchecked for lock in readable)
    return pinned and len(readable) == len(locks) > 0


def _key(finding: Finding) -> _Key:
    return finding.ecosystem, finding.package, finding.ids


def _wait(finding: Finding, since: datetime, until: datetime, commit: str | None = None) -> Wait:
    return Wait(finding, since, round((until - since) / _DAY, 2), commit)
