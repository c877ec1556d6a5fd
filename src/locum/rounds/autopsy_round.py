"""The autopsy that a round makes by itself, in the test stage. All that it records is public."""

from collections.abc import Sequence
from contextlib import suppress

from locum.gates import repair
from locum.lanes import autopsy
from locum.rounds.bench import Bench
from locum.rounds.fitting.trial import try_suites
from locum.rounds.handoff import Proposals
from locum.rounds.journal import Journal
from locum.rounds.metering import metered
from locum.rules import repairs
from locum.rules.community import Examined, Trial
from locum.rules.errors import LocumError
from locum.rules.state import State


def examine(journal: Journal, bench: Bench, out: Proposals) -> None:
    """After the round's changes, so that it is given the base's suite run that they have paid for."""
    state = journal.state
    if not (repairs.is_autopsy_due(state, journal.now) or _has_rotted(state, bench, out.base)):
        return
    parts, opinion = try_suites(bench.suites, out.base), None
    if not state.origins.examined:
        # The facts stand without an agent.
        with suppress(LocumError), metered(state, "", journal.now, out.notes) as meter:
            opinion = autopsy.check_notes(bench.shop, meter, state.accepted.text, out.base, parts, ())
    out.notes.append(record_of(state, out.base, parts, opinion))


def record_of(state: State, commit: str, parts: Sequence[Trial], opinion: autopsy.Opinion | None) -> Examined:
    doubted = opinion.doubted if opinion else None
    return Examined(commit=commit, mandate=state.digest, under=state.last_by_people, parts=(*parts,), doubted=doubted)


def _has_rotted(state: State, bench: Bench, base: str) -> bool:
    """Whether this round's gates have seen a build fail that was sound at the last autopsy."""
    examined = state.origins.examined
    if not examined or examined.broken or "build-repair" not in state.mandate.powers:
        return False
    tried = [part for part in state.mandate.parts if bench.suites.recall(part, base)]
    return any(repair.trial(bench.suites, part, base).needs_repair for part in tried)
