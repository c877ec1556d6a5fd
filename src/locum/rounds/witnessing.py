"""The witness stage: key 2. It holds only its own key, and reads the project from its own clone."""

from pathlib import Path

from locum.ecosystems import tools
from locum.gates import verdicts
from locum.lanes import revert
from locum.rounds import handoff
from locum.rounds.handoff import Setback, Testimony, Witnessed
from locum.rounds.journal import Journal
from locum.rounds.metering import metered
from locum.rules.changes import Bump, Change, Check, Recipe, Relock, Revert, Step
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.events import AgentRan
from locum.rules.text import count, some
from locum.system import progress
from locum.system.signing import Signer
from locum.system.workshop import Workshop


def testify(journal: Journal, folder: Path) -> Testimony:
    proposals = handoff.proposals(folder)
    if proposals is None:
        raise BadInput(f"{folder} holds nothing from the test stage", "Run `locum run --stage test` first.")
    state, testimony = journal.state, Testimony(round=proposals.round)
    if proposals.changes and (proposals.base, proposals.mandate) == (state.head, state.digest):
        signer = Signer.load("witness", state.mandate.keys.witness)
        handoff.unbundle(folder, journal.site.git)
        shop = journal.site.workshop(state.mandate)
        state.agent_runs += [(journal.now, note.run) for note in proposals.notes if isinstance(note, AgentRan)]
        for change in proposals.changes:
            in_line = change.is_line(shop.git.log([change.head, f"^{state.head}"])[::-1])
            if not (change.passed and in_line and (change.base, change.mandate) == (state.head, state.digest)):
                continue
            try:
                checks, refused, complete = _hear(journal, shop, change, testimony)
            except (Outage, BadInput) as outage:
                testimony.setbacks += [Setback(step.case, outage.message, outage.hint) for step in change.steps]
                continue
            envelope = verdicts.sign(signer, "key-2", change, checks) if complete or refused else None
            testimony.verdicts[change.head] = Witnessed(tuple(checks), envelope, refused)
    handoff.send_testimony(folder, testimony)
    return testimony


def _hear(journal: Journal, shop: Workshop, change: Change, testimony: Testimony) -> tuple[list[Check], str, bool]:
    """The checks made, the case refused if any, and whether every commit could be witnessed."""
    checks: list[Check] = []
    complete = True
    for parent, step in change.links:
        try:
            if step.recipe:
                checks.append(rebuild(shop, parent, step, step.recipe))
            # Taking back a failed release must not hang on a model's word.
            undoing = step.case in journal.state.cases and journal.state.cases[step.case].undoes
            if shop.mandate.agents.witness and not (undoing and step.recipe) and all(check.passed for check in checks):
                checks.append(_review(journal, shop, change, parent, step, testimony))
            elif not step.recipe:
                complete = False
        except Refusal as refusal:
            checks.append(Check("witness", False, refusal.message, refusal.clause, refusal.hint))
        if not all(check.passed for check in checks):
            return checks, step.case, False
    return checks, "", complete


def rebuild(shop: Workshop, parent: str, step: Step, recipe: Recipe) -> Check:
    with progress.step(f"{step.case}: rebuilding the change from its recipe"):
        match recipe:
            case Relock():
                tree = tools.replay(shop, parent, recipe, expected=shop.git.resolve(step.commit, "tree"))
            case Revert():
                tree = revert.replay(shop.git, parent, recipe)
            case Bump():
                from locum.release import publish

                draft = publish.bump(shop, parent)
                tree = draft.tree if draft.recipe == recipe else parent
    if different := [change.path for change in shop.git.diff(tree, step.commit)]:
        reason = f"replaying its recipe gives another tree: {count(len(different), 'file')} differ ({some(different)})"
        return Check("rebuild", False, reason, "witness")
    return Check("rebuild", True, f"replaying the recipe of {step.case} in a fresh checkout gives the same tree")


def _review(journal: Journal, shop: Workshop, change: Change, parent: str, step: Step, testimony: Testimony) -> Check:
    from locum.gates.review import review

    if (case := journal.state.cases.get(step.case)) is None:
        raise Outage(f"the witness knows no case {step.case}")
    with (
        metered(journal.state, step.case, journal.now, testimony.notes) as meter,
        progress.step(f"{step.case}: asking the witness agent"),
    ):
        return review(shop, meter, lead=case.lead, base=parent, head=step.commit, checks=change.checks)
