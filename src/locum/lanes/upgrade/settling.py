"""From the pins that an upgrade wants to a lock in which every version that arrives is pinned and may be locked.

A tool that has to move a second package takes its newest release. Each such move is walked back to the lowest
release that works, which also makes the result independent of whatever is released later.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from locum.ecosystems.tools import MOST_PINS, moves
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin
from locum.ecosystems.tools.registries import concurrently
from locum.lanes.upgrade.ranges import Ranges
from locum.lanes.upgrade.shelf import Shelf, failure
from locum.rules.dependencies import Finding, Move, Package
from locum.rules.errors import Refusal
from locum.rules.sources import source_changes
from locum.rules.text import some
from locum.rules.versions import order

Pins = tuple[Pin, ...]

# How many releases are tried in a row where nothing says which of them will work.
TRIES = 3


@dataclass(frozen=True)
class Trial:
    pins: Pins
    folder: Folder
    moves: list[Move]

    def package(self, name: str, version: str | None) -> Package | None:
        return next((one for one in self.folder.locked.packages if (one.name, one.version) == (name, version)), None)


class Settler:
    def __init__(self, bench: Bench, shelf: Shelf) -> None:
        self._bench = bench
        self._shelf = shelf
        self._base = bench.folder
        self._trials: dict[tuple[Pins, bool], Trial | Blocked] = {}

    def settle(self, pins: Pins, fixing: Sequence[Finding]) -> Trial:
        """Raises Blocked, or Refusal or NotYet where a package that has to move has no release to move to."""
        loose = False
        try:
            trial = self._trial(pins)
        except Blocked:
            self._require_fresh()
            loose = True
            trial = self._trial(pins, loose)
        for _ in range(MOST_PINS):
            if waiting := self._unpinned(trial):
                self._require_fresh()
                concurrently(self._shelf.registries.versions, filter(None, map(self._arrival(trial), waiting)))
                trial = self._pin(trial, _topmost(trial, waiting), fixing, loose)
                continue
            # A floor that nothing has replaced was enough to keep its package where it was.
            pins = tuple(replace(pin, new=pin.new or pin.old) for pin in trial.pins)
            trial, loose = self._trial(pins), False
            if not self._unpinned(trial):
                if len(trial.moves) > len(pins) or any(not move.new for move in trial.moves):
                    self._require_fresh()
                return trial
        raise Blocked(f"it moves more than {MOST_PINS} packages")

    def pinning(self, folder: Folder, package: Package, old: str | None, new: str | None) -> Pins:
        """Puts `new` in the place that `package` has in that lock. Its other forks stay as they are in the base."""
        forks = self._bench.tool.forks(folder.text(folder.lock), package.name)
        kept = {one.version for one in self._base.locked.packages if one.name == package.name} - {package.version}
        holds = (Pin(package.name, one, one, where) for one, where in forks.items() if one in kept)
        return (Pin(package.name, old, new, forks.get(package.version, "")), *holds)

    def _trial(self, pins: Pins, loose: bool = False) -> Trial:
        edits: Mapping[str, str] = self._bench.tool.loosened(self._base) if loose else {}
        key = pins, any(self._base.text(name) != text for name, text in edits.items())
        if key not in self._trials:
            try:
                folder = self._bench.relock(pins, edits if key[1] else {})
                if changes := source_changes(self._base.locked, folder.locked):
                    message = f"{self._bench.tool.name} would change where packages come from: {some(changes, 3)}"
                    raise Refusal("sources", message, "Lock again with the project's own settings.", provisional=True)
                self._trials[key] = Trial(pins, folder, moves(self._base, folder))
            except Blocked as blocked:
                self._trials[key] = blocked
        if isinstance(outcome := self._trials[key], Blocked):
            raise outcome
        return outcome

    def _require_fresh(self) -> None:
        """What the tool does with no pins at all is no part of an upgrade, and must not ride along with one."""
        lock, hint = self._base.path(self._base.lock), "Lock it again yourself, and commit the result."
        try:
            unasked = self._trial(()).moves
        except Blocked as blocked:
            clause = "project.hosts" if "closed to the sandbox" in str(blocked) else "stale-lock"
            raise Refusal(clause, f"{lock} cannot be locked even as it is: {blocked}", provisional=True) from None
        if unasked:
            message = f"{lock} is out of date, and locking it also changes {some([*map(str, unasked)])}"
            raise Refusal("stale-lock", message, hint, provisional=True)

    def _unpinned(self, trial: Trial) -> list[Move]:
        settled = {(one.name, one.version) for one in self._base.locked.packages}
        settled |= {(pin.package, pin.new) for pin in trial.pins if pin.new}
        arrived = (move for move in trial.moves if trial.package(move.package, move.new))
        return [move for move in arrived if (move.package, move.new) not in settled or _is_back(move)]

    @staticmethod
    def _arrival(trial: Trial) -> Callable[[Move], Package | None]:
        return lambda move: trial.package(move.package, move.new)

    def _pin(self, trial: Trial, move: Move, fixing: Sequence[Finding], loose: bool) -> Trial:
        chosen = trial.package(move.package, move.new)
        assert chosen  # noqa: S101

        def with_pin(version: str | None) -> Pins:
            return merged(trial.pins, self.pinning(trial.folder, chosen, move.old, version))

        if _is_back(move):
            if with_pin(None) == trial.pins or self._bench.tool.ecosystem != "PyPI":
                raise Blocked(f"it would take {move.package} back from {move.old} to {move.new}")
            return self._trial(with_pin(None), loose)

        def attempt(release: Package) -> Trial | None:
            if release == chosen:
                return Trial(with_pin(release.version), trial.folder, trial.moves)
            try:
                other = self._trial(with_pin(release.version), loose)
            except Blocked:
                return None
            return None if other.package(chosen.name, chosen.version) else other

        lower, higher = self._choices(trial, move, chosen)
        fit = [one for one in lower if not self._shelf.objection(one, fixing)]
        found = _lowest(fit, attempt) if move.old else next(filter(None, map(attempt, fit[::-1][:TRIES])), None)
        beyond = islice((one for one in higher if not self._shelf.objection(one, fixing)), TRIES)
        if found := found or next(filter(None, map(attempt, beyond)), None):
            return found
        objections = filter(
            None, (self._shelf.objection(one, fixing) for one in (chosen, *lower[::-1], *higher[:TRIES]))
        )
        raise failure(list(dict.fromkeys(objections)), "constraint", f"the fix needs a release of {move.package}")

    def _choices(self, trial: Trial, move: Move, chosen: Package) -> tuple[list[Package], list[Package]]:
        """The releases that could stand in for the tool's choice: up to and with it, and above it."""
        ecosystem = chosen.ecosystem
        start = replace(chosen, version=move.old or "")
        releases = (self._shelf.above if move.old else self._shelf.all_of)(start, [chosen.version])
        if ecosystem == "npm":
            releases = Ranges(self._bench.tool, trial.folder, self._shelf).allowed(chosen, releases)
        rank = order(ecosystem, chosen.version)
        # Go has taken the lowest that works already.
        lower = [one for one in releases if order(ecosystem, one.version) < rank and ecosystem != "Go"]
        return [*lower, chosen], [one for one in releases if order(ecosystem, one.version) > rank]


def merged(pins: Pins, more: Pins) -> Pins:
    """A pin that moves a package replaces the floor or hold that stood in its place."""
    moving = {(pin.package, pin.old) for pin in (*pins, *more) if pin.new not in (None, pin.old)}
    every = dict.fromkeys((*pins, *more))
    return tuple(pin for pin in every if pin.new not in (None, pin.old) or (pin.package, pin.old) not in moving)


def _is_back(move: Move) -> bool:
    return bool(move.old and move.new and order(move.ecosystem, move.new) < order(move.ecosystem, move.old))


def _topmost(trial: Trial, waiting: list[Move]) -> Move:
    """Dependents first: at a lower release they may not need the others to move at all."""
    names = {move.package for move in waiting}
    parents = {move: getattr(trial.package(move.package, move.new), "parents", ()) for move in waiting}
    return min(waiting, key=lambda move: (not _is_back(move), len(names.intersection(parents[move]))))


def _lowest(releases: list[Package], attempt: Callable[[Package], Trial | None]) -> Trial | None:
    """Those that work are taken to lie in one stretch that ends with the last."""
    if not releases:
        return None
    if first := attempt(releases[0]):
        return first
    if not attempt(releases[-1]):
        return None
    return attempt(releases[bisect_left(releases, True, 1, len(releases) - 1, key=lambda one: bool(attempt(one)))])
