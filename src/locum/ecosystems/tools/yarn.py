"""Yarn 1 and its successors. Both lock one version for each range, and both keep it while it fits the range."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from locum.ecosystems.locks.package_json import split_name
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.javascript import NODE, SECTIONS, Choices, JavaScriptTool, as_texts, document, needs
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.ecosystems.tools.semver import unaliased

_LOCK = "yarn.lock"
_ENTRY = re.compile(r'(?m)^(?:\? )?([^\s#].*?):?\n(?:: |  )version:? "?([^"\n]+)"?\n((?: .*\n)*)')
_DEEPEST = 12


class _Stray(NamedTuple):
    """A range that is not locked at the version chosen for it. `exact` asks for that version alone."""

    key: str
    asked: str
    exact: str


class _Yarn(JavaScriptTool):
    name = "yarn"
    asks_version = ("yarn", "--version")

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        edits = self.moved(folder, pins) | {_LOCK: folder.text(_LOCK)}
        choices = Choices(folder, pins)
        # Each release that is put in place can bring new ranges, which Yarn locks at their newest.
        forced: list[list[_Stray]] = []
        while True:
            while strays := list(_strays(edits[_LOCK], choices)):
                if strays in forced or len(forced) > _DEEPEST:
                    raise Blocked(f"yarn does not keep {strays[0].key}@{strays[0].asked} at {strays[0].exact}")
                forced.append(strays)
                edits |= self.force(bench, edits, strays)
            edits |= bench.run(self.install(folder), take=[_LOCK], edits=edits)
            if not any(_strays(edits[_LOCK], choices)):
                return edits

    @abstractmethod
    def install(self, folder: Folder) -> Sequence[str]: ...

    @abstractmethod
    def force(self, bench: Bench, edits: dict[str, str], strays: list[_Stray]) -> dict[str, str]:
        """A lock with each of these ranges at its version."""


class Classic(_Yarn):
    packages = ("yarn=1.22", NODE)
    env = {
        "COREPACK_ENABLE_AUTO_PIN": "0",
        "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
        # Else each entry of a lock from before 1.10 is looked up again and rewritten. Its address holds its hash.
        "YARN_UNSAFE_DISABLE_INTEGRITY_MIGRATION": "true",
    }

    def suits(self, version: str) -> bool:
        return version.startswith("1.")

    def install(self, folder: Folder) -> Sequence[str]:
        # Left alone, it would write its own mirror's address into a lock that names another.
        sources = {package.source for package in folder.locked.packages}
        registry = [f"--registry={source}" for source in sources if len(sources) == 1 and source]
        # A package for another platform is no longer optional while a resolution names it.
        ignored = ("--ignore-scripts", "--ignore-engines", "--ignore-platform")
        return ["yarn", "install", *ignored, "--non-interactive", *registry]

    def force(self, bench: Bench, edits: dict[str, str], strays: list[_Stray]) -> dict[str, str]:
        """With `resolutions`. They do not apply to the project's own needs, so those move into a stand-in."""
        manifests = {name: document(text) for name, text in edits.items() if name != _LOCK}
        root = manifests["package.json"]
        resolutions: dict[str, str] = {}
        for number, (key, asked, exact) in enumerate(strays):
            line = re.compile(rf'(?m)^    "?{re.escape(key)}"? "?{re.escape(asked)}"?$')
            entries = _ENTRY.findall(edits[_LOCK])
            parents = [split_name(keys.lstrip('"'))[0] for keys, _, body in entries if line.search(body)]
            for manifest in manifests.copy().values():
                for section in (one for one in SECTIONS if needs(manifest, one).get(key) == asked):
                    if manifest is root:
                        parents.append(name := f"locum-pin-{number}")
                        del root[section][key]
                        root.setdefault("dependencies", {})[name] = f"file:./.{name}"
                        stand_in = {"name": name, "version": "1.0.0", "dependencies": {key: asked}}
                        manifests[f".{name}/package.json"] = stand_in
                    else:
                        parents.append(manifest.get("name", ""))
            resolutions |= {f"**/{parent}/{key}": exact for parent in parents}
        root["resolutions"] = resolutions | root.get("resolutions", {})
        return bench.run(self.install(bench.folder), take=[_LOCK], edits=edits | as_texts(manifests))

    def download(self, folder: Folder) -> Sequence[str]:
        return () if folder.locked.unchecked else (*self.install(folder), "--frozen-lockfile")


class Berry(_Yarn):
    packages = ("yarn=4", NODE)
    env = {
        "COREPACK_ENABLE_AUTO_PIN": "0",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "YARN_ENABLE_SCRIPTS": "false",
        "YARN_ENABLE_TELEMETRY": "false",
    }

    def suits(self, version: str) -> bool:
        return not version.startswith("1.")

    def install(self, folder: Folder) -> Sequence[str]:
        return ("yarn", "install", "--mode=update-lockfile")

    def force(self, bench: Bench, edits: dict[str, str], strays: list[_Stray]) -> dict[str, str]:
        """`set resolution` always installs, and would then run the workspaces' own scripts and those they allow."""
        manifests = {name: document(text) for name, text in edits.items() if name != _LOCK}
        for manifest in manifests.values():
            manifest.update(scripts={}, dependenciesMeta={})
        commands = (["yarn", "set", "resolution", "--", f"{one.key}@{one.asked}", one.exact] for one in strays)
        return bench.run(*commands, take=[_LOCK], edits=edits | as_texts(manifests))


def _strays(lock: str, choices: Choices) -> Iterator[_Stray]:
    for descriptors, locked, _ in _ENTRY.findall(lock):
        for descriptor in descriptors.split(", "):
            key, asked = split_name(descriptor.strip('"'))
            package, wanted = unaliased(key, asked)
            if locked not in choices.versions.get(package, ()) and (version := choices.for_range(package, wanted)):
                yield _Stray(key, asked, asked.removesuffix(wanted) + version)


def tool_for(folder: Folder) -> Tool:
    return Berry() if "\n__metadata:" in f"\n{folder.text(_LOCK)}" else Classic()
