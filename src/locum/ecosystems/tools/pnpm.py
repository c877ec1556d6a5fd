"""pnpm. Like npm, it locks with overrides and then again without."""

import json
import re
from collections.abc import Iterator, Sequence

from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder, at
from locum.ecosystems.tools.javascript import NODE, Choices, JavaScriptTool, as_texts, leaves
from locum.ecosystems.tools.protocol import Pin, Tool
from locum.rules.errors import Refusal

_LOCK = "pnpm-lock.yaml"
_WORKSPACE = "pnpm-workspace.yaml"
_INSTALL = ("pnpm", "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts")


class Pnpm(JavaScriptTool):
    name = "pnpm"
    asks_version = ("pnpm", "--version")
    packages = ("pnpm=10", NODE)
    env = {"COREPACK_ENABLE_AUTO_PIN": "0", "npm_config_update_notifier": "false"}

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        edits = self.moved(folder, pins)
        if pins:
            choices = Choices(folder, pins)
            forced = {name: choices.forced(text) for name, text in edits.items()}
            # Which of the two places is read depends on pnpm's version. JSON is YAML too.
            settings, workspace = forced["package.json"].setdefault("pnpm", {}), folder.yaml(_WORKSPACE) or {}
            overrides = choices.overrides | settings.get("overrides", {}) | (workspace.get("overrides") or {})
            settings["overrides"] = overrides
            stated = json.dumps({"packages": ["."]} | workspace | {"overrides": overrides})
            edits |= bench.run(_INSTALL, take=[_LOCK], edits=as_texts(forced) | {_WORKSPACE: stated})
        edits |= bench.run(_INSTALL, take=[_LOCK], edits=edits)
        if (was := _format(folder.text(_LOCK))) != _format(edits[_LOCK]):
            message = f"pnpm {bench.version} would rewrite {folder.path(_LOCK)}, which is in format {was}"
            raise Refusal("no-tool", message, "Name the project's pnpm under `packageManager`.", provisional=True)
        return edits

    def workspaces(self, folder: Folder) -> list[object]:
        return at(folder.yaml(_WORKSPACE), "packages") or []

    def overrides(self, folder: Folder) -> Iterator[tuple[str, str, str]]:
        yield from super().overrides(folder)
        yield from leaves(f"overrides in {folder.path(_WORKSPACE)}", at(folder.yaml(_WORKSPACE), "overrides"))

    def download(self, folder: Folder) -> Sequence[str]:
        return ("pnpm", "fetch", "--ignore-scripts", "--ignore-pnpmfile")


def _format(lock: str) -> str:
    return "".join(re.findall(r"(?m)^lockfileVersion: '?(\d+)", lock)[-1:])


def tool_for(folder: Folder) -> Tool:
    return Pnpm()
