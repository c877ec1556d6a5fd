import pytest

from locum.rounds.round import run
from tests.support.practice import WORKS

pytestmark = pytest.mark.slow


def test_a_case_parked_for_want_of_a_release_merges_once_there_is_one(practice, index, later):
    def outcome():
        return [(case.state, case.clause) for case in run(practice.path).cases]

    practice.furnish(index)
    index.release("alpha", "1.0.1", code=WORKS, yanked=True)
    assert outcome() == [("parked", "no-fix")]

    index.release("alpha", "1.0.2", code=WORKS)
    assert outcome() == [("parked", "no-fix")]
    later(2)
    assert outcome() == [("merged", None)]
    assert practice.landed() == ["Upgrade alpha from 1.0.0 to 1.0.2"]
