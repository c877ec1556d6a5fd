"""npm. It cannot be told a version for an indirect dependency, so it locks with overrides and then again without."""

import re
from collections.abc import Sequence

from locum.ecosystems.locks.graph import LOCAL
from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.javascript import NODE, Choices, JavaScriptTool, as_texts
from locum.ecosystems.tools.protocol import Pin, Tool

_QUIET = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")


class Npm(JavaScriptTool):
    name = "npm"
    asks_version = ("npm", "--version")
    packages = (NODE,)

    def suits(self, version: str) -> bool:
        return int(version.partition(".")[0]) >= 9

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        edits = self.moved(folder, pins)
        options = ["--package-lock-only", "--package-lock", "--save", *_QUIET, *_style(folder)]
        if pins:
            choices = Choices(folder, pins)
            forced = {name: choices.forced(text) for name, text in edits.items()}
            forced["package.json"]["overrides"] = choices.overrides | forced["package.json"].get("overrides", {})
            # `install` would overlook an override below a parent that is in order.
            update = ["npm", "update", *options, "--", *choices.versions]
            edits |= bench.run(update, take=[folder.lock], edits=as_texts(forced))
        return edits | bench.run(["npm", "install", *options], take=[folder.lock], edits=edits)

    def download(self, folder: Folder) -> Sequence[str]:
        # npm builds a git dependency whatever it is told about scripts.
        return ("npm", "ci", *_QUIET) if all(one.reason == LOCAL for one in folder.locked.unchecked) else ()


def _style(folder: Folder) -> list[str]:
    """The lock keeps its format and its `resolved` lines, or their absence, whatever anybody's settings say."""
    stated = re.search(r'"lockfileVersion":\s*([123])', folder.text(folder.lock))
    version = stated[1] if stated else "1"
    omitted = not any(package.hosts for package in folder.locked.packages)
    return [
        f"--lockfile-version={version}",
        f"--omit-lockfile-registry-resolved={str(omitted).lower()}",
        # The npm that wrote version 1 installed no peers.
        *(["--legacy-peer-deps"] if version == "1" else []),
    ]


def tool_for(folder: Folder) -> Tool:
    return Npm()
