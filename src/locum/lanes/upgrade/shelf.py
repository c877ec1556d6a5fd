"""The releases that one upgrade may choose from."""

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems.tools.registries import Objection, Registries, concurrently
from locum.rules.dependencies import Finding, Lock, Package
from locum.rules.errors import NotYet, Refusal
from locum.rules.moves import is_among
from locum.rules.versions import commit_time, order


class Shelf:
    def __init__(self, registries: Registries, advisories: Advisories, before: Lock) -> None:
        self.registries = registries
        self._before = before
        self._findings = cache(advisories.findings)

    def flaws(self, package: Package) -> list[Finding]:
        return self._findings(Package(package.ecosystem, package.name, package.version))

    def all_of(self, package: Package, also: Iterable[str] = ()) -> list[Package]:
        """Lowest first, whether or not they may be locked."""
        versions = {order(package.ecosystem, one): one for one in (*also, *self.registries.versions(package))}
        return [replace(package, version=versions[key]) for key in sorted(versions)]

    def above(self, package: Package, also: Iterable[str] = ()) -> list[Package]:
        floor = order(package.ecosystem, package.version)
        later = [one for one in self.all_of(package, also) if order(one.ecosystem, one.version) > floor]
        if made := commit_time(package.version):
            # A Go commit can be newer than a tag with a higher number.
            releases = concurrently(self.registries.release, later)
            return [one for one, it in zip(later, releases, strict=True) if it and it.published and it.published > made]
        return later

    def objection(self, package: Package, fixing: Sequence[Finding] = ()) -> Objection | None:
        """A release may keep a flaw that the lock has already, unless that is one of those being fixed."""
        known = [flaw for one in self._before.packages if one.name == package.name for flaw in self.flaws(one)]
        for flaw in self.flaws(package):
            if is_among(flaw, fixing) or not is_among(flaw, known):
                return Objection("new-flaw", f"{package.name} {package.version} has the flaw {flaw.ids[0]}")
        return self.registries.objection(package) or self.too_new(package)

    def too_new(self, package: Package) -> Objection | None:
        return self.registries.too_new(package, [one for one in self._before.packages if one.name == package.name])


def failure(objections: Sequence[Objection], clause: str, opening: str) -> NotYet | Refusal:
    """What to raise when each of the releases that would do has an objection against it."""
    if young := [(one.until, one.reason) for one in objections if one.until]:
        until, reason = min(young)
        return NotYet("minimum_age", f"{opening}: {reason}", until)
    if undated := [one for one in objections if one.clause == "minimum_age"]:
        hint = 'Use a registry that gives upload times, or set minimum_age = "0d".'
        return Refusal("minimum_age", f"{opening}: {undated[0].reason}", hint, provisional=True)
    if too_new := [one for one in objections if one.clause == "toolchain"]:
        hint = "Build the project with a later Go, and name that under `tools` in the mandate."
        return Refusal("toolchain", f"{opening}: {too_new[0].reason}", hint)
    return Refusal(clause, f"{opening}: {'; '.join(one.reason for one in objections[:3])}", provisional=True)
