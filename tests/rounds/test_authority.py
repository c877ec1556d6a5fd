"""These projects have no lock file, so a round only reads the pulse."""

from datetime import UTC, datetime, timedelta

import pytest

from locum.rounds import people
from locum.rounds.round import run
from locum.rounds.status import status
from locum.rounds.verifying import verify
from locum.rules.errors import BadInput, Refusal
from locum.system.signing import make_keys
from tests.support.repository import ADA, STRANGER

pytestmark = pytest.mark.slow


def stance(practice):
    return run(practice.path).state


@pytest.mark.parametrize(
    ("days_ago", "silence", "expected"),
    [(29, "30d", "watching"), (31, "30d", "acting"), (0, "0d", "acting"), (-400, "30d", "watching")],
)
def test_it_acts_once_the_maintainers_are_silent(practice, days_ago, silence, expected):
    assert stance(practice.found(days_ago=days_ago, silence=silence)) == expected


def test_a_commit_dated_in_the_future_keeps_it_watching_no_longer_than_one_made_today(practice, later):
    stance(practice.found(days_ago=-400))
    later(31)
    assert stance(practice) == "acting"


def test_a_backdated_commit_on_any_branch_in_any_letter_case_is_a_sign_of_life_when_first_seen(practice, later):
    assert stance(practice.found()) == "acting"
    practice.git("switch", "--create", "feature")
    practice.commit(by=ADA.upper(), days_ago=500)
    assert stance(practice) == "watching"
    later(29)
    assert stance(practice) == "watching"
    later(31)
    assert stance(practice) == "acting"


def test_a_strangers_branch_and_commands_to_locum_are_no_sign_of_life(practice):
    stance(practice.found())
    practice.git("switch", "--create", "theirs")
    practice.commit(by=STRANGER)
    entries = len(practice.events())
    assert (stance(practice), len(practice.events())) == ("acting", entries)

    people.hold(practice.path, "")
    assert stance(practice) == "held"
    people.resume(practice.path, "")
    people.report(practice.path, "The sum is wrong", "It returns 3.", (), incident=False, reason="")
    result = status(practice.path)
    assert (result.state, result.human_actions) == ("acting", 3)


def test_leave_hands_over_until_a_maintainer_is_back(practice):
    assert stance(practice.found(days_ago=0)) == "watching"
    assert people.leave(practice.path, "sabbatical").state == "acting"
    assert stance(practice) == "acting"
    practice.commit()
    assert stance(practice) == "watching"


def test_anybody_with_the_key_may_hold_but_only_a_maintainer_may_resume_or_leave(practice):
    practice.found().sign_in(STRANGER)
    assert people.hold(practice.path, "").state == "held"
    for act in (people.resume, people.leave):
        with pytest.raises(Refusal, match="mallory"):
            act(practice.path, "")


def test_the_term_ends_with_one_last_entry_and_only_a_new_mandate_follows_it(practice, later):
    today = datetime.now(UTC).date()
    assert stance(practice.found(until=today)) == "acting"
    later(1)
    assert stance(practice) == "stood-down"
    events = practice.events()
    assert events[-1]["stance"] == "stood-down"

    practice.commit(by=STRANGER)
    practice.commit()
    with pytest.raises(Refusal, match="stood down"):
        people.resume(practice.path, "")
    assert (stance(practice), practice.events()) == ("stood-down", events)

    practice.commit({"MANDATE.md": practice.mandate(until=today + timedelta(days=9))})
    assert stance(practice) == "watching"
    assert verify(practice.path).ok


def test_a_strangers_commit_trips_the_wire_and_resume_accepts_it(practice):
    stance(practice.found())
    stray = practice.commit({"app.py": "evil"}, by=STRANGER)
    result = run(practice.path)
    assert (result.state, [(case.kind, case.state) for case in result.cases]) == ("held", [("incident", "open")])
    assert stray[:10] in result.reason

    assert stray[:10] in people.resume(practice.path, "").message
    result = run(practice.path)
    assert (result.state, [case.state for case in result.cases]) == ("acting", ["closed"])


def test_a_maintainers_later_commit_does_not_hide_a_strangers(practice):
    stance(practice.found())
    practice.commit(by=STRANGER)
    practice.commit()
    assert stance(practice) == "held"


def test_a_maintainers_merge_of_a_strangers_work_trips_nothing(practice):
    stance(practice.found(silence="0d"))
    practice.git("switch", "--create", "theirs")
    practice.commit({"a": "b"}, by=STRANGER)
    practice.git("switch", "main")
    practice.git("merge", "--no-ff", "--no-edit", "theirs")
    assert stance(practice) == "acting"


def test_while_watching_the_branch_is_the_maintainers_to_guard(practice):
    stance(practice.found(days_ago=0))
    practice.commit(by=STRANGER)
    assert stance(practice) == "watching"


@pytest.mark.parametrize("rounds_before", [0, 1])
@pytest.mark.parametrize("days_ago", [0, 90])
def test_nobody_can_write_themselves_into_the_mandate(practice, rounds_before, days_ago):
    practice.found(days_ago=days_ago)
    for _ in range(rounds_before):
        stance(practice)
    seized = practice.mandate(maintainers=[STRANGER], powers='dependency-major = "hands-off"')
    practice.commit({"MANDATE.md": seized}, by=STRANGER)
    practice.commit({"more": "work"}, by=STRANGER)
    result = run(practice.path)
    assert result.state == "held"
    assert "dependency-major" not in result.levels

    practice.sign_in(STRANGER)
    with pytest.raises(Refusal):
        people.resume(practice.path, "")
    practice.sign_in(ADA)
    people.resume(practice.path, "")
    assert list(run(practice.path).levels) == ["dependency-major"]


def test_a_mandate_on_another_branch_or_uncommitted_counts_for_nothing(practice):
    stance(practice.found())
    practice.git("switch", "--create", "wider")
    practice.commit({"MANDATE.md": practice.mandate(powers='docs = "hands-off"')})
    practice.write({"MANDATE.md": "nonsense"})
    assert "docs" not in run(practice.path).levels


@pytest.mark.parametrize(("text", "message"), [("```toml\nverison = 1\n```", "line 2.*version"), (None, "removed")])
def test_a_mandate_that_a_maintainer_breaks_or_removes_stops_rounds_but_not_a_hold(practice, text, message):
    stance(practice.found())
    practice.commit({"MANDATE.md": text})
    with pytest.raises(BadInput, match=message):
        run(practice.path)
    people.hold(practice.path, "")
    practice.commit({"MANDATE.md": practice.mandate()})
    assert stance(practice) == "held"


def test_the_same_mandate_saved_on_windows_is_no_new_mandate(practice):
    stance(practice.found())
    practice.commit({"MANDATE.md": "\ufeff" + practice.mandate().replace("\n", "\r\n")})
    stance(practice)
    assert len(practice.events("mandate")) == 1


def test_a_default_branch_wound_back_trips_the_wire(practice):
    practice.found().commit({"a": "b"}, days_ago=80)
    stance(practice)
    practice.git("reset", "--hard", "HEAD^")
    assert "rewritten" in run(practice.path).reason


def test_lost_keys_are_replaced_by_a_new_mandate_and_the_ledger_goes_on(practice, tmp_path):
    stance(practice.found())
    for key in (tmp_path / "locum-home/keys").iterdir():
        key.unlink()
    with pytest.raises(BadInput, match="ledger key"):
        people.hold(practice.path, "")
    practice.commit({"MANDATE.md": practice.mandate(keys=make_keys())})
    assert people.hold(practice.path, "").state == "held"
    assert verify(practice.clone("fresh").path).ok


def test_while_watching_it_says_what_it_would_do_and_held_it_does_nothing(practice, index):
    practice.furnish(index, days_ago=1)
    assert "would upgrade alpha towards 1.0.1" in practice.locum("run").stdout
    practice.locum("hold")
    practice.locum("leave")
    assert (practice.states(), practice.tip()) == ({"alpha-1": "open"}, practice.start)
    practice.locum("resume")
    assert practice.states() == {"alpha-1": "merged"}
    assert practice.json("run")["state"] == "acting"
