"""The stages as CI runs them: each in a clone of its own, with only its own key."""

import json
import shutil

import pytest

from locum.system.signing import key_path

pytestmark = pytest.mark.slow


@pytest.fixture
def stage(practice, index, tmp_path):
    origin = practice.furnish(index).with_origin()
    keys = {"witness": key_path("witness", practice.keys.witness), "land": key_path("ledger", practice.keys.ledger)}

    def run(name, expect=0):
        job = origin.clone(f"job-{len(list(tmp_path.glob('job-*')))}")
        home = job.path / ".git/home"
        (home / "keys").mkdir(parents=True)
        if name in keys:
            shutil.copy(keys[name], home / "keys")
        return job.locum("run", "--stage", name, "--handoff", run.folder, env={"LOCUM_HOME": str(home)}, expect=expect)

    run.folder, run.origin = tmp_path / "handoff", origin
    return run


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_three_jobs_merge_in_the_very_first_round_and_only_the_last_writes(stage, practice):
    stage("test")
    stage("witness")
    assert stage.origin.git("branch", "--format=%(refname:short)") == "main"
    stage("land")
    assert len(stage.origin.landed()) == 1
    assert stage.origin.events("keyed")[0]["shared_machine"] is False
    assert practice.json("verify")["ok"]


def test_nothing_merges_without_the_witness(stage):
    stage("test")
    assert "witness stage has not run" in stage("land", expect=2).stdout
    assert stage.origin.landed() == []


def test_a_recipe_that_does_not_give_the_tree_is_refused_by_the_witness(stage, practice, index):
    index.release("alpha", "1.0.2")
    stage("test")
    edit(
        stage.folder / "proposals.json", lambda it: it["changes"][0]["steps"][0]["recipe"].update(pins=["alpha==1.0.2"])
    )
    stage("witness")
    stage("land")
    assert [(case["state"], case["clause"]) for case in practice.run().values()] == [("parked", "recipe")]


def test_a_verdict_that_was_edited_is_no_key(stage):
    stage("test")
    stage("witness")
    edit(
        stage.folder / "testimony.json", lambda it: next(iter(it["verdicts"].values()))["checks"][0].update(reason="x")
    )
    assert "not signed by the witness" in stage("land", expect=1).stderr
    assert stage.origin.landed() == []


def test_the_land_stage_derives_the_class_for_itself(stage):
    stage("test")
    edit(stage.folder / "proposals.json", lambda it: it["changes"][0]["steps"][0].update(powers=[]))
    stage("witness")
    assert "does not match" in stage("land", expect=1).stderr
    assert stage.origin.landed() == []


def test_a_base_that_moves_between_stages_voids_both_keys(stage, practice):
    stage("test")
    stage("witness")
    practice.commit({"a": "b"}, by="bot@example.org")
    practice.git("push", "--quiet", "origin", "main")
    stage("land")
    assert (stage.origin.landed(), stage.origin.events("keyed")) == ([], [])
