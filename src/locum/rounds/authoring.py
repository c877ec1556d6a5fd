"""Asks the right lane for a case's draft."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from locum.exposure.scan import scan_commit
from locum.gates.repair import trial
from locum.lanes import revert, upgrade
from locum.lanes.bug_progress import Progress
from locum.rounds.bench import Bench, Piece
from locum.rules import events as ev
from locum.rules.changes import Check, Draft
from locum.rules.commits import LOCUM
from locum.rules.community import Trial
from locum.rules.errors import Refusal
from locum.rules.state import Case, State
from locum.rules.usage import Meter


def draft_for(
    bench: Bench, state: State, case: Case, parent: str, meter: Meter, note: Callable[[ev.Progressed], None]
) -> Draft | None:
    """None when an earlier commit of the same batch has already done the work."""
    shop = bench.shop
    if remade := _remade(bench, case, parent):
        return remade
    if case.lead.kind == "upgrade":
        findings = scan_commit(shop.git, parent, bench.advisories, shop.mandate.deployment).findings
        lead = next((lead for lead in upgrade.find(findings) if lead.subject == case.lead.subject), None)
        return bench.upgrade(lead, parent) if lead else None
    if case.lead.kind == "release":
        from locum.release import publish

        return publish.bump(shop, parent)
    if case.lead.kind == "contribution" and case.lead.origin:
        from locum.lanes import contribution

        return contribution.author(shop, meter, case.lead, case.lead.origin, parent)
    if case.lead.kind == "build-repair":
        return _repair(bench, parent, meter)
    from locum.lanes import bug, incident

    def save(progress: Progress) -> None:
        case.progress = msgspec.json.decode(msgspec.json.encode(progress))
        note(ev.Progressed(case=case.id, progress=case.progress or {}))

    saved = progress_of(case)
    if case.undoes and (failed := state.cases[case.undoes].step):
        if not saved and (explanation := incident.explain(shop, meter, case.lead.body, failed.commit)):
            save(Progress(culprit=failed.commit, explanation=explanation))
        return _undo(bench, state, failed.commit, parent)
    if case.lead.kind == "incident":
        return incident.author(shop, meter, case.lead, parent, tests=case.tests, saved=saved, save=save)
    return bug.author(shop, meter, case.lead, parent, saved=saved, save=save)


def progress_of(case: Case) -> Progress | None:
    return msgspec.convert(case.progress, Progress) if case.progress else None


def _pinned_tests(case: Case) -> list[str]:
    return progress.paths if (progress := progress_of(case)) else []


def _remade(bench: Bench, case: Case, parent: str) -> Draft | None:
    """An agent's work is carried to the new base, so that it is not paid for twice and its approval holds."""
    git, step = bench.shop.git, case.step
    if case.phase != "keyed" or not step or step.recipe or step.moves or not git.resolve(step.commit):
        return None
    if not (tree := git.transplant(f"{step.commit}^", step.commit, parent)):
        return None
    if not git.diff(parent, tree):
        raise Refusal("already-fixed", "it is already in the code")
    commit = git.log([step.commit], "-1")[0]
    body = commit.message.partition("\n")[2].rpartition("\nLocum-Case:")[0]
    return Draft(tree=tree, title=step.title, body=body, author=None if commit.author == LOCUM else commit.author)


def mended(bench: Bench, case: Case, piece: Piece, failed: Sequence[Check], meter: Meter) -> Draft:
    """One more try at a change that fails the suite."""
    from locum.lanes import medic, repair

    if case.lead.kind == "build-repair":
        return repair.author(bench.shop, meter, _broken(bench, piece.step.commit), piece.parent, piece.draft)
    return medic.mend(bench.shop, meter, piece.parent, piece.draft, failed, _pinned_tests(case))


def _repair(bench: Bench, parent: str, meter: Meter) -> Draft:
    from locum.lanes import repair

    if not (broken := _broken(bench, parent)):
        raise Refusal("already-fixed", "the default branch builds and passes its tests again")
    return repair.author(bench.shop, meter, broken, parent)


def _broken(bench: Bench, commit: str) -> list[Trial]:
    trials = (trial(bench.suites, part, commit, twice=True) for part in bench.shop.mandate.parts)
    return [one for one in trials if one.needs_repair]


def _undo(bench: Bench, state: State, commit: str, parent: str) -> Draft:
    git = bench.shop.git
    unreleased = {
        case.step.commit
        for case in state.cases.values()
        if case.landing and case.step and not case.undone_by and not case.undoes
    }
    touched = {change.path for change in git.diff(f"{commit}^", commit)}
    later = [
        each.id
        for each in git.log([parent, f"^{commit}"], "--first-parent")
        if each.id in unreleased and any(change.path in touched for change in git.diff(f"{each.id}^", each.id))
    ]
    draft = revert.author(git, parent, commit, later)
    return replace(draft, body=f"{draft.body}\n\nIts release was rolled back.")
