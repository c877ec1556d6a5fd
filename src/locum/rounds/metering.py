"""Every agent run is recorded, however the work around it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from locum.rounds.handoff import Note
from locum.rules.events import AgentRan
from locum.rules.state import State
from locum.rules.usage import Meter


@contextmanager
def metered(state: State, case: str, now: datetime, notes: list[Note]) -> Iterator[Meter]:
    recorded = [run for at, run in state.agent_runs if at.date() == now.date()]
    meter = Meter(state.mandate.agents, [*recorded, *(note.run for note in notes if isinstance(note, AgentRan))])
    try:
        yield meter
    finally:
        notes += [AgentRan(case=case, run=run) for run in meter.runs]
