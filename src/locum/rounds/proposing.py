"""The test stage: makes changes and runs key 1's checks. It runs project code, and holds no key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from locum.rounds import assurance, community, timing
from locum.rounds.authoring import draft_for, mended
from locum.rounds.bench import Bench, Piece, claim_of
from locum.rounds.handoff import Proposals, Setback
from locum.rounds.journal import Journal
from locum.rounds.metering import metered
from locum.rules import casework, levels, merging, repairs
from locum.rules import events as ev
from locum.rules.changes import Change, Draft, require
from locum.rules.errors import BadInput, NotYet, Outage, Refusal
from locum.rules.state import Case
from locum.rules.usage import Meter
from locum.system import progress

_NO_CI = "[skip ci]"


class Proposer:
    """Offers at most one change that can merge by itself, since any other would have to be made again after it."""

    def __init__(self, journal: Journal, bench: Bench, out: Proposals) -> None:
        self._state, self._now, self._bench = journal.state, journal.now, bench
        self._site = journal.site
        self._out = out
        self._drafts: dict[tuple[str, str], Piece | None] = {}

    def propose(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if case.lead.kind == "build-repair":
                # While the build is broken, any other change would fail for that reason alone.
                with self._working_on(case):
                    if self._single(case):
                        return
        cases = [case for case in cases if case.lead.kind != "build-repair"]
        by_tool = [case for case in cases if case.lead.kind == "upgrade"]
        alone: list[Case] = []
        # Each part has a batch of its own, so that one that cannot be tested holds up no other.
        for part in dict.fromkeys(casework.part_of(self._state, case.lead) for case in by_tool):
            own = [case for case in by_tool if casework.part_of(self._state, case.lead) == part]
            batch, left = self._batch(own) if self._works(part, own) else (None, [])
            if batch:
                self._offer(batch)
                return
            alone += left
        alone.sort(key=by_tool.index)
        for case in (*alone, *(case for case in cases if case not in by_tool)):
            with self._working_on(case):
                change = self._single(case)
                if change and not self._needs_person(change):
                    break

    def _works(self, part: str | None, cases: Sequence[Case]) -> bool:
        """A part that is in doubt is tried first. Otherwise its base is tested later, alongside the change."""
        base = self._out.base
        with self._working_on(*cases):
            if part and (repairs.is_in_doubt(self._state, part, self._now) or self._bench.suites.recall(part, base)):
                self._bench.require_working(part, base)
            return True
        return False

    def _batch(self, cases: Sequence[Case]) -> tuple[Change | None, list[Case]]:
        """Upgrades of one level go through the gate together. Those that a person must approve each stand alone."""
        queue, alone = list(cases), []
        pieces: list[Piece] = []
        passed: Change | None = None
        while queue:
            sound = len(pieces)
            for case in queue:
                with self._working_on(case):
                    piece = self._piece(case, pieces[-1].step.commit if pieces else self._out.base)
                    if piece and merging.need_for_person(self._state, piece.step, self._now, witnessed=True):
                        alone.append(case)
                    elif piece and (not pieces or self._level(piece) == self._level(pieces[0])):
                        pieces.append(piece)
            queue = []
            if len(pieces) == sound:
                break
            with self._working_on(*(self._state.cases[piece.step.case] for piece in pieces[sound:])):
                change = self._bench.gate(pieces)
                if change.passed:
                    return change, []
                if any(check.provisional for check in change.checks):
                    require(change.checks)
                passed, failed = self._bench.sound_prefix(pieces)
                bad = len(failed.steps) - 1
                culprit = self._state.cases[pieces[bad].step.case]
                queue, pieces = [self._state.cases[piece.step.case] for piece in pieces[bad + 1 :]], pieces[:bad]
                if self._may_mend(culprit, failed):
                    alone.append(culprit)
                else:
                    with self._working_on(culprit):
                        require(failed.checks)
        return passed, alone

    def _single(self, case: Case) -> Change | None:
        if not (piece := self._piece(case, self._out.base)):
            return None
        change = self._bench.gate([piece])
        while self._may_mend(case, change):
            case.medic_tries += 1
            failed = [check for check in change.checks if not check.passed]
            with self._meter(case) as meter, progress.step(f"{case.id}: asking the medic"):
                draft = mended(self._bench, case, piece, failed, meter)
            piece = self._commit(case, draft, self._out.base)
            change = self._bench.gate([piece])
        require(change.checks)
        return self._offer(change)

    def _may_mend(self, case: Case, change: Change) -> bool:
        agents = self._state.mandate.agents
        if change.passed or not agents.author or case.lead.kind not in ("upgrade", "bug", "build-repair"):
            return False
        from locum.lanes import medic

        return case.medic_tries < agents.medic_tries and medic.can_mend([c for c in change.checks if not c.passed])

    def _piece(self, case: Case, parent: str) -> Piece | None:
        if (case.id, parent) not in self._drafts:
            with self._meter(case) as meter, progress.step(f"{case.id}: making the change"):
                community.fetch(self._site, self._state.mandate, case.lead.origin)
                draft = draft_for(self._bench, self._state, case, parent, meter, self._out.notes.append)
            self._drafts[case.id, parent] = self._commit(case, draft, parent) if draft else None
        return self._drafts[case.id, parent]

    def _commit(self, case: Case, draft: Draft, parent: str) -> Piece:
        if case.lead.kind == "contribution" and self._site.repository.origin:
            draft = self._kept_from_ci(draft)
        claim = claim_of(case.lead, draft.recipe, undoing=bool(case.undoes))
        piece = self._bench.commit(case.id, draft, claim, parent, case.lead.origin)
        if refused := self._state.refused.get((case.lead.subject, piece.step.fingerprint)):
            raise Refusal(*refused)
        return piece

    def _kept_from_ci(self, draft: Draft) -> Draft:
        """A change waits for a person on a branch, where the project's CI would run it with the project's secrets."""
        mandate = self._state.mandate
        if mandate.forge and mandate.forge.checks:
            if not mandate.agents.witness:
                reason = "forge.checks would run a stranger's code in CI before any witness has read it"
                raise Refusal("agents.witness", reason, "Add `witness` under [agents] in MANDATE.md.")
            return draft
        waits = (
            not mandate.agents.witness or levels.of_class(self._state, "contribution", self._now).level == "assisted"
        )
        return (
            replace(draft, body=f"{draft.body.rstrip()}\n\n{_NO_CI}") if waits and _NO_CI not in draft.body else draft
        )

    def _offer(self, change: Change) -> Change:
        steps = []
        for parent, step in change.links:
            with self._meter(self._state.cases[step.case]) as meter:
                steps.append(assurance.assessed(self._bench, parent, step, meter))
        self._out.changes.append(replace(change, steps=tuple(steps)))
        return change

    def _needs_person(self, change: Change) -> bool:
        step = change.steps[0]
        witnessed = bool(step.recipe or self._state.mandate.agents.witness)
        return merging.need_for_person(self._state, step, self._now, witnessed=witnessed) is not None

    def _level(self, piece: Piece) -> str:
        return levels.of_change(self._state, piece.step.powers, self._now).level

    @contextmanager
    def _meter(self, case: Case) -> Iterator[Meter]:
        with metered(self._state, case.id, self._now, self._out.notes) as meter:
            yield meter

    @contextmanager
    def _working_on(self, *cases: Case) -> Iterator[None]:
        """One case's failure is never the round's."""
        try:
            with timing.working_on(case.id for case in cases):
                yield
        except Refusal as refusal:
            self._out.notes += [
                ev.Closed(case=case.id, reason=refusal.message)
                if refusal.clause == "already-fixed"
                else ev.Parked.of(case.id, refusal)
                for case in cases
            ]
        except NotYet as wait:
            self._out.notes += [
                ev.Deferred(case=case.id, clause=wait.clause, reason=wait.message, until=wait.until) for case in cases
            ]
        except (Outage, BadInput) as outage:
            self._out.setbacks += [Setback(case.id, outage.message, outage.hint) for case in cases]
