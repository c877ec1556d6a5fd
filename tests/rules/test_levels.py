import pytest

from locum.rules import events as ev
from locum.rules import levels
from locum.rules.shipping import Point
from tests.support.ledgers import PATCH, RELEASE, START, Story


def level(story):
    return levels.of_class(story.state, PATCH, story.now).level


def ship(story, *names, verdict="promote"):
    story.wait(1)
    story.land(*names)
    story.release(Point(story.state.head, names, False), verdict, names if verdict == "roll-back" else ())


def credit(story, source, commits):
    story.tell(*(ev.Credited(source=source, power=PATCH, commit=commit, when=START) for commit in commits))


@pytest.mark.parametrize(
    ("history", "replayed", "real", "expected"),
    [
        ("", "", 2, "assisted"),
        ("", "", 3, "supervised"),
        ("", "", 6, "hands-off"),
        ("abcdefghi", "", 0, "supervised"),
        ("abcdefghi", "", 2, "supervised"),
        ("abc", "", 3, "hands-off"),
        ("", "abcdefg", 0, "supervised"),
        ("", "abcde", 1, "hands-off"),
        ("ab", "ab", 0, "assisted"),
        ("", "aaa", 0, "assisted"),
    ],
)
def test_a_level_is_earned_by_three_clean_outcomes_each_counted_once(history, replayed, real, expected):
    story = Story(autonomy="earned", more=RELEASE)
    credit(story, "history", history)
    credit(story, "replay", replayed)
    for number in range(real):
        ship(story, f"case-{number}")
    assert level(story) == expected


def test_one_release_is_one_outcome_and_the_ceiling_holds():
    story = Story(autonomy="earned", ceiling="supervised", more=RELEASE)
    ship(story, "a", "b", "c")
    assert level(story) == "assisted"
    for name in "defghi":
        ship(story, name)
    assert level(story) == "supervised"


def test_one_rollback_resets_the_count_and_the_past_cannot_refill_it():
    story = Story(autonomy="earned", more=RELEASE)
    for name in "abcdef":
        ship(story, name)
    ship(story, "bad", verdict="roll-back")
    credit(story, "replay", "uvwxyz")
    assert level(story) == "assisted"
    for name in "ghi":
        ship(story, name)
    assert level(story) == "supervised"


def test_granted_autonomy_is_paused_for_a_week_by_a_rollback_and_not_by_an_inconclusive_release():
    story = Story(more=RELEASE)
    ship(story, "unclear", verdict="inconclusive")
    assert level(story) == "hands-off"
    ship(story, "bad", verdict="roll-back")
    story.wait(6)
    assert level(story) == "assisted"
    story.wait(1)
    assert level(story) == "hands-off"


def test_with_no_release_target_a_merge_is_clean_once_it_has_stood_a_week():
    story = Story(autonomy="earned")
    for name in "abc":
        story.land(name)
    story.wait(6)
    assert level(story) == "assisted"
    story.wait(1)
    assert level(story) == "supervised"
    story.tell(ev.Reverted(case="a", commit="r"))
    assert level(story) == "assisted"
