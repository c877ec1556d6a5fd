import pytest

from tests.support.index import uv

pytestmark = pytest.mark.slow


def test_leave_credits_and_replays_past_upgrades_once_and_names_what_still_waits(practice, index):
    names = ["alpha", "beta", "gamma", "delta"]
    practice.furnish(index, names, autonomy="earned")
    for days_ago, name in zip((60, 40, 20), names, strict=False):
        uv(practice.path, "lock", "--upgrade-package", name)
        practice.commit(message=f"Upgrade {name}", days_ago=days_ago)
    head = practice.tip()

    measured = practice.json("history")
    assert (round(measured["history"]["median_days"]), measured["credited"]) == (50, 3)
    assert measured["levels"] == {"dependency-patch": "supervised", "dependency-minor": "assisted"}

    left = practice.json("leave")
    assert (left["state"], left["history"]["credited"]) == ("acting", 0)
    assert [replay["passed"] for replay in left["replays"]] == [True] * 3
    assert [wait["power"] for wait in left["diagnosis"]["waits"]] == ["dependency-minor", "dependency-major"]
    assert (practice.json("replay")["replays"], practice.tip()) == ([], head)
    assert practice.states() == {"delta-1": "merged"}


def test_doctor_says_what_is_missing_and_how_to_get_it(practice, index, tmp_path):
    assert practice.furnish(index).json("doctor")["ok"]
    found = practice.json("doctor", env={"LOCUM_HOME": str(tmp_path / "empty")}, expect=1)
    failed = [check for check in found["checks"] if not check["passed"]]
    assert [check["name"] for check in failed] == ["ledger key", "witness key"]
    assert "locum keys" in failed[0]["hint"]


def test_nothing_is_replayed_in_a_part_that_the_autopsy_found_dead(practice, index):
    practice.furnish(index, autonomy="earned", test="false")
    uv(practice.path, "lock", "--upgrade-package", "alpha")
    practice.commit(days_ago=60)
    assert not practice.json("autopsy", expect=1)["builds"]
    assert practice.json("replay")["replays"] == []
