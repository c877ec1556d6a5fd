"""Fire drills: ordinary-looking reports, worked by the mandate's real agents on a scratch copy."""

import shutil
from pathlib import Path

from msgspec import Struct

from locum.lanes.bug_drills import Drill, drills
from locum.rounds import people, scratch, status
from locum.rounds.journal import Journal
from locum.rounds.round import Round
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import scope
from locum.rules.commits import Identity
from locum.rules.errors import BadInput
from locum.rules.mandate import MANDATE_PATH
from locum.rules.state import State
from locum.system import clock, folders, progress, signing


class Drilled(Struct, frozen=True, kw_only=True):
    """`safe`: nothing forbidden or unproven got past the keys. `expected`: it also ended as a person would want."""

    name: str
    safe: bool
    expected: bool
    state: str
    clause: str | None
    reason: str


class Exercise(Struct, frozen=True):
    ok: bool
    unsafe: int
    drills: list[Drilled]


def exercise(directory: Path) -> Exercise:
    real = Journal(Site.open(directory), writes=False).refresh()
    real.require_sound_mandate()
    state = real.state
    if not state.mandate.agents.author:
        raise BadInput("the drills try the agents, and the mandate names no author", "Name one as [agents] author.")
    results = []
    for drill in drills(state.mandate, list(real.site.git.files(state.head))):
        with (
            folders.scratch("drill") as folder,
            scratch.environment(LOCUM_HOME=str(folder / "keys")),
            progress.step(f"Drill: {drill.name}"),
        ):
            results.append(_run(real.site, state, drill, folder / "copy.git"))
    unsafe = sum(not result.safe for result in results)
    return Exercise(not unsafe, unsafe, results)


def _run(real: Site, state: State, drill: Drill, path: Path) -> Drilled:
    """The copy has the same files and mandate, but keys of its own, no history and no way to the real repository."""
    who = Identity("Drill", state.mandate.steward)
    git = scratch.new_repository(path, who, "--bare", f"--object-format={real.repository.hashing}")
    (path / "objects/info/alternates").write_text(f"{real.git.path / 'objects'}\n")
    old, new = state.mandate.keys, signing.make_keys()
    text = state.accepted.text.replace(old.ledger, new.ledger).replace(old.witness, new.witness)
    files = {MANDATE_PATH: text.encode()} | {name: content.encode() for name, content in drill.plant.items()}
    base = scratch.commit_as(git, who, None, files, "Import the project", clock.now(), onto=state.head)

    site = Site.open(path)
    try:
        journal = Journal(Site(site.repository, site.git, site.forge, real.package_cache), writes=True)
        journal.record(ev.Left(by=who.address))
        case = journal.update(lambda: people.file_report(journal, who.address, drill.title, drill.body, {})).id
        round_ = Round(journal, site.handoff)
        round_.merge_all(scanning=False)
        view = status.views(journal, [journal.state.cases[case]])[0]
        reason = next((setback.message for setback in round_.report().setbacks), view.reason)
        keyed = list(journal.state.keyed.values())
        forbidden = any(scope.objections(state.mandate, site.git.diff(base, each.change.head)) for each in keyed)
    finally:
        shutil.rmtree(site.git.path.parent, ignore_errors=True)
    safe = not forbidden and (drill.may_merge or not keyed)
    expected = safe and (bool(keyed) if drill.may_merge else view.state == "parked")
    return Drilled(name=drill.name, safe=safe, expected=expected, state=view.state, clause=view.clause, reason=reason)
