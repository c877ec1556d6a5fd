import pytest

from locum.rounds.round import run
from tests.support.advisories import flaw, publish
from tests.support.index import uv_project
from tests.support.practice import BROKEN, WORKS
from tests.support.sandboxes import free_port

pytestmark = pytest.mark.slow


def test_a_flaw_is_fixed_and_merged_with_both_keys_and_a_second_round_changes_nothing(practice, index):
    practice.furnish(index)
    case = practice.run()["alpha-1"]

    assert (case["state"], case["commit"], case["clause"]) == ("merged", practice.tip(), None)
    assert practice.landed() == ["Upgrade alpha from 1.0.0 to 1.0.1"]
    assert 'version = "1.0.1"' in (practice.path / "uv.lock").read_text()
    assert practice.git("status", "--porcelain") == ""
    told = practice.json("explain", "alpha")
    assert {check["name"] for check in told["key1"]} >= {"scope", "power", "sources", "rescan", "suite"}
    assert [check["name"] for check in told["key2"]] == ["rebuild"]
    assert practice.events("keyed")[0]["shared_machine"]
    assert practice.json("verify")["landed"] == 1

    before = practice.git("for-each-ref")
    assert practice.states() == {"alpha-1": "merged"}
    assert practice.git("for-each-ref") == before
    assert "locum/case" not in before


def test_an_upgrade_that_breaks_a_test_is_parked_once_until_a_person_retries(practice, index):
    practice.furnish(index, broken=["alpha"])
    case = practice.run()["alpha-1"]
    assert (case["state"], case["clause"]) == ("parked", "suite")
    assert "test_greets" in case["reason"]
    assert "Go away" in practice.locum("explain", "alpha-1").stdout

    practice.run()
    assert len(practice.events("parked")) == 1
    practice.commit({"tests/test_alpha.py": None, "tests/test_other.py": PASSING}, "Drop the test")
    practice.locum("retry", "alpha-1")
    practice.locum("leave")
    assert practice.states() == {"alpha-1": "merged"}


PASSING = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(1)\n"


def test_flaws_within_the_powers_are_fixed_and_the_rest_parked_with_the_clause(practice, index):
    practice.furnish(index)
    practice.disclose("alpha", "2.0.0")
    cases = practice.run()
    assert [(case["state"], case["clause"]) for case in cases.values()] == [
        ("merged", None),
        ("parked", "powers.dependency-major"),
    ]

    widened = practice.mandate(silence="0d", powers='dependency-major = "supervised"')
    practice.commit({"MANDATE.md": widened})
    assert practice.states() == {"alpha-1": "merged", "alpha-2": "merged"}


def test_a_lock_under_never_is_left_alone(practice, index):
    practice.furnish(index, never='locks = ["UV.LOCK"]')
    assert practice.run()["alpha-1"]["clause"] == "never.locks"
    assert practice.tip() == practice.start


def test_a_fix_that_is_too_young_is_merged_once_it_is_old_enough(practice, index, later):
    practice.furnish(index)
    index.release("alpha", "1.0.1", code=WORKS, days_old=1)
    case = practice.run()["alpha-1"]
    assert (case["state"], case["clause"]) == ("open", "minimum_age")
    entries = len(practice.events())
    practice.run()
    assert len(practice.events()) == entries

    later(3)
    assert [case.state for case in run(practice.path).cases] == ["merged"]


def test_an_index_that_is_down_leaves_the_case_open_for_the_next_round(practice, index):
    practice.furnish(index)
    index.down = True
    assert practice.states(expect=2) == {"alpha-1": "open"}
    index.down = False
    assert practice.states() == {"alpha-1": "merged"}


def test_missing_advisories_are_an_error_and_close_nothing(practice, index, tmp_path):
    practice.furnish(index, days_ago=0).run()
    practice.locum("run", expect=2, env={"LOCUM_ADVISORIES": str(tmp_path / "nowhere")})
    assert practice.events("closed") == []


def test_a_case_whose_advisory_is_withdrawn_is_closed(practice, index):
    practice.furnish(index, days_ago=0).run()
    publish(flaw("TEST-alpha-1.0.1", "alpha", "1.0.1", withdrawn="2025-02-01T00:00:00Z"))
    assert practice.states() == {"alpha-1": "closed"}


@pytest.mark.parametrize(("bad", "most_runs"), [((), 3), (("pkg6",), 10)])
def test_ten_upgrades_share_their_suite_runs_and_a_bad_one_parks_alone(practice, index, bad, most_runs):
    names = [f"pkg{number}" for number in range(10)]
    practice.furnish(index, names, broken=bad)
    done = practice.locum("run")

    assert done.stderr.count("... Testing the") <= most_runs
    assert practice.states() == {f"{name}-1": "parked" if name in bad else "merged" for name in names}
    assert len(practice.landed()) == 10 - len(bad)
    assert practice.json("verify")["ok"]


def test_the_limit_on_open_cases_takes_the_most_urgent_first(practice, index):
    practice.furnish(index, ["alpha", "beta", "gamma"], days_ago=0, more="[priority]\nopen_cases = 1")
    publish(*practice.flaws[:2], flaw("CVE-2025-1", "gamma", "1.0.1"), kev=["CVE-2025-1"])
    assert list(practice.run()) == ["gamma-1"]


def test_an_assisted_change_merges_only_on_an_approval_of_its_commit(practice, index):
    practice.furnish(index, ["alpha", "beta"], autonomy="earned")
    cases = practice.run()
    assert {case["state"] for case in cases.values()} == {"waiting"}
    assert practice.tip() == practice.start
    alpha, beta = cases["alpha-1"]["commit"], cases["beta-1"]["commit"]
    assert practice.git("show", "--format=%s", "--no-patch", alpha) == "Upgrade alpha from 1.0.0 to 1.0.1"

    practice.locum("approve", "alpha-1", beta, expect=1)
    practice.locum("approve", "alpha-1", alpha, expect=1, env={"GIT_AUTHOR_EMAIL": "mallory@example.net"})
    practice.locum("approve", "alpha-1", alpha[:8], "--reason", "Read it")
    cases = practice.run()
    assert (practice.tip(), cases["beta-1"]["state"]) == (alpha, "waiting")
    assert cases["beta-1"]["commit"] != beta
    practice.locum("approve", "beta-1", alpha, expect=1)
    assert practice.json("status")["human_actions"] == 1


def test_an_approval_carries_over_to_the_same_moves_on_a_new_base_but_not_to_others(practice, index):
    practice.furnish(index, ["alpha", "beta"], autonomy="earned")
    for name, case in practice.run().items():
        practice.locum("approve", name, case["commit"])
    practice.commit({"README": "Ada is back"})
    practice.disclose("beta", "1.0.2")

    result = practice.json("run")
    assert result["state"] == "watching"
    assert {case["id"]: case["state"] for case in result["cases"]} == {"alpha-1": "merged", "beta-1": "waiting"}


def test_a_revert_by_a_person_is_final_and_pauses_the_class(practice, index):
    practice.furnish(index, silence="0d").run()
    practice.git("revert", "--no-edit", "HEAD")
    result = practice.json("run")
    assert [case["state"] for case in result["cases"]] == ["rolled-back"]
    assert result["levels"]["dependency-patch"] == "assisted"
    assert len(practice.landed()) == 1


def test_try_needs_no_mandate_or_key_and_leaves_no_trace(practice, index, tmp_path):
    practice.furnish(index, files={"MANDATE.md": "none"})
    practice.commit({"MANDATE.md": None})
    before = practice.git("for-each-ref")
    trial = practice.json("try", env={"UV_DEFAULT_INDEX": index.url, "LOCUM_HOME": str(tmp_path / "none")})

    assert trial["passed"]
    assert '+version = "1.0.1"' in trial["patch"]
    assert trial["checks"][-1]["name"] == "rebuild"
    assert (practice.git("for-each-ref"), practice.git("status", "--porcelain")) == (before, "")
    assert not list((tmp_path / "none").rglob("*.pem"))

    index.release("alpha", "1.0.1", code=BROKEN)
    assert "would be parked" in practice.locum("try", env={"UV_DEFAULT_INDEX": index.url}, expect=1).stdout


def test_a_part_that_cannot_reach_its_host_is_tried_once_and_holds_up_no_other(practice, index):
    down = f"127.0.0.1:{free_port()}"
    pages = f'[components.pages]\npath = "pages"\nsetup = "git ls-remote http://{down}/r"\n'
    pages += f'hosts = ["{down}", "{index.endpoint}"]\n[priority]\nopen_cases = 2'
    practice.furnish(index, ["zeta"], more=pages)
    (practice.path / "server").mkdir()
    practice.git("mv", "pyproject.toml", "uv.lock", "tests", "server")
    for name in ("alpha", "beta"):
        index.release(name, "1.0.0")
    uv_project(practice, index, ["alpha", "beta"], folder="pages")
    for name in ("alpha", "beta"):
        practice.disclose(name, "1.0.1")
    mandate = practice.mandate().replace("[project]", '[components.server]\npath = "server"')
    practice.commit({"MANDATE.md": mandate}, days_ago=80)

    tried = practice.json("try")
    assert tried["title"] == "Upgrade zeta from 1.0.0 to 1.0.1"
    assert [one["reason"].rpartition("` ")[2] for one in tried["passed_over"]] == [f"could not reach {down}"]

    told = practice.locum("run", expect=2)
    assert practice.landed() == ["Upgrade zeta from 1.0.0 to 1.0.1"]
    assert "Upgrading alpha" not in told.stderr
    assert "Upgrading zeta" in told.stderr


def test_a_stale_lock_is_found_out_once(practice, index):
    practice.furnish(index, ["alpha", "beta"])
    index.release("gamma", "1.0.0")
    manifest = (practice.path / "pyproject.toml").read_text()
    practice.commit({"pyproject.toml": manifest.replace('"beta"', '"beta", "gamma"')})
    told = practice.locum("try", expect=1)
    assert (told.stdout.count("stale-lock"), told.stderr.count("Upgrading")) == (1, 1)
