"""The tools that change lock files. Locum chooses the versions; the ecosystem's own tool writes the lock."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module

from locum.ecosystems import locks
from locum.ecosystems.tools.bench import bench_for
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.protocol import Blocked, Pin, Tool
from locum.rules.changes import Relock
from locum.rules.dependencies import Lock, Move
from locum.rules.errors import LocumError, Outage, Refusal
from locum.rules.mandate import Project
from locum.rules.moves import moves_between
from locum.rules.text import one_line
from locum.system import progress
from locum.system.workshop import Workshop

MOST_PINS = 500

# Each has a module of its name, whose `tool_for(folder)` gives the tool.
_FORMATS = ("go", "npm", "pnpm", "poetry", "requirements", "uv", "yarn")


def tool_for(folder: Folder) -> Tool | None:
    kind = locks.format_of(folder.path(folder.lock))
    return import_module(f"{__name__}.{kind}").tool_for(folder) if kind in _FORMATS else None


def moves(old: Folder | None, new: Folder) -> list[Move]:
    if not old:
        return moves_between(Lock(new.locked.path, (), ()), new.locked)
    tool = tool_for(old)
    further = tool.further_moves(old.text(old.lock), new.text(new.lock)) if tool else []
    return moves_between(old.locked, new.locked) + further


def replay(shop: Workshop, base: str, recipe: Relock, expected: str | None = None) -> str:
    """The tree that the recipe gives. Another version of the tool is an Outage, unless it too gives `expected`."""
    if recipe.lock not in shop.git.files(base):
        raise Refusal("recipe", f"the recipe names {one_line(recipe.lock)!r}, which is no file of the base")
    folder = Folder(shop.git, base, recipe.lock)
    tool = tool_for(folder)
    if not tool or tool.name != recipe.tool:
        raise Refusal("recipe", f"{one_line(recipe.tool, 40)!r} is not the tool of {recipe.lock}")
    if not 0 < len(recipe.pins) <= MOST_PINS:
        raise Refusal("recipe", f"a recipe has from 1 to {MOST_PINS} pins, and this one has {len(recipe.pins)}")
    pins = [Pin.parse(text, tool.ecosystem) for text in recipe.pins]

    with progress.step(f"Locking {recipe.lock} again"), bench_for(shop, tool, folder) as bench:
        try:
            tree, failure = bench.relock(pins).tree(), ""
        except Blocked as blocked:
            tree, failure = "", str(blocked)
        if bench.version != recipe.tool_version and tree != expected:
            versions = f"{tool.name} {one_line(recipe.tool_version, 40)}, and the witness has {bench.version}"
            raise Outage(f"the change was made by {versions}", "Give both the same version.")
    if not tree:
        raise Refusal("recipe", f"{tool.name} cannot follow the recipe: {failure}")
    return tree


def warm(shop: Workshop, commit: str, parts: Collection[Project]) -> None:
    """Downloads what these parts of a trusted commit lock into the shared cache. A failure only costs time later."""
    if not (cache := shop.sandbox.cache):
        return
    for path, blob in shop.git.files(commit).items():
        if not locks.is_lock(path) or not any(locks.is_installed_by(part, path) for part in parts):
            continue
        mark = cache / "warmed" / hashlib.sha256(f"{blob} {shop.around(path).project.tools}".encode()).hexdigest()
        if mark.exists():
            continue
        with suppress(LocumError):
            folder = Folder(shop.git, commit, path)
            tool = tool_for(folder)
            if tool and folder.locked.packages and (command := tool.download(folder)):
                with progress.step(f"Downloading what {path} locks"), bench_for(shop, tool, folder) as bench:
                    bench.fill_cache(command)
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
