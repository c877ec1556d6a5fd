"""An upgrade through the checks of both keys, with nothing signed, recorded or merged."""

from locum.rounds import witnessing
from locum.rounds.bench import Bench
from locum.rules.changes import Check, Lead, Step
from locum.system import progress


def rehearse(bench: Bench, lead: Lead, base: str) -> tuple[Step, tuple[Check, ...]]:
    """Raises Refusal or NotYet if no change can be made."""
    with progress.step(lead.title):
        draft = bench.upgrade(lead, base)
    change = bench.gate([bench.commit(lead.name, draft, "upgrade", base)])
    step = change.steps[0]
    if change.passed and step.recipe:
        return step, (*change.checks, witnessing.rebuild(bench.shop, base, step, step.recipe))
    return step, change.checks
