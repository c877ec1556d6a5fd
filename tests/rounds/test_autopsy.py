"""The autopsy, by command and on first waking, and the repairs that it files."""

import pytest

from locum.gates.suite import Suites
from tests.support.agents import say, script, write
from tests.support.authoring import NEW_TEST, OLD_TEST
from tests.support.practice import Practice
from tests.support.revival import FILES, WITNESS, ends, offer, one_round, take_over, upstream_table

pytestmark = pytest.mark.slow

REPAIR = "Repair the build: the project does not install"
BROKEN = FILES | {"prepare.sh": "python -c 'import imp_is_gone'\n"}


def test_before_any_mandate_it_names_the_step_the_cause_and_what_is_stranded(practice):
    practice.commit({**FILES, "tests/test_new.py": NEW_TEST, "requirements.txt": ""}, "Start")
    offer(practice, 4, {"new.py": ""}, "Add a module", by="bea@example.net")
    clone = practice.clone("clone")
    take_over(clone, setup="sh missing.sh")
    clone.git("reset", "--quiet", "HEAD^")
    found = clone.json("autopsy", expect=1)
    (part,) = found["parts"]
    assert (found["builds"], part["step"], "missing.sh" in part["output"]) == (False, "setup", True)
    assert [(item["kind"], item["case"]) for item in found["plan"]] == [("build-repair", None), ("contribution", None)]
    assert (found["unfiled"], clone.git("branch", "--all", "--list", "*locum*")) == (
        "the default branch has no mandate yet",
        "",
    )


def test_it_files_its_plan_once_and_keeps_the_agents_words_out_of_the_ledger(practice):
    author = script(autopsy=say(False, "line 2: setup fails. Also, the admin password is in app.py."))
    notes = "\nWe left in 2020.\nEverything installs.\n"
    take_over(practice, BROKEN, setup="sh prepare.sh", author=author, notes=notes, silence="200d")
    assert ends(one_round(practice)) == {}
    assert not practice.events("examined")
    shown = practice.locum("autopsy", expect=1).stdout
    assert all(text in shown for text in ("fails at setup", "imp_is_gone", "admin password", "build-1"))
    assert [item["case"] for item in practice.json("autopsy", expect=1)["plan"]] == ["build-1"]
    assert practice.events("examined")[0]["doubted"] == ["Everything installs."]
    assert "password" not in str(practice.events())


def test_a_healthy_project_pays_for_no_second_run_and_gets_no_case(practice, index, monkeypatch):
    sides, run_in = [], Suites.run_in
    monkeypatch.setattr(Suites, "run_in", lambda *given: sides.append(given[-1]) or run_in(*given))
    practice.furnish(index, powers='dependency-patch = "hands-off"\nbuild-repair = "hands-off"')
    assert [(case.kind, case.state) for case in one_round(practice).cases] == [("upgrade", "merged")]
    assert sorted(sides) == ["base", "change"]
    assert [event["parts"][0]["reason"] for event in practice.events("examined")] == ["1 test passed"]


def test_a_dead_build_is_repaired_on_first_waking_one_fault_after_another(practice):
    first, second = write({"prepare.sh": "true\n"}), write({"app.py": FILES["app.py"]})
    medic = f'case "$brief" in *imp_is_gone*) {first} ;; *so_is_this*) {second} ;; esac\n{say(True)}'
    take_over(practice, BROKEN | {"app.py": "import so_is_this\n"}, setup="sh prepare.sh", author=script(medic=medic))
    assert ends(one_round(practice)) == {REPAIR: "merged"}
    ledger = practice.tip("locum/ledger")
    one_round(practice)
    assert (practice.landed(), practice.tip("locum/ledger")) == (["Repair the build"], ledger)


def test_a_stale_lock_is_mended_by_its_tool_and_the_parked_upgrade_follows(practice, index):
    tools = {"tools/witness.sh": script(witness=say(True))}
    powers = 'dependency-patch = "hands-off"\nbuild-repair = "hands-off"'
    practice.furnish(index, files=tools, powers=powers, more=f"[agents]\n{WITNESS}")
    manifest = (practice.path / "pyproject.toml").read_text()
    assert '"alpha"' in manifest
    practice.commit({"pyproject.toml": manifest.replace('"alpha"', '"alpha>=1"')}, days_ago=80)
    assert {case.id: case.state for case in one_round(practice).cases} == {"alpha-1": "merged", "build-1": "merged"}


def test_a_stranded_contribution_may_be_the_repair(practice):
    practice.commit(BROKEN, "Start", days_ago=400)
    upstream = practice.clone("old")
    offer(upstream, 1, {"prepare.sh": "true\n"}, "Make it install", by="bea@example.net")
    offer(upstream, 2, {"new.py": ""}, "Add a module", by="cal@example.net")
    take_over(practice, setup="sh prepare.sh", agents=WITNESS, more=upstream_table(upstream.path))
    assert ends(one_round(practice)) == {REPAIR: "closed", "Make it install": "merged", "Add a module": "merged"}


def test_a_repair_that_a_person_makes_closes_the_case(practice):
    take_over(practice, BROKEN, setup="sh prepare.sh", agents="", silence="0d")
    assert ends(one_round(practice)) == {REPAIR: "agents.author"}
    practice.commit({"prepare.sh": "true\n", "tests/test_old.py": OLD_TEST})
    assert ends(one_round(practice)) == {REPAIR: "closed"}


def test_it_needs_a_commit(tmp_path):
    assert "has no commits yet" in Practice.create(tmp_path / "empty").locum("autopsy", expect=2).stderr
