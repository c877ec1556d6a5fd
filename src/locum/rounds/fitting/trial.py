"""Runs each part of a mandate once, as a round would, to show whether its commands work."""

import time
from typing import Literal

from msgspec import Struct

from locum import runners
from locum.rules.errors import LocumError, Outage
from locum.rules.mandate import Mandate
from locum.rules.text import count, some
from locum.system import clock, folders, progress
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop


class Trial(Struct, frozen=True):
    """`unknown` is for what could not be run here and now, which says nothing about the commands."""

    part: str
    outcome: Literal["works", "fails", "unknown"]
    reason: str
    output: str
    seconds: int


def try_parts(git: Git, mandate: Mandate) -> list[Trial]:
    """On the commit that is checked out; uncommitted work is neither seen nor touched."""
    trials = []
    with folders.scratch("trial") as folder:
        git.run("clone", "--quiet", "--bare", "--template=", "--dissociate", "--", ".", str(folder / "own.git"))
        sandbox = Sandbox(mandate.project, hide=[git.path])
        shop = Workshop(Git(folder / "own.git"), mandate, sandbox, clock.now())
        head = git.text("rev-parse", "HEAD")
        for name, part in mandate.parts.items():
            began = time.monotonic()
            with progress.step(f"Trying [{name}]"):
                trials.append(Trial(name, *_try(shop.within(part), head), round(time.monotonic() - began)))
    return trials


def _try(shop: Workshop, head: str) -> tuple[Literal["works", "fails", "unknown"], str, str]:
    part = shop.project
    if not (part.setup or part.build or part.test):
        return "fails", "it has no `setup`, `build` or `test`, so no change can be checked", ""
    try:
        with shop.prepared(head) as checkout:
            if not part.test:
                return "works", "it sets up and builds, and has no tests", ""
            report = runners.run(shop, checkout)
    except LocumError as error:
        return "unknown" if isinstance(error, Outage) else "fails", error.message, error.hint
    if report.unusable:
        return "fails", f"`{part.test}` {report.unusable}", report.output
    failing = [result.name for result in report.results if result.bad]
    old = f"; {len(failing)} already failing, which blocks nothing: {some(failing, 2)}" if failing else ""
    return "works", f"{count(report.passed, 'test')} passed{old}", ""
