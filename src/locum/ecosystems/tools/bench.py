"""Where a tool works on one lock: in the sandbox, on a fresh checkout for each attempt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from locum.ecosystems.locks.graph import as_text
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.rules.errors import Outage, Refusal
from locum.rules.text import one_line
from locum.system import folders
from locum.system.checkout import Checkout, check_out
from locum.system.sandbox import Finished
from locum.system.workshop import Workshop


@dataclass
class _Room:
    """What all attempts share. Checkouts are made in one folder, so that the package cache in it stays warm."""

    shop: Workshop
    scratch: Path
    version: str = ""
    checkouts: list[Checkout] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    tool: Tool
    folder: Folder
    _room: _Room

    @property
    def version(self) -> str:
        if not self._room.version:
            self._fresh({})
        return self._room.version

    def relock(self, pins: Sequence[Pin], edits: Mapping[str, str] = {}) -> Folder:
        """The tool's result, starting from the base with `edits`. Raises Blocked."""
        for pin in pins:  # Names and versions come from lock files and registries, and are about to be arguments.
            Pin.parse(str(replace(pin, new=pin.new or pin.old)), self.tool.ecosystem)
        start = self.folder.edited(edits)
        return start.edited(self.tool.relock(Bench(self.tool, start, self._room), pins))

    def run(
        self, *commands: Sequence[str], take: Sequence[str], edits: Mapping[str, str] = {}, cwd: str = ""
    ) -> dict[str, str]:
        """Runs commands in the lock's folder, or in `cwd`. Of all they write, only the files in `take` come back."""
        checkout = self._fresh({name: self.folder.text(name) for name in take} | dict(edits))
        for command in commands:
            done = self._run(checkout, command, cwd)
            if not done.ok:
                raise Blocked(_complaint(done))
        paths = [self.folder.path(name) for name in take]
        tree = checkout.snapshot(paths)
        contents = checkout.git.read_many([f"{tree}:{path}" for path in paths])
        return {name: as_text(content) for name, content in zip(take, contents, strict=True) if content is not None}

    def fill_cache(self, command: Sequence[str]) -> None:
        self._run(self._fresh({}), command, fills_cache=True)

    def _fresh(self, edits: Mapping[str, str]) -> Checkout:
        room = self._room
        for spent in room.checkouts[-1:]:
            with folders.scratch("spent") as aside:
                for part in (spent.tree, spent.home, spent.out, spent.folder / "index"):
                    part.rename(aside / part.name)
        tree = self.folder.edited(edits).tree(plain=True)
        checkout = check_out(self.folder.git, self.folder.revision, room.scratch, tree)
        room.checkouts.append(checkout)
        room.version = room.version or self._find_tool(checkout)
        return checkout

    def _find_tool(self, checkout: Checkout) -> str:
        room, tool = self._room, self.tool
        project = room.shop.project
        for more in dict.fromkeys(((), tuple(tool.packages))):
            # The tool may need a later Node.js or Python than the project does, and two cannot be installed together.
            specs = {re.split("[=<>!~ ]", spec)[0]: spec for spec in (*project.tools, *more)}
            room.shop = room.shop.within(replace(project, tools=tuple(specs.values()) if more else project.tools))
            done = self._run(checkout, tool.asks_version)
            number = re.search(r"\d+(\.\d+)+", done.stdout)
            if done.ok and number and tool.suits(number[0]):
                return number[0]
        raise Refusal(
            "no-tool",
            f"no {tool.name} that suits {self.folder.path(self.folder.lock)} runs in the sandbox: {_complaint(done)}",
            "Name the right one under `tools` in the mandate.",
            provisional=True,
        )

    def _run(self, checkout: Checkout, command: Sequence[str], cwd: str = "", *, fills_cache: bool = False) -> Finished:
        done = self._room.shop.sandbox.run(
            checkout,
            command,
            cwd=cwd or self.folder.place or ".",
            network=True,
            env={"NO_COLOR": "1", **self.tool.env},
            fills_cache=fills_cache,
        )
        if not done.ok and (done.network_failed or done.stopped_by):
            how = "could not reach its registry" if done.network_failed else done.ending
            raise Outage(f"{self.tool.name} {how}", done.tail(600))
        return done


def _complaint(done: Finished) -> str:
    # pip-compile says what is wrong, and then buries it under tracebacks.
    text = re.sub(r"(?m)^Traceback .*\n(?:[ \t].*\n)*", "", done.tail(100_000))[-4000:]
    start = re.search(r"^(.{0,12}\b(error|ERR_)|Because |The current project's)", text, re.MULTILINE | re.IGNORECASE)
    return one_line(text[start.start() :] if start else text[-700:], 700)


@contextmanager
def bench_for(shop: Workshop, tool: Tool, folder: Folder) -> Iterator[Bench]:
    with folders.scratch("relock") as scratch:
        yield Bench(tool, folder, _Room(shop.around(folder.path(folder.lock)), scratch))
