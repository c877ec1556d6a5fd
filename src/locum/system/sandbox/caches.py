"""The package cache. Code that could poison it gets a layer on top, which belongs to its checkout."""

import os
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from locum.system import folders
from locum.system.checkout import HOME, Checkout
from locum.system.sandbox import running
from locum.system.sandbox.walls import Walls

CACHE = "/locum/cache"

_PLACES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "COREPACK_HOME": "corepack",
    "GOMODCACHE": "go",
    "GOCACHE": "go-build",
}
_ENV = {name: f"{CACHE}/{place}" for name, place in _PLACES.items()} | {
    "UV_LINK_MODE": "copy",
    "npm_config_update_notifier": "false",
    # Go's modules would be read-only, and a checkout could not be deleted.
    "GOFLAGS": "-modcacherw",
}


def furnish(walls: Walls, checkout: Checkout, shared: Path | None, stack: ExitStack, *, fills: bool) -> None:
    own = checkout.folder / "cache"
    for folder in filter(None, (own, shared)):
        folder.mkdir(parents=True, exist_ok=True)
    walls.env |= _ENV
    if shared and not fills and overlays_work():
        _overlay(walls, shared, own, stack)
    else:
        walls.show(shared if shared and fills else own, CACHE, writable=True)


def furnish_sealed(walls: Walls, checkout: Checkout) -> None:
    """The checkout's home and cache as setup left them. What is written to them ends with the sandbox."""
    walls.env |= _ENV
    own = checkout.folder / "cache"
    own.mkdir(exist_ok=True)
    if overlays_work():
        for source, inside in ((checkout.home, HOME), (own, CACHE)):
            walls.overlays += ["--overlay-src", str(source), "--tmp-overlay", inside]
    else:
        walls.show(checkout.home, HOME)
        walls.overlays += ["--tmpfs", CACHE]


def for_pnpm(checkout: Checkout, place: str) -> dict[str, str]:
    """pnpm before 11 reads its store from a variable that npm complains about, so only its projects get that."""
    upwards = [Path(place), *Path(place).parents]
    locked = any(os.path.lexists(checkout.tree / folder / "pnpm-lock.yaml") for folder in upwards)
    return {"npm_config_store_dir": _ENV["pnpm_config_store_dir"]} if locked else {}


def _overlay(walls: Walls, shared: Path, own: Path, stack: ExitStack) -> None:
    work = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="overlay-", dir=own.parent, ignore_cleanup_errors=True)
    )
    walls.overlays += ["--overlay-src", str(shared), "--overlay", str(own), work, CACHE]


@cache
def overlays_work() -> bool:
    with folders.scratch("overlay") as folder, ExitStack() as stack:
        for name in ("shared/kept", "own"):
            (folder / name).mkdir(parents=True)
        walls = Walls((), 16)
        _overlay(walls, folder / "shared", folder / "own", stack)
        with running.start(walls, ["/bin/sh", "-c", f"echo > {CACHE}/kept/new"]) as trial:
            return trial.process.wait() == 0
