"""What npm, pnpm and yarn share: package.json, workspaces, and which version each range is to get."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pathspec import GitIgnoreSpec

from locum.ecosystems.tools.files import Folder, at
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.ecosystems.tools.semver import admits, is_exact, is_range, needs_on, unaliased
from locum.rules.dependencies import Move
from locum.rules.errors import BadInput
from locum.rules.versions import order

SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
NODE = "nodejs=22"


class Choices:
    """For each pinned package, its pinned versions and those that stay. A range gets the highest that it admits.

    So no range is ever broken, and the tool keeps the result once the means of forcing it is taken away again.
    """

    def __init__(self, folder: Folder, pins: Sequence[Pin]) -> None:
        self.versions: dict[str, list[str]] = {}
        for name in sorted({pin.package for pin in pins}):
            own = [pin for pin in pins if pin.package == name]
            staying = {one.version for one in folder.locked.packages if one.name == name} - {pin.old for pin in own}
            versions = staying | {pin.new for pin in own if pin.new}
            self.versions[name] = sorted(versions, key=lambda version: order("npm", version), reverse=True)

    def for_range(self, package: str, asked: str) -> str | None:
        return next((version for version in self.versions.get(package, ()) if admits(asked, version)), None)

    @property
    def overrides(self) -> dict[str, str]:
        """As npm and pnpm write them. The first that fits applies."""
        return {f"{name}@{version}": version for name, versions in self.versions.items() for version in versions}

    def forced(self, text: str) -> dict[str, Any]:
        """A manifest that asks for exactly the chosen versions."""
        manifest = document(text)
        for section in (*SECTIONS, "peerDependencies"):
            for key, asked in needs(manifest, section).items():
                package, wanted = unaliased(key, asked)
                if version := self.for_range(package, wanted):
                    manifest[section][key] = asked.removesuffix(wanted) + version
        return manifest


class JavaScriptTool(Tool):
    ecosystem = "npm"

    def manifests(self, folder: Folder) -> list[str]:
        if not (patterns := self.workspaces(folder)):
            return ["package.json"]
        lines = (re.sub(r"^(!?)(\./)?(.*?)/?$", r"\1/\3/package.json", str(pattern)) for pattern in patterns)
        members = GitIgnoreSpec.from_lines([*lines, "!**/node_modules/**"]).match_files(folder.names)
        return sorted({"package.json", *map(str, members)})

    def workspaces(self, folder: Folder) -> list[object]:
        stated = document(folder.text("package.json")).get("workspaces")
        return stated if isinstance(stated, list) else at(stated, "packages") or []

    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        if not name.endswith("package.json"):
            return None
        manifest = document(text)
        changed = {move.package for move in moves if move.old and move.new}
        for section in SECTIONS:
            rest = {}
            for key, asked in needs(manifest, section).items():
                package, wanted = unaliased(key, asked)
                if not is_range(wanted) or all(move.package != package for move in moves):
                    rest[key] = asked
                elif package in changed or package != key:
                    rest[key] = package
            manifest[section] = rest
        return manifest

    def ranges(self, folder: Folder, package: str) -> list[tuple[str, str]]:
        return [
            (folder.path(name), asked)
            for name in self.manifests(folder)
            for section in SECTIONS
            for asked in needs_on(package, needs(document(folder.text(name)), section))
        ]

    def moved(self, folder: Folder, pins: Sequence[Pin]) -> dict[str, str]:
        """Every manifest, with its exact pins moved. Raises Blocked where the project overrides a pinned package."""
        for place, key, asked in self.overrides(folder):
            for pin in pins:
                named = re.search(rf"(^|[/>]){re.escape(pin.package)}(@[^/>]*)?$", key)
                if named and admits(asked, pin.old or "") and not admits(asked, pin.new or ""):
                    raise Blocked(f'{place} has "{key}": "{asked}"')
        return {name: _with_pins_moved(folder.text(name), pins) for name in self.manifests(folder)}

    def overrides(self, folder: Folder) -> Iterator[tuple[str, str, str]]:
        manifest = document(folder.text("package.json"))
        for keys in (("overrides",), ("resolutions",), ("pnpm", "overrides")):
            yield from leaves(f"{'.'.join(keys)} in {folder.path('package.json')}", at(manifest, *keys))


def document(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"a package.json is not valid: {error}") from error


def needs(manifest: Mapping[str, Any], section: str) -> dict[str, str]:
    stated = manifest.get(section)
    return {key: str(asked) for key, asked in stated.items()} if isinstance(stated, dict) else {}


def leaves(place: str, table: object) -> Iterator[tuple[str, str, str]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        yield from leaves(place, value) if isinstance(value, dict) else [(place, key, str(value))]


def as_texts(manifests: Mapping[str, object]) -> dict[str, str]:
    return {name: json.dumps(manifest, indent=2) + "\n" for name, manifest in manifests.items()}


def _with_pins_moved(text: str, pins: Sequence[Pin]) -> str:
    """In place, since the tools would sort and indent the whole file."""

    def move(entry: re.Match[str]) -> str:
        package, wanted = unaliased(entry[1], entry[2])
        old = wanted.lstrip("=v") if is_exact(wanted) else ""
        heirs = [pin.new for pin in pins if (pin.package, pin.old) == (package, old) and pin.new]
        new = max(heirs, key=lambda version: order("npm", version), default=None)
        return f'{entry[0][: -len(old) - 1]}{new}"' if new else entry[0]

    section = rf'"(?:{"|".join(SECTIONS)})"\s*:\s*\{{[^{{}}]*\}}'
    return re.sub(section, lambda found: re.sub(r'"([^"]+)"\s*:\s*"([^"]*)"', move, found[0]), text)
