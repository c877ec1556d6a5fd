"""Go modules, and the Go toolchain. Go takes the lowest versions that work, so it needs no walking back."""

import re
from collections.abc import Sequence

from locum.ecosystems.tools.bench import Bench
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.rules.dependencies import Move
from locum.rules.errors import Refusal
from locum.rules.versions import GO_ITSELF

_FILES = ("go.mod", "go.sum")
_TIDY = ("go", "mod", "tidy")
# Adds the sums that building and testing need, and removes nothing.
_SUM_UP = ("go", "list", "-mod=mod", "-e", "-deps", "-test", '-f={{""}}', "./...")


class Go(Tool):
    name = "go"
    ecosystem = "Go"
    asks_version = ("go", "version")
    packages = ("go-nocgo",)
    env = {"GOWORK": "off"}

    def relock(self, bench: Bench, pins: Sequence[Pin]) -> dict[str, str]:
        folder = bench.folder
        named = _setting(folder.text("go.mod"), "toolchain")
        toolchains = [f"-toolchain=go{pin.new}" for pin in pins if pin.package in GO_ITSELF]
        modules = [pin for pin in pins if pin.package not in GO_ITSELF]
        if toolchains and not named:
            # Go's own images ignore a toolchain line, so adding one would only hide the flaw.
            raise Refusal("no-tool", "a Dockerfile says which Go builds this module", "Move its image's tag yourself.")
        for pin in modules:
            if line := re.search(
                rf"(?m)^.*=>\s*{re.escape(pin.package)} v{re.escape(pin.old or '-')}", folder.text("go.mod")
            ):
                raise Blocked(f'{folder.path("go.mod")} has "{line[0].strip()}"')

        edits: dict[str, str] = {}
        if modules or not pins:
            get = [["go", "get", "--", *(f"{pin.package}@v{pin.new}" for pin in modules)]] if modules else []
            edits = bench.run(*get, _TIDY if _is_tidy(bench) else _SUM_UP, take=_FILES)
            # Go would note the version that happens to run here.
            toolchains += ["-toolchain=none"] if not named and _setting(edits["go.mod"], "toolchain") else []
        return edits | (bench.run(["go", "mod", "edit", *toolchains], take=_FILES, edits=edits) if toolchains else {})

    def manifests(self, folder: Folder) -> list[str]:
        return ["go.sum"]

    def residue(self, name: str, text: str, moves: Sequence[Move]) -> object:
        if name == "go.sum":
            return None
        text = re.sub(r"(?m)^\s*(require\s*\([^)]*\)|(require|go)\s.*)", "", re.sub("//.*", "", text))
        if any(move.package in GO_ITSELF for move in moves):
            text = re.sub(r"(?m)^toolchain go[\d.]+$", "", text)
        return text.split()

    def further_moves(self, old: str, new: str) -> list[Move]:
        """The `go` line, which a new release of a module may raise."""
        was, now = (_setting(text, "go") or "1.16" for text in (old, new))
        return [Move("Go", "go", was, now)] if was != now else []

    def download(self, folder: Folder) -> Sequence[str]:
        return ("go", "mod", "download")


def _setting(definition: str, verb: str) -> str:
    return "".join(re.findall(rf"(?m)^\s*{verb}\s+([^\s/]+)", definition)[-1:])


def _is_tidy(bench: Bench) -> bool:
    """A tidy module stays so. Tidying any other would be a change of its own."""
    try:
        return all(text == bench.folder.text(name) for name, text in bench.run(_TIDY, take=_FILES).items())
    except Blocked:
        return False


def tool_for(folder: Folder) -> Tool | None:
    return None if folder.text("vendor/modules.txt") else Go()
