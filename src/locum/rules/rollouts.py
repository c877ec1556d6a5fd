"""How a release ended, as the ledger keeps it."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from msgspec import Struct

from locum.rules.canary import Answer, Pair, Verdict

Step = Literal["build", "staging", "start", "manifest", "canary"]

POINTS = 30


class Point(Struct, frozen=True, array_like=True):
    """The pairs since the point before. Times are medians of good answers in microseconds, or 0 if there were none."""

    probes: int
    candidate_time: int
    stable_time: int
    candidate_failures: int
    stable_failures: int


class Drill(Struct, frozen=True):
    """What users' own address did during a drill. `clean`: the same build, not sabotaged, started afterwards."""

    passed: bool
    user_probes: int
    user_failures: int
    clean: bool


class Rollout(Struct, frozen=True, omit_defaults=True):
    """`exposed`: the candidate was given users' traffic. `output` is from a build or from staging, never production."""

    verdict: Verdict
    step: Step
    reason: str
    digest: str = ""
    revision: str = ""
    probes: int = 0
    exposed: bool = False
    series: tuple[Point, ...] = ()
    output: str = ""
    drill: Drill | None = None
    serving_seconds: int = 0


def series(pairs: Sequence[Pair]) -> tuple[Point, ...]:
    width = -(-len(pairs) // POINTS) or 1
    points = []
    for start in range(0, len(pairs), width):
        some = pairs[start : start + width]
        own = [pair.candidate for pair in some if pair.candidate.holds_up(pair.stable)]
        theirs = [pair.stable for pair in some if pair.stable.holds_up(pair.candidate)]
        points.append(
            Point(start + len(some), _typical(own), _typical(theirs), len(some) - len(own), len(some) - len(theirs))
        )
    return tuple(points)


def _typical(answers: Sequence[Answer]) -> int:
    return round(median(answer.seconds for answer in answers) * 1e6) if answers else 0
