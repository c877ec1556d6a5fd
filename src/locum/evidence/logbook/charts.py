"""The geometry of the Logbook's charts. Each is drawn in a box of 100 by 100, which the page stretches."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from locum.rules.rollouts import Point

BANDS = {"1 h": 1 / 24, "1 d": 1, "1 wk": 7, "1 mo": 30, "3 mo": 91, "1 yr": 365}


class Bar(Struct, frozen=True):
    label: str
    flaws: int
    height: float


class Plot(Struct, frozen=True):
    """`top` is in milliseconds. Failures are the left edge and width of each stretch of probes that had any."""

    top: float
    probes: int
    lines: dict[str, str]
    failures: dict[str, list[tuple[float, float]]]
    failed: dict[str, int]


def histogram(days: Sequence[float]) -> list[Bar]:
    """How many flaws were fixed within an hour, a day, and so on. The tallest bar fills the box."""
    limits = list(BANDS.values())
    counts = Counter(bisect_right(limits, each) for each in days)
    most = max(counts.values(), default=1)
    return [
        Bar(label, counts[at], round(max(100 * counts[at] / most, 4), 1) if counts[at] else 0)
        for at, label in enumerate([*(f"<{name}" for name in BANDS), "longer"])
    ]


def canary(series: Sequence[Point]) -> Plot:
    probes = series[-1].probes
    top = _round_up(max(max(point.candidate_time, point.stable_time) for point in series) / 1000)
    edges = [0.0, *(100 * point.probes / probes for point in series)]
    spans = [(round(left, 2), round(right - left, 2)) for left, right in pairwise(edges)]
    times = {"stable": [one.stable_time for one in series], "candidate": [one.candidate_time for one in series]}
    faults = {"stable": [one.stable_failures for one in series], "candidate": [o.candidate_failures for o in series]}
    return Plot(
        top=top,
        probes=probes,
        lines={side: _path(spans, values, top) for side, values in times.items()},
        failures={side: [span for span, n in zip(spans, each, strict=True) if n] for side, each in faults.items()},
        failed={side: sum(each) for side, each in faults.items()},
    )


def _path(spans: Sequence[tuple[float, float]], microseconds: Sequence[int], top: float) -> str:
    """Where there was no good answer the line breaks, for a time of zero would look like the best of all."""
    steps, drawing = [], False
    for (left, width), time in zip(spans, microseconds, strict=True):
        if time:
            place = f"{left + width / 2:.1f} {100 - time / top / 10:.1f}"
            steps.append(f"L{place}" if drawing else f"M{place}h0")
        drawing = bool(time)
    return "".join(steps)


def _round_up(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(value or 1))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * unit > value)
