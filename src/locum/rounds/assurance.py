"""Whether a change that passed key 1 has the evidence to go to production with nobody looking."""

import msgspec
from msgspec.structs import replace

from locum.rounds.bench import Bench
from locum.rules.changes import Step
from locum.rules.text import some
from locum.rules.usage import Meter
from locum.system import progress


def assessed(bench: Bench, parent: str, step: Step, meter: Meter) -> Step:
    """Proofs are slow, so they are sought only where they can change who approves production."""
    mandate = bench.shop.mandate
    if not mandate.release or not step.powers:
        return step
    if untested := bench.suites.untested(parent, step.commit):
        return replace(step, cap=f"no test covers {some(untested)}")
    if (
        mandate.autonomy == "granted"
        or not step.fixes
        or any(mandate.powers[power] != "hands-off" for power in step.powers)
    ):
        return step
    from locum.exposure import reach
    from locum.proofs import upstream

    with progress.step(f"{step.case}: seeking proof of the fix"):
        flaws = reach.deep(bench.shop, bench.advisories, parent, step.fixes, meter=meter)
        proofs = []
        for move in step.moves:
            doubts = [
                flaw
                for flaw in flaws
                if (flaw.package, flaw.version) == (move.package, move.old) and flaw.reach != "cleared"
            ]
            if doubts and move.new:
                proofs += upstream.prove(bench.shop, bench.advisories, move, doubts, meter=meter, commit=parent)
    proved = {proof.id for proof in proofs if proof.proof == "advisory"}
    # A flaw leaves with its package, which takes no test to show.
    dropped = {(move.package, move.old) for move in step.moves if not move.new}
    open_ids = [
        flaw.ids[0]
        for flaw in flaws
        if flaw.reach != "cleared" and proved.isdisjoint(flaw.ids) and (flaw.package, flaw.version) not in dropped
    ]
    return replace(
        step,
        # A call path to a flaw that is still live would help an attacker.
        fixes=tuple(replace(flaw, reach_evidence=()) if flaw.reach != "cleared" else flaw for flaw in flaws),
        proofs=tuple(msgspec.to_builtins(proof) for proof in proofs),
        cap=f"{some(open_ids)} is neither proved fixed nor cleared" if open_ids else "",
    )
