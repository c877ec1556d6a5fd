from collections import Counter

import pytest

from locum.rounds import timing
from locum.rounds.handoff import Proposals, Setback
from locum.rules import events as ev
from tests.support.ledgers import START, Story
from tests.support.repository import a_mandate


@pytest.fixture
def used(monkeypatch):
    """The machine's counters, moved by hand."""
    counters = Counter()
    monkeypatch.setattr(timing, "_reading", counters.copy)
    return counters


def spent(stopwatch, **results):
    proposals = Proposals(round="", began=START, base="", mandate="", **results)
    return {each.case: each for each in stopwatch.of_test(proposals, a_mandate())}


def parked(case):
    return ev.Parked(case=case, clause="", reason="")


def test_each_case_pays_for_its_own_time_and_an_equal_share_of_the_rest(used):
    with timing.Stopwatch() as stopwatch:
        used["milliseconds"] += 10
        with timing.working_on(["a", "b"]):
            used["milliseconds"] += 200
            with timing.working_on(["b"]):
                used.update({"milliseconds": 3000, "network-bytes": 7})
    shares = spent(stopwatch, notes=[parked("a"), parked("b")])
    assert {case: (each.milliseconds, each.network_bytes) for case, each in shares.items()} == {
        "a": (105, 0),
        "b": (3105, 7),
    }


@pytest.mark.parametrize(("milliseconds", "recorded"), [(59_000, []), (60_000, ["stuck"])])
def test_only_a_long_outage_is_recorded_and_waiting_never_is(used, milliseconds, recorded):
    with timing.Stopwatch() as stopwatch:
        for case in ("stuck", "waiting"):
            with timing.working_on([case]):
                used["milliseconds"] += milliseconds
    assert list(spent(stopwatch, setbacks=[Setback("stuck", "", "")])) == recorded


@pytest.mark.parametrize(("runs", "saved"), [(2, 1.5), (1, 1.75), (9, 0)])
def test_a_batch_saves_what_testing_its_cases_singly_would_have_taken(used, runs, saved):
    story = Story()
    for case in "abcd":
        story.open(case)
    with timing.Stopwatch() as stopwatch:
        used.update({"suite-runs": runs, "suite-milliseconds": 500 * runs})
    shares = spent(stopwatch, changes=[story.key(*"abcd").change]).values()
    assert [(each.suite_runs_saved, each.suite_milliseconds) for each in shares] == [(saved, 500 if saved else 0)] * 4
