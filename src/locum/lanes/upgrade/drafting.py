"""Choosing the release that fixes a package, and writing the change up."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems.tools import tool_for
from locum.ecosystems.tools.bench import Bench, bench_for
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked
from locum.ecosystems.tools.registries import Registries
from locum.lanes.upgrade.ranges import Ranges
from locum.lanes.upgrade.settling import TRIES, Pins, Settler, Trial, merged
from locum.lanes.upgrade.shelf import Shelf, failure
from locum.rules.changes import Draft, Lead, Relock
from locum.rules.dependencies import Finding, Move, Package
from locum.rules.errors import NotYet, Refusal
from locum.rules.mandate import Mandate
from locum.rules.moves import is_among, persists
from locum.rules.text import one_line, some
from locum.rules.versions import commit_time, is_prerelease, largest, order, power_of
from locum.system import progress
from locum.system.workshop import Workshop

_LADDER = ("dependency-patch", "dependency-minor", "dependency-major")


class _Goal(NamedTuple):
    """Some of a version's flaws, and the releases that are free of them, lowest first."""

    flaws: tuple[Finding, ...]
    releases: list[Package]


def draft(shop: Workshop, advisories: Advisories, lead: Lead, base: str) -> Draft:
    path, name = lead.flaws[0].file, lead.flaws[0].package
    folder = Folder(shop.git, base, path)
    gone = Refusal("already-fixed", f"{path} no longer has these flaws in {name}")
    if folder.read(path) is None:
        raise gone
    if not (tool := tool_for(folder)):
        raise Refusal("no-tool", f"Locum can read {path}, but has no tool to change it", f"Upgrade {name} yourself.")
    registries = Registries(shop.mandate, folder, shop.now)
    shelf = Shelf(registries, advisories, folder.locked)
    # The base may have moved since the lead was found.
    locked = [one for one in folder.locked.packages if one.name == name]
    locked.sort(key=lambda one: order(one.ecosystem, one.version), reverse=True)
    flawed = {one: flaws for one in locked if (flaws := _still_there(lead, one, shelf))}
    if not flawed:
        raise gone

    with progress.step(f"Upgrading {name} in {path}"), bench_for(shop, tool, folder) as bench:
        upgrade = _Upgrade(shop.mandate, bench, shelf)
        failures: list[Refusal | NotYet] = []
        for package, flaws in flawed.items():
            try:
                upgrade.fix(package, flaws)
            except (Refusal, NotYet) as error:
                failures.append(error)
    if not (trial := upgrade.trial):
        raise _most_hopeful(failures)
    recipe = Relock(tool=tool.name, tool_version=bench.version, lock=path, pins=tuple(map(str, trial.pins)))
    fixes = tuple(flaw for flaws in flawed.values() for flaw in flaws if upgrade.has_cleared(trial, flaw))
    title, body = _wording(name, path, trial.moves, fixes)
    return Draft(tree=trial.folder.tree(), title=title, body=body, recipe=recipe, moves=(*trial.moves,), fixes=fixes)


class _Upgrade:
    """A lock can hold several flawed versions of the package. `trial` is the result of fixing those that could be."""

    def __init__(self, mandate: Mandate, bench: Bench, shelf: Shelf) -> None:
        self._powers = mandate.powers
        self._bench = bench
        self._shelf = shelf
        self._settler = Settler(bench, shelf)
        self.trial: Trial | None = None

    def fix(self, package: Package, flaws: list[Finding]) -> None:
        if self.trial and all(self.has_cleared(self.trial, flaw) for flaw in flaws):
            return
        named = [Move(package.ecosystem, package.name, package.version, flaw.fixed) for flaw in flaws]
        if all(move.new and not self._within_reach(move) for move in named) and not commit_time(package.version):
            raise _powerless([min(named, key=lambda move: _LADDER.index(power_of(move)))])

        failures: list[Refusal | NotYet] = []
        for goal in self._goals(package, flaws):
            for wanted in self._starts(package, goal, failures):
                try:
                    self.trial = self._attempt(package, goal.flaws, wanted)
                except Blocked as blocked:
                    message = f"{package.name} cannot move from {package.version} to {wanted[0].version}: {blocked}"
                    failures.append(Refusal("constraint", message, provisional=True))
                except (Refusal, NotYet) as error:
                    if error.clause in ("stale-lock", "project.hosts", "no-tool"):
                        raise
                    failures.append(error)
                else:
                    return
        ids = some([flaw.ids[0] for flaw in flaws], 3)
        message = f"no release of {package.name} after {package.version} fixes {ids}"
        raise _most_hopeful(failures or [Refusal("no-fix", message, provisional=True)])

    def has_cleared(self, trial: Trial, flaw: Finding) -> bool:
        locked = (one for one in trial.folder.locked.packages if one.name == flaw.package)
        return not persists(flaw, [other for one in locked for other in self._shelf.flaws(one)], trial.moves)

    def _goals(self, package: Package, flaws: list[Finding]) -> list[_Goal]:
        """The most flaws first."""
        # A Go module may have no tag that this Go can build, and then its advisories name commits.
        commits = [flaw.fixed for flaw in flaws if flaw.fixed and commit_time(flaw.fixed)]
        cleared = {
            release: tuple(flaw for flaw in flaws if not is_among(flaw, self._shelf.flaws(release)))
            for release in self._shelf.above(package, commits if commits and not self._tags(package) else ())
        }
        sets = sorted(dict.fromkeys(filter(None, cleared.values())), key=len, reverse=True)
        return [_Goal(aim, [one for one, its in cleared.items() if set(aim) <= set(its)]) for aim in sets]

    def _tags(self, package: Package) -> bool:
        tags = [one for one in self._shelf.above(package) if not is_prerelease(one.ecosystem, one.version)]
        return not all(map(self._shelf.too_new, tags))

    def _starts(self, package: Package, goal: _Goal, failures: list[Refusal | NotYet]) -> Iterator[list[Package]]:
        """Each is a release to try, followed by those that would do as well. If there is none, it notes why."""

        def move(release: Package) -> Move:
            return Move(package.ecosystem, package.name, package.version, release.version)

        near = [one for one in goal.releases if self._within_reach(move(one))]
        fit = (one for one in near if not self._shelf.objection(one, goal.flaws))
        # Go asks its proxy once for each release, and has no use for the later ones.
        wanted = list(islice(fit, TRIES) if package.ecosystem == "Go" else fit)
        yield from (wanted[at:] for at in range(min(len(wanted), TRIES)))
        objections = list(filter(None, (self._shelf.objection(one, goal.flaws) for one in near)))
        far = [one for one in goal.releases if one not in near and not is_prerelease(one.ecosystem, one.version)]
        if objections and (not wanted or any(one.until for one in objections)):
            failures.append(failure(objections, "no-fix", f"no fix for {package.name} {package.version} can be used"))
        if far and not wanted:
            failures.append(_powerless([move(far[0])]))

    def _attempt(self, package: Package, flaws: Sequence[Finding], wanted: list[Package]) -> Trial:
        base = self._bench.folder
        if package.ecosystem == "npm":
            pins: Pins = tuple(Ranges(self._bench.tool, base, self._shelf).make_room(package, wanted))
        else:
            pins = self._settler.pinning(base, package, package.version, wanted[0].version)
        trial = self._settler.settle(merged(self.trial.pins if self.trial else (), pins), flaws)
        if not all(self.has_cleared(trial, flaw) for flaw in flaws):
            holders = some(package.parents) or "the project"
            raise Blocked(f"{self._bench.tool.name} keeps a flawed version for {holders}")
        if largest(trial.moves) not in self._powers:
            raise _powerless(trial.moves)
        return trial

    def _within_reach(self, move: Move) -> bool:
        """A move of a class with no power may still be part of a larger change that has one."""
        return any(power in self._powers for power in _LADDER[_LADDER.index(power_of(move)) :])


def _still_there(lead: Lead, package: Package, shelf: Shelf) -> list[Finding]:
    """The lead's own findings where there are some, since those know how they are reached."""
    found = []
    for flaw in shelf.flaws(package):
        same = [one for one in lead.flaws if is_among(one, [flaw])]
        own = [one for one in same if one.version == package.version]
        found += own[:1] or [replace(flaw, file=one.file) for one in same[:1]]
    return found


def _powerless(moves: Sequence[Move]) -> Refusal:
    power = largest(moves)
    needing = some([str(move) for move in moves if power_of(move) == power], 3)
    hint = f"Grant {power} under [powers], or make this upgrade yourself."
    return Refusal(f"powers.{power}", f"the fix needs {needing}, and the mandate does not grant {power}", hint)


def _most_hopeful(failures: Sequence[Refusal | NotYet]) -> Refusal | NotYet:
    """Waiting, if that may be enough. Otherwise the first that says more than that there is no fix."""
    waits = [one for one in failures if isinstance(one, NotYet)]
    return min(waits, key=lambda one: one.until) if waits else min(failures, key=lambda one: one.clause == "no-fix")


def _wording(name: str, lock: str, moves: Sequence[Move], fixes: Sequence[Finding]) -> tuple[str, str]:
    """It says what the diff shows and no more: the commit is public before the fix is live."""
    fixed = {flaw.version for flaw in fixes}
    own = [move for move in moves if move.package == name and move.old in fixed and move.new]
    olds, news = (", ".join(dict.fromkeys(filter(None, side))) for side in ([m.old for m in own], [m.new for m in own]))
    title = f"Upgrade {name} from {olds} to {news}" if own else f"Drop {name} {', '.join(sorted(fixed))}"
    return one_line(title), "\n".join((f"In {lock}:", *(f"- {one_line(str(move))}" for move in moves)))
