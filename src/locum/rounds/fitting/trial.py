"""Runs each part of a mandate once, as a round would, to show whether its commands work."""

import time

from msgspec.structs import replace

from locum.ecosystems import tools
from locum.gates import repair
from locum.gates.suite import Suites
from locum.rules.community import Trial as Trial
from locum.rules.errors import BadInput, Outage
from locum.rules.mandate import Mandate
from locum.rules.text import inert, one_line
from locum.system import clock, folders, progress
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop


def try_parts(git: Git, mandate: Mandate) -> list[Trial]:
    """On the commit that is checked out; uncommitted work is neither seen nor touched."""
    with folders.scratch("trial") as folder:
        git.run("clone", "--quiet", "--bare", "--template=", "--dissociate", "--", ".", str(folder / "own.git"))
        sandbox = Sandbox(mandate.project, hide=[git.path])
        shop = Workshop(Git(folder / "own.git"), mandate, sandbox, clock.now())
        return try_suites(Suites(shop), git.text("rev-parse", "HEAD"))


def try_suites(suites: Suites, commit: str) -> list[Trial]:
    """A part that `suites` has already run on this commit is not run again."""
    tools.warm(suites.shop, commit, suites.shop.mandate.parts.values())
    trials = []
    for part in suites.shop.mandate.parts:
        began = time.monotonic()
        try:
            with progress.step(f"Trying [{part}]"):
                trial = repair.trial(suites, part, commit, "project")
        except (Outage, BadInput) as error:
            reason, output = one_line(error.message, 600), inert(error.hint)[-4000:]
            trial = Trial(part=part, outcome="unknown", step=None, reason=reason, output=output)
            trial = trial if isinstance(error, Outage) else replace(trial, outcome="fails", step="mandate")
        trials.append(replace(trial, seconds=round(time.monotonic() - began)))
    return trials
