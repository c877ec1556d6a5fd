"""npm, pnpm and yarn never move a parent to make room for its child. The registry's ranges show which must move."""

from collections.abc import Sequence

from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.ecosystems.tools.registries import concurrently
from locum.ecosystems.tools.semver import admits, is_exact, needs_on
from locum.lanes.upgrade.shelf import Shelf, failure
from locum.rules.dependencies import Package


class Ranges:
    def __init__(self, tool: Tool, folder: Folder, shelf: Shelf) -> None:
        self._tool = tool
        self._folder = folder
        self._shelf = shelf

    def allowed(self, package: Package, releases: Sequence[Package]) -> list[Package]:
        """Those that every dependent of this version would take in its place."""
        asked = [asked for _, asked in (*self._direct(package), *self._parents(package))]
        return [one for one in releases if all(admits(each, one.version) for each in asked)]

    def make_room(self, package: Package, wanted: Sequence[Package], within: Sequence[Package] = ()) -> list[Pin]:
        """Pins that give every dependent one of the `wanted` releases, lowest first, in place of this one."""
        direct, parents = self._direct(package), self._parents(package)
        pins = []
        for manifest, asked in direct:
            if not (fitting := wanted if is_exact(asked) else _within(asked, wanted)):
                raise Blocked(f'{manifest} asks for {package.name} "{asked}"')
            pins.append(Pin(package.name, package.version, fitting[0].version))
        for parent, asked in parents:
            if not (fitting := _within(asked, wanted)) and parent not in within:
                lifts = self._lift(parent, asked, package, wanted, within)
                news = {pin.new for pin in lifts if pin.package == parent.name}
                lifted = [one for one in self._shelf.above(parent) if one.version in news]
                fitting = [fit for one in lifted for each in self._asks(one, package) for fit in _within(each, wanted)]
                pins += lifts
            pins += [Pin(package.name, package.version, one.version) for one in fitting[:1]]
        return pins if direct or parents else [Pin(package.name, package.version, wanted[0].version)]

    def _lift(
        self, parent: Package, asked: str, child: Package, wanted: Sequence[Package], within: Sequence[Package]
    ) -> list[Pin]:
        holding = f'{parent.name} {parent.version} asks for {child.name} "{asked}"'
        roomy = [one for one in self._shelf.above(parent) if all(_within(a, wanted) for a in self._asks(one, child))]
        objections = [self._shelf.objection(one) for one in roomy]
        if not roomy:
            raise Blocked(f"{holding}, and no later release of it takes a fixed one")
        if all(objections):
            raise failure(list(filter(None, objections)), "constraint", holding)
        better = [one for one, objection in zip(roomy, objections, strict=True) if not objection]
        try:
            return self.make_room(parent, better, (*within, child))
        except Blocked as blocked:
            raise Blocked(f"{holding}; {parent.name} {better[0].version} would do, but {blocked}") from None

    def _direct(self, package: Package) -> list[tuple[str, str]]:
        asked = self._tool.ranges(self._folder, package.name) if package.direct else []
        return [(manifest, each) for manifest, each in asked if admits(each, package.version)]

    def _parents(self, package: Package) -> list[tuple[Package, str]]:
        parents = [one for one in self._folder.locked.packages if one.name in package.parents]
        concurrently(self._shelf.registries.versions, parents)
        return [(one, each) for one in parents for each in self._asks(one, package) if admits(each, package.version)]

    def _asks(self, parent: Package, child: Package) -> list[str]:
        release = self._shelf.registries.release(parent)
        return needs_on(child.name, release.needs) if release else []


def _within(asked: str, releases: Sequence[Package]) -> list[Package]:
    return [one for one in releases if admits(asked, one.version)]
