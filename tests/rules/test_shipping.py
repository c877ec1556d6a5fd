import pytest

from locum.rules import shipping
from locum.rules.changes import Revert
from tests.support.ledgers import RELEASE, Story
from tests.support.repository import STRANGER


def plan(story):
    return shipping.plan(story.state, story.line, story.now)


def next_cases(story):
    point = shipping.next_release(story.state, plan(story), story.now)
    return point.cases if point else None


def attempt(story, verdict):
    found = plan(story)
    point = shipping.next_release(story.state, found, story.now)
    story.release(point, verdict, shipping.blame(story.state, found, point) if verdict == "roll-back" else ())
    for event in shipping.consequences(story.state):
        story.tell(event)


def test_changes_merged_together_go_out_in_one_release():
    story = Story(more=RELEASE)
    story.land("a")
    story.push()
    story.land("b", "c")
    assert next_cases(story) == ("a", "b", "c")


def test_nothing_unapproved_rides_along():
    story = Story(ceiling="supervised", more=RELEASE)
    story.land("a", "b", "c")
    story.approve("c")
    assert (next_cases(story), list(plan(story).waiting)) == (None, ["a", "b"])
    story.approve("a")
    assert next_cases(story) == ("a",)


def test_an_approval_of_the_merge_is_none_of_production():
    story = Story(ceiling="assisted", more=RELEASE)
    story.open("a")
    keyed = story.key("a")
    story.approve("a", "merge")
    story.merge(keyed)
    assert next_cases(story) is None


@pytest.mark.parametrize(
    ("push", "why"), [({"migration": "migrations/7.sql"}, "7.sql"), ({"by": STRANGER}, "no maintainer")]
)
def test_a_migration_or_a_strangers_commit_waits_for_a_person(push, why):
    story = Story(more=RELEASE)
    story.land("a")
    story.push(**push)
    story.land("b")
    assert next_cases(story) == ("a",)
    assert why in plan(story).waiting["b"]
    story.approve("b")
    assert next_cases(story) == ("a", "b")


def test_a_cap_holds_a_hands_off_class_at_supervised():
    story = Story(more=RELEASE)
    story.land("a", cap="X is neither proved fixed nor cleared")
    assert "neither proved" in plan(story).waiting["a"]


@pytest.mark.parametrize("bad", "abcdef")
def test_a_rolled_back_batch_is_retried_in_halves_until_one_change_is_to_blame(bad):
    story = Story(more=RELEASE)
    story.land(*"abcdef")
    tries = 0
    while cases := next_cases(story):
        assert not any(outcome.kind == "failure" for outcome in story.state.outcomes)
        attempt(story, "roll-back" if bad in cases else "promote")
        tries += 1
    phases = [story.state.cases[name].phase for name in "abcdef"]
    at = "abcdef".index(bad)
    assert phases == ["live"] * at + ["rolled-back"] + ["merged"] * (5 - at)
    assert tries <= 5


def test_after_a_rollback_nothing_ships_from_before_its_revert():
    story = Story(more=RELEASE)
    story.land("bad", "good")
    attempt(story, "roll-back")
    attempt(story, "roll-back")
    story.approve("good")
    assert (next_cases(story), story.state.cases["incident-1"].undoes) == (None, "bad")
    story.land("incident-1", powers=(), recipe=Revert(story.state.cases["bad"].step.commit))
    assert [point.commit for point in plan(story).points] == [story.state.head]


def test_three_inconclusive_releases_park_the_case_and_nothing_passes_it():
    story = Story(more=RELEASE)
    story.land("a")
    for _ in range(3):
        assert story.state.cases["a"].phase == "merged"
        attempt(story, "inconclusive")
    assert story.state.cases["a"].parked.clause == "release.inconclusive"
    story.land("b")
    assert next_cases(story) is None
