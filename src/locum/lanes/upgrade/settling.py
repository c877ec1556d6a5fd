"""From the pins that an upgrade wants to a lock in which every version that arrives is pinned and may be locked.

A tool that has to move a second package takes its newest release. Each such move is walked back to the lowest
release that works, which also makes the result independent of whatever is released later.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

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

    def arrival(self, move: Move) -> Package:
        return next(one for one in self.folder.locked.packages if (one.name, one.version) == (move.package, move.new))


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
                trial = self._pin_all(trial, _topmost(trial, waiting), fixing, loose)
                continue
            # A floor that nothing has replaced was enough to keep its package where it was.
            pins = tuple(replace(pin, new=pin.new or pin.old) for pin in trial.pins)
            trial, loose = self._trial(pins), False
            if not self._unpinned(trial):
                asked = {(pin.package, pin.new) for pin in pins}
                if any((move.package, move.new) not in asked for move in trial.moves):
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

    def _pin_all(self, trial: Trial, waiting: list[Move], fixing: Sequence[Finding], loose: bool) -> Trial:
        """Tries the first choice for each of them at once. If that does not work, it searches for one alone."""
        if back := next(filter(_is_back, waiting), None):
            pins = merged(trial.pins, self.pinning(trial.folder, trial.arrival(back), back.old, None))
            if pins == trial.pins or back.ecosystem != "PyPI":
                raise Blocked(f"it would take {back.package} back from {back.old} to {back.new}")
            return self._trial(pins, loose)

        def attempt(releases: Mapping[Move, Package]) -> Trial | None:
            pins = trial.pins
            for move, release in releases.items():
                pins = merged(pins, self.pinning(trial.folder, trial.arrival(move), move.old, release.version))
            if not (replaced := [move for move, release in releases.items() if release.version != move.new]):
                return Trial(pins, trial.folder, trial.moves)
            try:
                other = self._trial(pins, loose)
            except Blocked:
                return None
            return None if any(other.package(move.package, move.new) for move in replaced) else other

        concurrently(self._shelf.registries.versions, map(trial.arrival, waiting))
        choices = {move: self._choices(trial, move) for move in waiting}
        fit = {move: [one for one in choices[move][0] if not self._shelf.objection(one, fixing)] for move in waiting}
        if all(fit.values()) and (found := attempt({move: fit[move][0 if move.old else -1] for move in waiting})):
            return found

        move = min(waiting, key=lambda move: bool(fit[move]))
        lower, higher = choices[move]
        if move.old and (found := _lowest(fit[move], lambda release: attempt({move: release}))):
            return found
        beyond = islice((one for one in higher if not self._shelf.objection(one, fixing)), TRIES)
        for release in chain(() if move.old else fit[move][::-1][:TRIES], beyond):
            if found := attempt({move: release}):
                return found
        objections = (self._shelf.objection(one, fixing) for one in (*lower[::-1], *higher[:TRIES]))
        raise failure(list(filter(None, objections)), "constraint", f"the fix needs a release of {move.package}")

    def _choices(self, trial: Trial, move: Move) -> tuple[list[Package], list[Package]]:
        """The releases that could stand in for the tool's choice: up to and with it, and above it."""
        chosen, ecosystem = trial.arrival(move), move.ecosystem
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


def _topmost(trial: Trial, waiting: list[Move]) -> list[Move]:
    """Dependents first: at a lower release they may not need the others to move at all."""
    names = {move.package for move in waiting}
    return [move for move in waiting if _is_back(move) or names.isdisjoint(trial.arrival(move).parents)] or waiting[:1]


def _lowest(releases: list[Package], attempt: Callable[[Package], Trial | None]) -> Trial | None:
    """Those that work are taken to lie in one stretch that ends with the last."""
    if not releases:
        return None
    if first := attempt(releases[0]):
        return first
    if not attempt(releases[-1]):
        return None
    return attempt(releases[bisect_left(releases, True, 1, len(releases) - 1, key=lambda one: bool(attempt(one)))])
