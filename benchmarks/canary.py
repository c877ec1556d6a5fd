"""Locum's canary rule beside deadhand's and Flagger's, on the same simulated probes.

    python -m benchmarks.canary [--runs 10000] [--probes 600] [--seed 0] [--only WORD]

The scenarios and the two other rules come from ../shared/tools/canary_sim.py. Exits 1 if a target is missed.
"""

import argparse
import runpy
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np

from locum.rules.canary import Answer, Canary, Pair
from tests.support.shared import SHARED

FALSE_ROLLBACKS = 1.0
# Scenario: the most that may be missed, in percent, and the highest median of probes until the rollback.
TARGETS = {
    "5% errors": (2, None),
    "5% errors on 1% background": (2, None),
    "20% errors": (0.1, 20),
    "100% errors": (0.1, 3),
    "hang": (0.1, 3),
    "3x latency, 50 to 150 ms": (0.1, 20),
    "3x latency, 150 to 450 ms": (0.1, 20),
}


def bursts(rng, shape, number, shortest, longest):
    """`number` bursts in each run, each anywhere in it."""
    hit = np.zeros(shape, bool)
    for _ in range(number):
        length = rng.integers(shortest, longest + 1, (shape[0], 1))
        offset = np.arange(shape[1]) - rng.integers(0, shape[1] - length + 1)
        hit |= (offset >= 0) & (offset < length)
    return hit


def scenarios(sim):
    """Rows of (name, healthy, has a target for false rollbacks, a function of rng, runs and probes)."""

    def bursty(rng, runs, n, candidate=(0, 1, 1), stable=(0, 1, 1), both=(0, 1, 1), **rest):
        probes = sim.draw(rng, runs, n, **rest)
        own, theirs, shared = (bursts(rng, (runs, n), *kind) for kind in (candidate, stable, both))
        return probes._replace(fail=probes.fail | own | shared, s_fail=probes.s_fail | theirs | shared)

    def stable_down(rng, runs, n, **rest):
        return sim.draw(rng, runs, n, **rest)._replace(s_fail=np.ones((runs, n), bool))

    def late(rng, runs, n, **rest):
        well, ill = sim.draw(rng, runs, n), sim.draw(rng, runs, n, **rest)
        return sim.Probes(*(np.where(np.arange(n) < n // 2, a, b) for a, b in zip(well, ill, strict=True)))

    healthy = {name: partial(sim.draw, **settings) for name, settings in sim.HEALTHY.items()} | {
        "2% background errors": partial(sim.draw, bg=0.02),
        "3% background errors": partial(sim.draw, bg=0.03),
        "one burst of 2 to 5 on the candidate": partial(bursty, candidate=(1, 2, 5)),
        "3 bursts of 2 to 5 on each revision": partial(bursty, candidate=(3, 2, 5), stable=(3, 2, 5)),
        "5 shared bursts of 2 to 10, 1% background": partial(bursty, both=(5, 2, 10), bg=0.01),
        "stable down, 1% errors": partial(stable_down, bg=0.01),
    }
    beyond = {
        "10% background errors": partial(sim.draw, bg=0.1),
        "one burst of 5 to 15 on the candidate": partial(bursty, candidate=(1, 5, 15)),
    }
    broken = {name: partial(sim.draw, **settings) for name, settings in sim.BROKEN.items()} | {
        "10 bursts of 2 to 5 on the candidate": partial(bursty, candidate=(10, 2, 5)),
        "3 bursts of 10 to 15 on the candidate": partial(bursty, candidate=(3, 10, 15)),
        "dies halfway": partial(late, err=1.0),
        "3x latency from halfway": partial(late, slow=3),
        "stable down, 5% errors": partial(stable_down, err=0.05),
        "stable down, 100% errors": partial(stable_down, err=1.0),
    }
    for group, kind in ((healthy, (True, True)), (beyond, (True, False)), (broken, (False, False))):
        yield from ((name, *kind, draw) for name, draw in group.items())


def judge(timeout, *columns):
    canary = Canary(len(columns[0]))
    for failed, missing, seconds, stable_failed, stable_seconds in zip(*(c.tolist() for c in columns), strict=True):
        hung = seconds >= timeout
        candidate = Answer(0 if hung else 404 if missing else 500 if failed else 200, seconds, hung)
        if judgement := canary.add(Pair("/", Answer(500 if stable_failed else 200, stable_seconds), candidate)):
            return judgement
    raise AssertionError("the rule gave no verdict")


def figures(at, healthy):
    """The percentage judged wrongly, the median probes until rollback, and both as a cell."""
    wrong = 100 * float(((at > 0) == healthy).mean())
    median = float(np.median(at[at > 0])) if at.any() else float("inf")
    return wrong, median, f"{wrong:.2f}" if healthy or not at.any() else f"{wrong:.2f} ({median:.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--probes", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    sim = SimpleNamespace(**runpy.run_path(str(SHARED / "tools/canary_sim.py")))
    peers = {name: rule for name, rule in sim.RULES.items() if name.startswith(("deadhand", "Flagger"))}
    print("Healthy: % rolled back. Broken: % not rolled back, inconclusive runs included (median probes to rollback).")
    print(f"\n| Scenario | | Locum | inconclusive | {' | '.join(peers)} |\n|{'---|' * (len(peers) + 4)}")
    missed = []
    for index, (name, healthy, promised, draw) in enumerate(scenarios(sim)):
        if options.only not in name:
            continue
        probes = draw(np.random.default_rng([options.seed, index]), options.runs, options.probes)
        judgements = [judge(sim.TIMEOUT, *run) for run in zip(*probes, strict=True)]
        at = np.array([j.probes if j.verdict == "roll-back" else 0 for j in judgements])
        unsure = 100 * sum(j.verdict == "inconclusive" for j in judgements) / options.runs
        wrong, median, cell = figures(at, healthy)
        others = " | ".join(figures(rule(probes), healthy)[2] for rule in peers.values())
        print(f"| {name} | {'healthy' if healthy else 'broken'} | {cell} | {unsure:.2f} | {others} |", flush=True)
        most, slowest = TARGETS.get(name, (FALSE_ROLLBACKS if promised else 100, None))
        if wrong > most or (slowest and median > slowest):
            missed.append(name)
    if options.probes == 600:
        print(f"\nTargets missed: {', '.join(missed) or 'none'}")
        sys.exit(bool(missed))


if __name__ == "__main__":
    main()
