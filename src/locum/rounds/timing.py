"""Measures a stage and shares it out among its cases. The figures travel to the ledger with the stage's notes."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from locum.rounds.handoff import Proposals, Testimony
from locum.rules.carbon import Spent
from locum.rules.changes import Change
from locum.rules.community import Examined
from locum.rules.mandate import Mandate
from locum.system import tally

# An outage repeats at every round, and would fill the ledger if each short one were recorded.
_LONG_OUTAGE = 60_000

_running: list["Stopwatch"] = []


class Stopwatch:
    """What is used within `working_on` goes to those cases. The rest is shared equally."""

    def __init__(self) -> None:
        self._began = self._last = _reading()
        self._owners: list[tuple[str, ...]] = [()]
        self._used: dict[tuple[str, ...], Counter[str]] = {}

    def __enter__(self) -> "Stopwatch":
        _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.remove(self)
        self._lap()

    @contextmanager
    def on(self, cases: tuple[str, ...]) -> Iterator[None]:
        self._lap()
        self._owners.append(cases)
        try:
            yield
        finally:
            self._lap()
            self._owners.pop()

    def of_test(self, proposals: Proposals, mandate: Mandate) -> list[Spent]:
        whole = self._last - self._began
        alone: Counter[str] = Counter()
        for change in proposals.changes:
            # Tested one at a time and with nothing remembered, each case would run each suite on its base and head.
            alone.update(dict.fromkeys(_cases([change]), 2 * _suites(change, mandate)))
        share = max(0, 1 - whole["suite-runs"] / alone.total()) if alone.total() else 0
        saved = {case: round(runs * share, 3) for case, runs in alone.items()}
        one_run = whole["suite-milliseconds"] // max(1, whole["suite-runs"])
        return self._shares("test", proposals, _cases(proposals.changes), saved, one_run)

    def of_witness(self, proposals: Proposals | None, testimony: Testimony) -> list[Spent]:
        heard = [change for change in (proposals.changes if proposals else ()) if change.head in testimony.verdicts]
        return self._shares("witness", testimony, _cases(heard), {}, 0)

    def _lap(self) -> None:
        now = _reading()
        self._used.setdefault(self._owners[-1], Counter()).update(now - self._last)
        self._last = now

    def _shares(
        self,
        stage: Literal["test", "witness"],
        results: Proposals | Testimony,
        changed: list[str],
        saved: Mapping[str, float],
        one_run: int,
    ) -> list[Spent]:
        """Only for cases that got somewhere, so that a round with nothing to say appends nothing."""
        moved = dict.fromkeys([*changed, *(note.case for note in results.notes if not isinstance(note, Examined))])
        stuck = dict.fromkeys(setback.case for setback in results.setbacks)
        shares: dict[str, Counter[str]] = {case: Counter() for case in moved | stuck}
        for owners, used in self._used.items():
            for case in owners or shares:
                if case in shares:
                    shares[case].update({kind: amount // len(owners or shares) for kind, amount in used.items()})
        return [
            Spent(
                case=case,
                stage=stage,
                milliseconds=used["milliseconds"],
                cpu_milliseconds=used["cpu-milliseconds"],
                cpus=len(os.sched_getaffinity(0)),
                network_bytes=used["network-bytes"],
                suite_runs_saved=saved.get(case, 0),
                suite_milliseconds=one_run if saved.get(case) else 0,
            )
            for case, used in shares.items()
            if case in moved or used["milliseconds"] >= _LONG_OUTAGE
        ]


@contextmanager
def working_on(cases: Iterable[str]) -> Iterator[None]:
    """Outside a round, as in a trial, nothing is being measured."""
    with (_running[-1] if _running else Stopwatch()).on(tuple(cases)):
        yield


def _reading() -> Counter[str]:
    reading = tally.totals()
    reading["milliseconds"] = time.monotonic_ns() // 1_000_000
    reading["cpu-milliseconds"] = round(sum(os.times()[:4]) * 1000)
    return reading


def _cases(changes: Iterable[Change]) -> list[str]:
    return [step.case for change in changes for step in change.steps]


def _suites(change: Change, mandate: Mandate) -> int:
    """How many suites each of its cases surely needed. In a batch, each may touch a different part."""
    untested = sum(not part.test for part in mandate.parts.values())
    ran = max(0, sum(check.name == "suite" for check in change.checks) - untested)
    return ran if len(change.steps) == 1 else min(ran, 1)
