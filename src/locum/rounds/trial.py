"""A newcomer's first minute: one upgrade through the gates, with no mandate, key or ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems import locks, tools
from locum.exposure.scan import Scan, scan_commit
from locum.forges.repository import Repository
from locum.lanes import upgrade
from locum.rounds.bench import Bench
from locum.rounds.rehearsal import rehearse
from locum.rounds.stand_in import mandate_at
from locum.rules import priority, scope
from locum.rules.changes import Check, Lead, all_passed
from locum.rules.dependencies import Finding, Move
from locum.rules.errors import BadInput, NotYet, Outage, Refusal
from locum.rules.mandate import Mandate, Power
from locum.rules.text import one_line
from locum.system import clock, folders, progress
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop


class Obstacle(Struct, frozen=True):
    title: str
    clause: str
    reason: str


class Trial(Struct, frozen=True, kw_only=True):
    """`passed_over` are more urgent cases for which no change could be made or tested."""

    passed: bool
    commit: str
    scan: Scan
    test: list[str]
    passed_over: list[Obstacle] = []
    title: str | None = None
    powers: tuple[Power, ...] = ()
    fixes: tuple[Finding, ...] = ()
    moves: tuple[Move, ...] = ()
    checks: tuple[Check, ...] = ()
    patch: str = ""


def try_out(place: str, directory: Path) -> Trial:
    """The most urgent upgrade that can be made, through both keys' checks. Only committed work is read."""
    with _scratch_clone(place, directory) as (git, hidden), folders.scratch("packages") as cache:
        if not (head := git.resolve("HEAD")):
            raise BadInput(f"{one_line(place)} has no commits yet", "Commit the project first.")
        mandate = mandate_at(git, head, scope.DEPENDENCY_POWERS)
        if not hidden:
            mandate = _for_a_stranger(mandate)
        advisories = Advisories()
        scan = scan_commit(git, head, advisories, mandate.deployment)
        if not scan.locks:
            raise BadInput(
                f"{one_line(place)} has no lock file in its last commit", "Lock the dependencies and commit the lock."
            )
        trial = Trial(
            passed=not scan.findings,
            commit=head,
            scan=scan,
            test=[part.test for part in mandate.parts.values() if part.test],
        )
        sandbox = Sandbox(mandate.project, cache=cache, hide=hidden)
        bench = Bench(Workshop(git, mandate, sandbox, clock.now()), advisories)
        leads = sorted(upgrade.find(scan.findings), key=lambda lead: priority.urgency(lead.flaws, mandate.priority))
        # The suite says most about a lock that it runs on.
        parts = mandate.parts.values()
        leads.sort(key=lambda lead: not any(locks.is_installed_by(part, lead.flaws[0].file) for part in parts))
        return _first_of(bench, leads, trial)


def _first_of(bench: Bench, leads: list[Lead], trial: Trial) -> Trial:
    """A part that cannot be set up or tested is left, while there is another to try."""
    part_of = bench.shop.mandate.name_around
    while leads:
        lead, *leads = leads
        elsewhere = [one for one in leads if part_of(one.flaws[0].file) != part_of(lead.flaws[0].file)]
        try:
            gated = _gate(bench, lead, trial)
        except (Refusal, NotYet) as refusal:
            if all(one.reason != refusal.message for one in trial.passed_over):
                trial.passed_over.append(Obstacle(lead.title, refusal.clause, refusal.message))
            continue
        except Outage as outage:
            if not elsewhere:
                raise
            obstacle = Obstacle(lead.title, "outage", outage.message)
        else:
            dead = next((check for check in gated.checks if check.provisional and not check.passed), None)
            if not (dead and elsewhere):
                return gated
            obstacle = Obstacle(lead.title, dead.clause, dead.reason)
        trial.passed_over.append(obstacle)
        leads = elsewhere
    return trial


def _gate(bench: Bench, lead: Lead, trial: Trial) -> Trial:
    # The cache is empty, and what the locking tool fetches for itself is thrown away.
    tools.warm(bench.shop, trial.commit, [bench.shop.mandate.around(lead.flaws[0].file)])
    step, checks = rehearse(bench, lead, trial.commit)
    patch = bench.shop.git.patch(trial.commit, step.commit)
    return replace(
        trial,
        passed=all_passed(checks),
        title=step.title,
        powers=step.powers,
        fixes=step.fixes,
        moves=step.moves,
        checks=checks,
        patch=patch,
    )


def _for_a_stranger(mandate: Mandate) -> Mandate:
    """Somebody else's mandate must not open this machine's own ports to their code."""
    components = {name: replace(part, hosts=()) for name, part in mandate.components.items()}
    return replace(mandate, project=replace(mandate.project, hosts=()), components=components)


@contextmanager
def _scratch_clone(place: str, directory: Path) -> Iterator[tuple[Git, tuple[Path, ...]]]:
    """Also gives the folders to hide from the sandbox, of which a URL has none."""
    hidden: tuple[Path, ...] = ()
    if (directory / place).is_dir():
        repository = Repository.find(directory / place)
        place, hidden = repository.git.text("rev-parse", "--absolute-git-dir"), (repository.top,)
    elif ":" not in place:
        raise BadInput(f"{one_line(place)} is neither a folder nor a git URL")
    with folders.scratch("trial") as folder:
        with progress.step("Cloning"):
            Git(folder, personal=True).run(
                "clone", "--quiet", "--bare", "--no-hardlinks", "--template=", "--", place, "clone.git"
            )
        yield Git(folder / "clone.git"), hidden
