"""What forges do now and then, which only a stand-in does on demand."""

from datetime import UTC, datetime, timedelta

import pytest

from locum.forges.hosts import open_host
from locum.rules.errors import BadInput
from locum.rules.quiet import quiet
from locum.system import forge_api
from tests.support.hosts import FAULTS, hosted_project

pytestmark = pytest.mark.slow

MONTH = timedelta(days=30)


@pytest.fixture(params=["gitlab", "github"])
def hosted(request, tmp_path):
    with hosted_project(request.param, tmp_path) as project:
        yield project


def on(kind):
    return pytest.mark.parametrize("hosted", [kind], indirect=True)


def feed(hosted, cursor=""):
    return hosted.host().feed(cursor, datetime.now(UTC) - MONTH)


def texts(heard):
    return [activity.text for activity in heard.activities]


def test_a_row_that_turns_up_late_is_heard_once(hosted):
    issue = hosted.open_issue("Broken")
    hosted.backdate = timedelta(seconds=30)
    hosted.comment(issue, "Late")
    (late := hosted.acts[-1]).hidden, hosted.backdate = True, timedelta()
    hosted.comment(issue, "Prompt")
    assert texts(first := feed(hosted)) == ["", "Prompt"]
    late.hidden = False
    assert texts(second := feed(hosted, first.cursor)) == ["Late"]
    assert texts(feed(hosted, second.cursor)) == []


def test_a_fault_or_an_act_at_any_call_loses_and_repeats_nothing(hosted):
    issue, cursor = hosted.open_issue("Broken"), feed(hosted).cursor
    heard, done = [], []
    for n in range(1, 5):
        hosted.label(issue, f"before {n}")
        hosted.inject(n, lambda n=n: hosted.label(issue, f"during {n}"))
        hosted.inject(n, FAULTS[n - 1])
        done += [f"before {n}", f"during {n}"]
        for _ in range(2):
            heard += texts(reading := feed(hosted, cursor))
            cursor = reading.cursor
    assert (heard, hosted.front.pending) == (done, [])


def test_a_first_reading_of_a_big_project_is_bounded_and_says_so(hosted):
    for number in range(1500):
        hosted.backdate = timedelta(hours=1500 - number)
        hosted.comment(hosted.open_issue("Old", labels=["bug"]), f"Note {number}")
    first = feed(hosted)
    assert len(hosted.calls) <= 50
    notes = [activity for activity in first.activities if activity.kind == "note" and activity.at > first.cut]
    assert [note.text for note in notes] == [f"Note {act}" for act in range(1500 - len(notes), 1500)]
    assert len(notes) >= 30
    assert len(first.cursor) < 20
    hosted.calls.clear()
    again = feed(hosted, first.cursor)
    assert (again.activities, again.cursor, again.cut) == ([], first.cursor, None)
    assert len(hosted.calls) <= 4


def test_locums_own_pushes_are_no_news(hosted):
    hosted.push({"a": "1"})
    first = feed(hosted)
    hosted.push({"a": "2"}, "locum/ledger", by="bot")
    again = feed(hosted, first.cursor)
    assert (again.activities, again.cursor, first.cut) == ([], first.cursor, None)
    with pytest.raises(BadInput, match="not a place"):
        feed(hosted, "nonsense")


@on("github")
def test_the_second_of_a_change_is_let_end_before_reviews_are_read(hosted, monkeypatch):
    hosted.push({"a": "1"})
    hosted.push({"a": "2"}, "change")
    hosted.backdate = -timedelta(hours=1)
    request = hosted.open_request("change")
    monkeypatch.setattr(forge_api, "pause", lambda _: hosted.approve(request))
    assert feed(hosted).activities[-1].kind == "approve"


@on("gitlab")
def test_gitlabs_backdated_notes_hidden_events_and_untouched_items(hosted):
    issue, cursor = hosted.open_issue("Public"), feed(hosted).cursor
    hosted.comment(issue, "Backdated")
    hosted.acts[-1].written = hosted.acts[-1].edited = datetime.now(UTC) - 2 * MONTH
    assert texts(reading := feed(hosted, cursor)) == ["Backdated"]
    assert reading.activities[0].at == hosted.acts[-1].at.replace(microsecond=reading.activities[0].at.microsecond)
    touched = hosted.tickets[issue].updated
    hosted.label(issue, "locum-hold")
    hosted.tickets[issue].updated = touched
    assert texts(feed(hosted, reading.cursor)) == ["locum-hold"]
    for _ in range(120):
        hosted.open_issue("Secret", confidential=True)
    assert texts(open_host(hosted.forge, None).feed("", datetime.now(UTC) - MONTH)) == ["", "Backdated"]


@on("gitlab")
def test_gitlab_names_what_stops_a_merge_and_can_land_the_exact_commit(hosted):
    base, head = hosted.push({"a": "1"}), hosted.push({"a": "2"}, "change")
    number = hosted.open_request("change").number

    def merge():
        hosted.waits.clear()
        return hosted.host().merge(number, head, base, quiet("Merge"))

    for status, words in (("not_approved", "Approve it"), ("something_new", "something_new"), ("checking", "checking")):
        hosted.merge_status = status
        assert words in merge().reason
        assert sum(hosted.waits) < (60 if status == "checking" else 2)
    hosted.merge_status, hosted.may_merge = None, False
    hosted.protect()
    assert "may not merge" in merge().reason
    assert hosted.host().standing("main").lacks == ("the right to merge into main",)
    hosted.may_merge = True
    hosted.allow_merges("fast-forward")
    assert merge() == head == hosted.tip()


def test_labels_are_made_once_and_the_tokens_end_is_known(hosted):
    hosted.push({"a": "1"})
    for _ in range(2):
        hosted.host().ensure_labels(["locum-hold"])
    assert hosted.labels == {"locum-hold"}
    assert str(hosted.host().standing("main").expires) == hosted.expires
