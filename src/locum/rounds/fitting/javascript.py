"""Setup, build and test commands for a package of npm, pnpm or Yarn."""

import json
import re
from typing import Any

from msgspec.structs import replace

from locum.rounds.fitting import paths
from locum.rounds.fitting.toolchains import Toolchain, Version, numbers
from locum.rounds.fitting.tree import Tree, table
from locum.rules.mandate import Project

LOCKS = r"package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml"
MANIFESTS = r"package\.json"
RUNNER = r"\b(npm|pnpm|yarn) (run )?(test|coverage)|\b(jest|vitest|mocha|karma)\b|node .*--test"
TOOLCHAIN = Toolchain("nodejs", "node_?js|node", (".nvmrc", ".node-version"), 1)

_TESTS = r"(.*/)?((tests?|__tests__|spec)/.*|[^/]*[._](test|spec))\.[cm]?[jt]sx?"
_KNOWN = re.compile(r"\b(jest|vitest|karma start|react-scripts test)\b|\b(node|tsx) [^&|;]*--test\b")
_OLDEST, _AT_HAND, _NEWEST = 8, 20, 22
_PNPM_BY_LOCK = {5: 7, 6: 8}


def fit(tree: Tree) -> Project:
    manifest = table(tree.data("package.json", json.loads))
    scripts = {name: text for name, text in table(manifest, "scripts").items() if isinstance(text, str)}
    manager, setup, tools = _manager(tree, manifest)
    test = _test(manager, scripts)
    build = f"{manager} run build" if "build" in scripts else None
    patterns = paths.covering(tree.matching(_TESTS)) or Project().tests
    part = Project(path=tree.path, setup=setup, build=build, test=test, tests=patterns, tools=tools)
    if test and "karma-firefox-launcher" in table(manifest, "devDependencies"):
        return replace(part, tools=(*tools, "firefox"), env={"MOZ_HEADLESS": "1"})
    return part


def unstated(tree: Tree, part: Project) -> tuple[str, ...]:
    """The long-term release of the day when the packages last changed, unless the machine's own will do.

    A tool from conda-forge would otherwise bring the very newest.
    """
    day = tree.last_changed(*tree.matching(f"{LOCKS}|{MANIFESTS}"))
    # Node.js 10 came in 2018, and each even release has got its long-term support by November.
    series = max(min(10 + 2 * (day.year - 2018 - (day.month < 11)), _NEWEST), _OLDEST, *floor(tree)[:1])
    return (f"nodejs={series}",) if part.tools or series < _AT_HAND else ()


def floor(tree: Tree) -> Version:
    return min(numbers(table(tree.data("package.json", json.loads), "engines").get("node")), default=())


def _manager(tree: Tree, manifest: dict[str, Any]) -> tuple[str, str, tuple[str, ...]]:
    name, _, version = str(manifest.get("packageManager")).partition("@")
    locks = {"pnpm": "pnpm-lock.yaml", "npm": "package-lock.json", "yarn": "yarn.lock"}
    present = [manager for manager, lock in locks.items() if lock in tree]
    manager = name if name in present else next(iter(present), "npm")
    if manager == "pnpm":
        stated = numbers(version) if name == manager else []
        by_lock = [_PNPM_BY_LOCK.get(found[0], 10) for found in numbers(tree.text("pnpm-lock.yaml")[:40])]
        series = stated[0][0] if stated else (*by_lock, 10)[0]
        # pnpm 10 runs wherever 9 does, and hands over to the very release that the manifest names.
        return manager, "pnpm install --frozen-lockfile", (f"pnpm={10 if series == 9 else series}",)
    if manager == "yarn":
        if "\n__metadata:" in f"\n{tree.text('yarn.lock')}":
            return manager, "yarn install --immutable", ("yarn=4",)
        return manager, "yarn install --frozen-lockfile", ("yarn=1",)
    return manager, "npm ci" if tree.matching(LOCKS) else "npm install --no-package-lock", ()


def _test(manager: str, scripts: dict[str, str]) -> str | None:
    """Only for runners whose results can be read test by test."""
    for name in ("test", "test:unit"):
        script = scripts.get(name, "")
        command = f"{manager} test" if name == "test" else f"{manager} run {name}"
        called = " ".join(scripts.get(word, "") for word in script.split())
        if _KNOWN.search(f"{script} ; {called}"):
            return command
        if re.search(r"\b_?mocha\b[^&|;]*$", script):
            return f"{command}{' --' * (manager == 'npm')} --reporter xunit --reporter-option output=$LOCUM_JUNIT"
    return None
