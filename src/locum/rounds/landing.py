"""The land stage: records what the other stages found, and merges. It holds the ledger key and runs no project code."""

from pathlib import Path

from locum.advisories import Advisories
from locum.forges.protocol import CASES, Stall, branch_of
from locum.gates import verdicts
from locum.rounds import handoff
from locum.rounds.handoff import Note, Proposals, Setback, Witnessed
from locum.rounds.journal import Journal
from locum.rules import events as ev
from locum.rules import flaky, forge, levels, merging, repairs
from locum.rules.carbon import Spent
from locum.rules.changes import Change, all_passed
from locum.rules.community import Examined
from locum.rules.errors import Refusal
from locum.rules.state import State
from locum.rules.text import one_line
from locum.system import progress
from locum.system.signing import Signer


def receive(journal: Journal, advisories: Advisories, folder: Path, *, shared_machine: bool) -> list[Setback]:
    proposals = handoff.proposals(folder)
    if proposals is None:
        return []
    testimony = handoff.testimony(folder, proposals)
    if proposals.changes and journal.site.git.resolve(proposals.base):
        handoff.unbundle(folder, journal.site.git)

    def decide() -> list[Setback]:
        state, setbacks = journal.state, [*proposals.setbacks, *(testimony.setbacks if testimony else ())]
        if state.stance == "stood-down":
            return []
        current = (proposals.base, proposals.mandate) == (state.head, state.digest)
        notes = (*proposals.notes, *(testimony.notes if testimony else ()))
        for note in notes:
            if _applies(journal, note, current=current):
                journal.note([note])
                journal.note(flaky.cases(state, note))
                journal.note(repairs.reconcile(state) if isinstance(note, Examined) else ())
        for change in proposals.changes if current else ():
            if not all(_awaits_change(journal, step.case) for step in change.steps):
                continue
            if testimony is None:
                setbacks += [Setback(step.case, "the witness stage has not run", "") for step in change.steps]
            elif witnessed := testimony.verdicts.get(change.head):
                _turn_keys(journal, advisories, proposals, change, witnessed, shared_machine)
        return setbacks

    setbacks = journal.update(decide)
    handoff.clear(folder)
    return setbacks


def _awaits_change(journal: Journal, case: str) -> bool:
    return case in journal.state.cases and merging.wants_work(journal.state, journal.state.cases[case], journal.now)


def _applies(journal: Journal, note: Note, *, current: bool) -> bool:
    """What an agent cost or found stays true when the base moves. A refusal may not."""
    if isinstance(note, Examined) or (isinstance(note, ev.AgentRan) and not note.case):
        return True
    if isinstance(note, ev.AgentRan | ev.Progressed | Spent):
        return note.case in journal.state.cases
    return current and _awaits_change(journal, note.case)


def _turn_keys(
    journal: Journal,
    advisories: Advisories,
    proposals: Proposals,
    change: Change,
    witnessed: Witnessed,
    shared_machine: bool,
) -> None:
    keys = journal.state.mandate.keys
    if witnessed.envelope and not verdicts.is_genuine(
        witnessed.envelope, keys.witness, "key-2", change, witnessed.checks
    ):
        raise Refusal(
            "witness", f"the verdict on {change.head[:10]} is not signed by the witness's key for this change"
        )
    if witnessed.envelope and not all_passed(witnessed.checks):
        step = next((step for step in change.steps if step.case == witnessed.refused), change.steps[-1])
        no = witnessed.checks[-1]
        journal.note(
            [
                ev.Parked(
                    case=step.case,
                    clause=no.clause or "witness",
                    reason=no.reason,
                    detail=no.detail,
                    fingerprint=step.fingerprint,
                )
            ]
        )
        return
    if not _holds_up(journal, advisories, proposals, change):
        return
    key1 = verdicts.sign(Signer.load("ledger", keys.ledger), "key-1", change, change.checks)
    keyed = ev.Keyed(
        change=change, key1=key1, key2=witnessed.envelope, witnessed=witnessed.checks, shared_machine=shared_machine
    )
    if taken := _taken_over(journal, keyed):
        journal.note([taken])
        return
    journal.note([keyed])
    journal.attach(f"refs/heads/{branch_of(keyed)}", change.head)


def _taken_over(journal: Journal, keyed: ev.Keyed) -> ev.Parked | None:
    """Locum never overwrites a person's commits, and never merges a branch without them."""
    branch, step = branch_of(keyed), keyed.change.steps[-1]
    if journal.branches.tips.get(branch, keyed.change.head) in (keyed.change.head, *journal.state.keyed):
        return None
    reason = f"somebody has pushed to {branch}, which voids both keys; the branch is theirs now"
    detail = f"Merge it yourself, or delete the branch and run `locum retry {step.case}`."
    return ev.Parked(case=step.case, clause="branch", reason=reason, detail=detail, fingerprint=step.fingerprint)


def _holds_up(journal: Journal, advisories: Advisories, proposals: Proposals, change: Change) -> bool:
    """Key 1 is signed here, so all of it that needs no project code is checked again here."""
    from locum.gates import key1
    from locum.rounds.bench import claim_of

    state, git = journal.state, journal.site.git
    commits = git.log([change.head, f"^{state.head}"])[::-1]
    if not all(commit.mark and journal.chain.mark(commit.mark.number) == commit.mark for commit in commits):
        # Another round opened the ledger first, so these trailers name an entry that never was.
        return False
    sound = change.passed and any(check.name == "suite" for check in change.checks) and change.is_line(commits)
    for parent, step in change.links if sound else ():
        case = state.cases[step.case]
        claim = claim_of(case.lead, step.recipe, undoing=bool(case.undoes))
        found = key1.inspect(git, state.mandate, advisories, parent, step.commit, claim, step.fixes, case.lead.origin)
        sound &= all_passed(found.checks) and (found.powers, found.fingerprint) == (step.powers, step.fingerprint)
        sound &= (case.lead.subject, step.fingerprint) not in state.refused
    if not sound or (change.base, change.mandate) != (proposals.base, proposals.mandate):
        raise Refusal("key-1", f"what the test stage reported of {change.head[:10]} does not match the commits")
    return True


def merge(journal: Journal) -> None:
    """Lands the next change that may land, unless the user's own work or the forge stands in its way."""
    journal.update(lambda: _review(journal))
    if not (keyed := merging.next_merge(journal.state, journal.now)):
        return
    change = keyed.change
    if not verdicts.are_turned(keyed, journal.state.mandate.keys):
        raise Refusal("keys", f"the keys recorded for {change.head[:10]} are not those of the mandate")
    try:
        if host := journal.site.host:
            from locum.rounds import posting

            with posting.desk(journal, host) as desk:
                desk.show_cases()
        if obstacle := journal.site.forge.obstacle(journal.branches, change.head):
            raise Stall(obstacle)
    except Refusal as refusal:
        journal.record(*(ev.Parked.of(step.case, refusal) for step in change.steps))
        return
    except Stall as stall:
        _stall(journal, change.head, stall)
        return

    def land() -> None:
        state = journal.state
        journal.require_sound_mandate()
        _review(journal)
        if (chosen := merging.next_merge(state, journal.now)) and chosen.change.head == change.head:
            why = _why(state, chosen, journal)
            if not state.merging:
                journal.note([ev.Merging(head=change.head, why=why)])
            journal.flush()
            journal.note([ev.Merged(head=change.head, why=why)])
            journal.flush(landing=change.head)

    if journal.site.host:
        journal.listen()
    try:
        with progress.step(f"Merging {change.head[:10]}"):
            journal.update(land)
    except Stall as stall:
        _stall(journal, change.head, stall)


def _review(journal: Journal) -> None:
    """Sets aside what can no longer land as it was keyed."""
    state = journal.state
    journal.require_sound_mandate()
    for case in state.cases.values():
        if case.phase == "keyed" and case.keyed and state.stance != "stood-down":
            if taken := _taken_over(journal, case.keyed):
                journal.note([taken] if taken.case == case.id else [])
            elif branch_of(case.keyed) not in journal.branches.tips and merging.may_merge(
                state, case.keyed, journal.now
            ):
                lost = "its branch was deleted, so the change will be made again"
                journal.note([ev.Deferred(case=case.id, clause="branch", reason=lost, until=journal.now)])
    keyed, stalled = merging.next_merge(state, journal.now), state.board.stalled
    # The look has just shown that it is not on the branch. While the forge stalls it, one intent serves every try.
    if (intent := state.merging) and not (keyed and stalled and intent.head == stalled.head == keyed.change.head):
        journal.note([ev.NotMerged(head=intent.head, reason="the round that began the merge did not finish it")])


def _stall(journal: Journal, head: str, stall: Stall) -> None:
    """On plain git `status` can see an obstacle for itself. A forge's takes the token, so it is recorded."""
    stalled = forge.Stalled(head=head, reason=one_line(stall.message, 400))
    if journal.site.host:
        journal.update(lambda: journal.note([stalled] if journal.state.board.stalled != stalled else []))


def _why(state: State, keyed: ev.Keyed, journal: Journal) -> str:
    step = keyed.change.steps[0]
    standing = levels.of_change(state, step.powers, journal.now)
    approved = ", approved by a person" if merging.is_approved(state, step) else ""
    return f"{standing.level}{approved}: {standing.why}"


def tidy(journal: Journal) -> None:
    """Removes the branches of changes that are no longer on offer, unless a person has pushed to them."""
    state = journal.state
    wanted = {case.keyed.change.head for case in state.cases.values() if case.phase == "keyed" and case.keyed}
    stale = {
        name: tip
        for name, tip in journal.branches.tips.items()
        if name.startswith(CASES) and tip in state.keyed and tip not in wanted
    }
    if stale:
        journal.site.forge.discard(stale)
