import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.rules.canary import FEWEST, Answer, Canary, Pair
from locum.rules.rollouts import POINTS, series

OK, ERROR, MISSING, REFUSED = Answer(200, 0.05), Answer(500, 0.01), Answer(404, 0.01), Answer(0, 0.001)
HUNG = Answer(0, 5, timed_out=True)


def judge(candidate, stable=OK, probes=600, paths=("/",)):
    """Each side is an answer, or a function from the probe's number to one."""
    canary = Canary(probes)
    for number in range(1, probes + 1):
        theirs, own = (side(number) if callable(side) else side for side in (stable, candidate))
        if judgement := canary.add(Pair(paths[number % len(paths)], theirs, own)):
            return judgement
    raise AssertionError("no verdict")


def at(numbers, answer=ERROR):
    return lambda number: answer if number in numbers else OK


def every(nth, answer=ERROR):
    return at(range(nth, 10_000, nth), answer)


def noisy(rng, errors=0.0, median=0.05):
    return lambda _: ERROR if rng.random() < errors else Answer(200, median * rng.lognormvariate(0, 0.35))


def test_a_healthy_candidate_is_promoted_only_after_every_probe():
    judgement = judge(OK)
    assert (judgement.verdict, judgement.probes) == ("promote", 600)


@pytest.mark.parametrize("dead", [ERROR, MISSING, REFUSED, HUNG], ids=str)
def test_a_dead_candidate_is_rolled_back_after_three_probes(dead):
    judgement = judge(dead)
    assert (judgement.verdict, judgement.probes) == ("roll-back", 3)
    assert str(dead) in judgement.reason


@pytest.mark.parametrize("slow_probes", [1, 3, 12])
def test_a_cold_start_is_not_slowness(slow_probes):
    assert judge(at(range(1, slow_probes + 1), Answer(200, 3)), probes=63).verdict == "promote"


@pytest.mark.parametrize("strays", [{120}, {1}, {1, 2}, {120, 121}, {120, 300}, {600}])
def test_a_front_ends_stray_404s_do_not_roll_back(strays):
    assert judge(at(strays, MISSING)).verdict == "promote"


def test_one_passing_error_among_few_probes_does_not_roll_back():
    assert judge(at({7}), probes=FEWEST).verdict == "promote"


def test_few_probes_do_not_excuse_a_dead_candidate():
    assert judge(ERROR, probes=5).verdict == "roll-back"


@pytest.mark.parametrize("start", [1, 2, 200, 560])
def test_an_outage_of_something_shared_counts_against_neither(start):
    outage = at(range(start, start + 30))
    assert judge(outage, outage).verdict == "promote"


@pytest.mark.parametrize("failure", [ERROR, HUNG], ids=str)
@pytest.mark.parametrize("start", [50, 400, 596])
def test_a_shared_outage_that_does_not_end_is_inconclusive(start, failure):
    outage = at(range(start, 601), failure)
    assert judge(outage, outage).verdict == "inconclusive"


def test_no_data_never_promotes():
    judgement = Canary(600).conclude()
    assert (judgement.verdict, judgement.probes) == ("inconclusive", 0)


@pytest.mark.parametrize(("budget", "sent"), [(FEWEST - 1, FEWEST - 1), (600, 299)])
def test_too_little_data_never_promotes(budget, sent):
    canary = Canary(budget)
    for _ in range(sent):
        canary.add(Pair("/", OK, OK))
    assert canary.conclude().verdict == "inconclusive"


def test_a_misnamed_path_does_not_pass_a_release():
    assert judge(MISSING, MISSING).verdict != "promote"
    one_of_two = every(2, MISSING)
    assert judge(one_of_two, one_of_two, paths=("/a", "/b")).verdict == "inconclusive"


@pytest.mark.parametrize("down", [ERROR, REFUSED, HUNG], ids=str)
def test_a_fix_can_ship_while_the_stable_revision_is_down(down):
    judgement = judge(every(100), down)
    assert judgement.verdict == "promote"
    assert "absolute limits" in judgement.reason


@pytest.mark.parametrize("candidate", [ERROR, HUNG, every(20), Answer(200, 2.5)])
@pytest.mark.parametrize("down", [ERROR, HUNG], ids=str)
def test_a_bad_candidate_cannot_ship_while_the_stable_revision_is_down(candidate, down):
    judgement = judge(candidate, down)
    assert judgement.verdict == "roll-back"
    assert "absolute limit" in judgement.reason


def test_an_outage_of_the_stable_revision_does_not_hide_the_candidates_errors():
    assert judge(every(20), at(range(1, 101))).verdict == "roll-back"


def test_mending_one_page_does_not_excuse_breaking_another():
    judgement = judge(every(5), at(range(2, 601, 5)), paths=("/a", "/b", "/c", "/d", "/e"))
    assert judgement.verdict == "roll-back"
    assert "/a" in judgement.reason


@pytest.mark.parametrize(("failure", "noticed"), [(REFUSED, 309), (HUNG, 304)], ids=str)
def test_a_candidate_that_falls_silent_is_rolled_back(failure, noticed):
    judgement = judge(at(range(300, 601), failure))
    assert (judgement.verdict, judgement.probes) == ("roll-back", noticed)


def test_a_candidate_that_dies_at_the_very_end_is_not_promoted():
    assert judge(at({598, 599, 600}, REFUSED)).verdict == "inconclusive"


@pytest.mark.parametrize("probes", [20, 30, 63])
def test_a_candidate_that_dies_during_a_short_hold_is_rolled_back(probes):
    verdicts = {judge(at(range(start, 100)), probes=probes).verdict for start in range(1, probes - 9)}
    assert verdicts == {"roll-back"}


def test_a_crash_loop_is_rolled_back():
    assert judge(lambda number: OK if number % 12 < 6 else REFUSED).verdict == "roll-back"


def test_one_short_burst_is_forgiven_and_two_longer_ones_are_doubted():
    assert judge(at(range(100, 105))).verdict == "promote"
    assert judge(at({*range(100, 108), *range(300, 308)})).verdict == "inconclusive"


def test_a_fifth_of_probes_failing_is_caught_within_twenty():
    judgement = judge(every(5))
    assert (judgement.verdict, judgement.probes) == ("roll-back", 20)


def test_a_redirect_is_an_answer_unless_the_stable_revision_serves_the_page():
    redirect = Answer(302, 0.05)
    assert judge(redirect, redirect).verdict == "promote"
    assert judge(redirect, OK).verdict == "roll-back"


def test_a_few_milliseconds_on_a_very_quick_service_are_not_slowness():
    assert judge(Answer(200, 0.006), Answer(200, 0.0004)).verdict == "promote"


def test_triple_latency_is_caught_within_twenty_probes():
    judgement = judge(Answer(200, 0.15))
    assert judgement.verdict == "roll-back"
    assert judgement.probes <= 20
    assert "150 ms against 50 ms" in judgement.reason


def test_slowness_that_a_short_hold_cannot_prove_is_not_promoted():
    slow = at(set(range(21)) - {8, 12, 16}, Answer(200, 0.15))
    assert judge(slow, probes=FEWEST).verdict == "inconclusive"


def test_slowness_that_starts_late_is_caught():
    assert judge(at(range(550, 601), Answer(200, 0.15))).verdict == "roll-back"


def test_one_slow_page_does_not_hide_among_quick_ones():
    assert judge(every(4, Answer(200, 0.12)), paths=("/a", "/b", "/c", "/d")).verdict == "roll-back"


def test_a_slow_tail_is_caught_unless_the_stable_revision_has_one_too():
    stall = Answer(200, 1)
    assert judge(every(7, stall)).verdict == "roll-back"
    assert judge(every(7, stall), every(8, stall)).verdict == "promote"
    assert judge(every(40, stall)).verdict == "promote"


def test_shared_background_errors_seldom_roll_back_and_extra_errors_seldom_pass():
    rng = random.Random(0)
    healthy = [judge(noisy(rng, 0.05), noisy(rng, 0.05)).verdict for _ in range(100)]
    broken = [judge(noisy(rng, 0.06), noisy(rng, 0.01)).verdict for _ in range(100)]
    assert healthy.count("promote") >= 96
    assert broken.count("roll-back") >= 95


answers = st.sampled_from([OK, OK, OK, ERROR, HUNG, Answer(302, 0.05), Answer(200, 2)])


@given(st.lists(answers, min_size=1, max_size=60))
def test_revisions_that_answer_alike_are_blamed_only_by_the_absolute_limits(both):
    judgement = judge(lambda n: both[n - 1], lambda n: both[n - 1], probes=len(both))
    assert judgement.verdict != "roll-back" or "absolute limit" in judgement.reason


@given(st.sets(st.integers(1, 40), min_size=11))
def test_failing_over_a_quarter_of_the_probes_alone_is_never_excused(failures):
    assert judge(at(failures), probes=40).verdict == "roll-back"


@given(st.lists(st.tuples(answers, answers), max_size=100))
def test_a_series_is_short_and_keeps_every_failure(sides):
    pairs = [Pair("/", *side) for side in sides]
    points = series(pairs)
    assert len(points) <= POINTS
    assert max((point.probes for point in points), default=0) == len(pairs)
    assert sum(point.candidate_failures for point in points) == sum(not c.holds_up(s) for s, c in sides)
