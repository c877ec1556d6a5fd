"""uv. `--upgrade-package` takes a requirement, holds the resolver to it, and leaves no trace in the lock."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from locum.ecosystems.tools import python
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder, at
from locum.ecosystems.tools.protocol import Pin, Tool
from locum.rules.dependencies import Move
from locum.system.checkout import OUT


class Uv(Tool):
    name = "uv"
    ecosystem = "PyPI"
    asks_version = ("uv", "--version")
    env = {"UV_FROZEN": "0", "UV_LOCKED": "0", "UV_PROJECT_ENVIRONMENT": f"{OUT}/environment"}

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        manifests = self.manifests(bench.folder)
        adds = [command for name in manifests for command in _adds(bench.folder, name, pins)]
        lock = ["uv", "lock", *(f"--upgrade-package={line}" for line in python.requirements(pins))]
        return bench.run(*adds, lock, take=["uv.lock", *(manifests if adds else ())])

    def manifests(self, folder: Folder) -> list[str]:
        lock = _lock(folder.text("uv.lock"))
        members = at(lock, "manifest", "members") or ()
        sources = (entry["source"] for entry in lock.get("package", ()) if entry["name"] in members)
        places = {".", *(source.get("editable") or source.get("virtual") or "." for source in sources)}
        names = (posixpath.normpath(f"{place}/pyproject.toml") for place in sorted(places))
        return [name for name in names if folder.text(name)]

    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        return None if name == "uv.lock" else python.pyproject_residue(text, moves)

    def loosened(self, folder: Folder) -> dict[str, str]:
        return {name: python.floored_pyproject(folder.text(name)) for name in self.manifests(folder)}

    def forks(self, lock: str, package: str) -> dict[str, str]:
        entries = [entry for entry in _lock(lock)["package"] if entry["name"] == package and "version" in entry]
        markers = {entry["version"]: entry.get("resolution-markers", ()) for entry in entries}
        return {version: " or ".join(f"({one})" for one in some) for version, some in markers.items() if entries[1:]}

    def download(self, folder: Folder) -> Sequence[str]:
        lock = _lock(folder.text("uv.lock"))
        # Asked for by version only: a .python-version file could name a program in the checkout.
        asked = (folder.text(".python-version").strip(), lock.get("requires-python", ""), "3")
        version = next(one for one in asked if re.fullmatch(r"[\d.*,<>=!~ ]+", one))
        unbuilt = sorted({entry["name"] for entry in lock.get("package", ()) if not entry.get("wheels")})
        return [
            *("uv", "sync", "--frozen", "--no-build", "--no-install-workspace", "--no-compile-bytecode"),
            *(f"--python={version}", *(f"--no-install-package={name}" for name in unbuilt)),
        ]


@lru_cache(maxsize=4)
def _lock(text: str) -> dict[str, Any]:
    # The lists of wheels are most of the file, and only whether there are any matters here.
    return python.document(re.sub(r"(?m)^wheels = \[\n(?: .*\n)+\]", "wheels = true", text), "uv.lock")


def _adds(folder: Folder, name: str, pins: Sequence[Pin]) -> Iterator[list[str]]:
    """The commands that move this manifest's exact pins. Raises Blocked where it forbids a pin outright."""
    pyproject = python.document(folder.text(name), folder.path(name))
    if name == "pyproject.toml":
        for key in ("constraint-dependencies", "override-dependencies"):
            python.require_room(at(pyproject, "tool", "uv", key) or (), pins, f"{key} in {folder.path(name)}")
    for table, lines in python.tables(pyproject):
        after = {line: python.moved(line, need, pins) for line, need in python.parsed(lines)}
        python.require_room(after.values(), pins, folder.path(name))
        if changed := [new for line, new in after.items() if new != line]:
            option = {"dependency-groups": f"--group={table[-1]}", "tool": "--dev"}.get(table[0])
            options = [option] if option else [f"--optional={extra}" for extra in table[2:]]
            yield ["uv", "add", "--frozen", f"--project=./{posixpath.dirname(name)}", *options, "--", *changed]


def tool_for(folder: Folder) -> Tool:
    return Uv()
