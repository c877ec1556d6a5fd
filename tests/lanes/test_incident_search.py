import math

from hypothesis import given
from hypothesis import strategies as st

from locum.lanes.incident_search import MAX_RUNS, suspects

COLOURS = {"r": "red", "g": "green", "?": "unknown"}


def search(history):
    tried = []

    def colour_at(number):
        tried.append(number)
        return COLOURS[history[number]]

    found = list(suspects(len(history), colour_at))
    assert len(tried) == len(set(tried)) <= MAX_RUNS
    return found, len(tried)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 300))
def test_the_culprit_is_found_in_few_runs_however_briefly_the_code_worked(red, green, unwritten):
    found, runs = search("r" * red + "g" * green + "?" * unwritten)
    assert found == [red - 1]
    assert runs <= 2 * math.log2(red) + 2


@given(st.text("r?", max_size=12), st.text("g?", max_size=12))
def test_commits_that_cannot_tell_stay_suspects_only_next_to_the_break(newer, older):
    history = f"r{newer}{older}g"
    assert search(history)[0] == list(range(history.rindex("r"), history.index("g")))


def test_what_never_worked_has_no_culprit():
    assert search("r") == ([], 0)
    assert search("r" * 1000) == ([], 11)
    assert search("r" * 5 + "?" * 900)[0] == []
