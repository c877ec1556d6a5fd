"""Key 1 on anybody's change."""

from pathlib import Path

from msgspec import Struct

from locum.advisories import Advisories
from locum.forges.repository import Repository
from locum.gates import key1
from locum.gates.suite import Suites
from locum.rounds.stand_in import mandate_at
from locum.rules import scope
from locum.rules.changes import Check, all_passed
from locum.rules.errors import BadInput
from locum.rules.powers import Power
from locum.rules.text import one_line
from locum.system import clock, folders
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop


class Checked(Struct, frozen=True):
    passed: bool
    base: str
    head: str
    powers: tuple[Power, ...]
    checks: tuple[Check, ...]


def check(directory: Path, base: str, head: str, power: Power | None) -> Checked:
    """The mandate and all check configuration come from `base`. The change is what `head` adds to it.

    With no `power`, a change to only dependencies or only docs is taken for that, and any other for a bug fix.
    """
    repository = Repository.find(directory)
    old, new = (_commit(repository.git, name) for name in (base, head))
    git = repository.own_clone("round")
    repository.copy_into(git, old, new)
    mandate = mandate_at(git, old, (power or "bug-fix", "docs", *scope.DEPENDENCY_POWERS))
    fork = git.attempt("merge-base", old, new).stdout.decode().strip()
    if not fork:
        raise BadInput(
            f"{one_line(base)} and {one_line(head)} share no history",
            "In a shallow clone, run `git fetch --unshallow`.",
        )
    cache = folders.cache("projects", repository.identity, "packages")
    shop = Workshop(git, mandate, Sandbox(mandate.project, cache=cache, hide=(repository.top,)), clock.now())
    advisories = Advisories()
    claim = power or "bug-fix"
    found = key1.inspect(git, mandate, advisories, fork, new, claim)
    if not power and len(found.powers) == 1 and found.powers != (claim,):
        [claim] = found.powers
        found = key1.inspect(git, mandate, advisories, fork, new, claim)
    checks = list(found.checks)
    if all_passed(checks) and found.moves:
        from locum.gates import dependencies

        checks.append(dependencies.releases(mandate, git, new, found.moves, shop.now))
    if all_passed(checks):
        checks += key1.exercise(Suites(shop), advisories, fork, new, claim, touches_code=found.touches_code)
    return Checked(all_passed(checks), fork, new, found.powers, tuple(checks))


def _commit(git: Git, name: str) -> str:
    if not (commit := git.resolve(name)):
        raise BadInput(f"{one_line(name)} is not a commit of this repository")
    return commit
