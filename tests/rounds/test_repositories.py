"""Repositories as people really have them."""

import shutil

import pytest

from locum.rounds.round import run
from locum.rules.errors import BadInput, Outage
from tests.support.practice import Practice
from tests.support.repository import locum


@pytest.mark.slow
def test_a_feature_branch_and_uncommitted_work_are_untouched_under_a_default_of_any_name(tmp_path, index):
    practice = Practice.create(tmp_path / "my project", "stable").furnish(index)
    practice.git("switch", "--create", "feature")
    practice.write({"uv.lock": "half edited", "staged": "x"})
    practice.git("add", "staged")
    hook = practice.path / ".git/hooks/reference-transaction"
    hook.write_text("#!/bin/sh\ntouch hook-ran\nexit 1\n")
    hook.chmod(0o755)
    before = practice.git("status", "--porcelain", "--branch")

    locum("-C", practice.path / "tests", "run")
    assert len(practice.landed("stable")) == 1
    assert (practice.tip("HEAD"), practice.git("status", "--porcelain", "--branch")) == (practice.start, before)
    assert (practice.path / "uv.lock").read_text() == "half edited"


@pytest.mark.slow
def test_a_checked_out_default_branch_waits_for_work_that_is_in_the_way_and_keeps_the_rest(practice, index):
    practice.furnish(index)
    practice.git("config", "merge.autoStash", "true")
    practice.write({"uv.lock": "half edited", "tests/test_alpha.py": "mine", "new": "x"})
    case = practice.run()["alpha-1"]
    assert (case["state"], practice.tip()) == ("waiting", practice.start)
    assert "uv.lock" in case["reason"]
    entries = practice.events()
    practice.run()
    assert practice.events() == entries

    practice.git("restore", "uv.lock")
    assert practice.states() == {"alpha-1": "merged"}
    assert practice.git("status", "--porcelain").splitlines() == ["M tests/test_alpha.py", "?? new"]


@pytest.mark.slow
def test_a_shallow_clone_works_from_its_origins_whole_history(practice, index):
    practice.furnish(index).commit({"a": "b"}, by="bot@example.org", days_ago=80)
    origin = practice.with_origin()
    shallow = origin.clone("shallow", "--depth=1")
    assert shallow.states() == {"alpha-1": "merged"}
    assert (len(origin.landed()), shallow.landed()) == (1, [])
    assert origin.clone("fresh").json("verify")["landed"] == 1


@pytest.mark.slow
def test_a_refused_push_lands_nothing_and_is_tried_again(practice, index):
    origin = practice.furnish(index).with_origin()
    hook = origin.path / "hooks/update"
    hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo protected branch; exit 1; }\n')
    hook.chmod(0o755)
    assert "protected branch" in practice.locum("run", expect=2).stderr
    assert (origin.landed(), origin.events("merged")) == ([], [])
    hook.unlink()
    assert practice.states() == {"alpha-1": "merged"}


def test_a_shallow_clone_with_no_origin_is_refused(practice):
    practice.found().commit()
    shallow = practice.clone("shallow", "--depth=1")
    shallow.git("remote", "remove", "origin")
    with pytest.raises(BadInput, match="shallow"):
        run(shallow.path)


def test_an_origin_that_cannot_be_read_is_no_silence(practice):
    shutil.rmtree(practice.found().with_origin().path)
    with pytest.raises(Outage):
        run(practice.path)


def test_a_mandate_that_is_not_pushed_is_missed_by_name(practice):
    practice.commit()
    practice.with_origin()
    with pytest.raises(BadInput, match=r"no MANDATE\.md on main in origin"):
        run(practice.found().path)


def test_deleting_the_caches_loses_nothing(practice, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    practice.found().locum("hold", env=cache)
    shutil.rmtree(tmp_path / "cache")
    assert practice.json("run", env=cache)["state"] == "held"


@pytest.mark.parametrize("command", ["run", "status", "verify", "hold", "history"])
def test_a_folder_without_git_or_commits_gets_a_clear_error(tmp_path, practice, command):
    assert "not in a git repository" in locum(command, "-C", tmp_path, expect=2).stderr
    assert "no commits" in practice.json(command, expect=2)["error"]
