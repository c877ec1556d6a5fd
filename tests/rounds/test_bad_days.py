"""Faults across whole rounds. Kills are in test_interruptions, and a forge's faults in test_forges."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from locum.forges.repository import Repository
from locum.rounds.round import run
from locum.rounds.status import status
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.system import folders, toolbox
from locum.system.signing import make_keys
from tests.support.signed import SignedHistory

pytestmark = pytest.mark.slow


def states(result):
    return [case.state for case in result.cases]


def test_a_full_disk_parks_nothing_and_the_message_says_what_to_do(practice, index):
    practice.furnish(index)
    for folder, size in (("projects", 4096), ("scratch", 16384), ("scratch", 65536)):
        small = ("--dev-bind", "/", "/", "--size", str(size), "--tmpfs", folders.cache(folder))
        command = [toolbox.program("bwrap"), *small, sys.executable, "-m", "locum", "run", "-C", practice.path]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        said = done.stdout + done.stderr
        assert (done.returncode, "disk is full" in said, "Traceback" in said) == (2, True, False), said
    assert (practice.landed(), practice.events("parked")) == ([], [])
    assert states(run(practice.path)) == ["merged"]
    practice.locum("verify")


def test_caches_full_of_rubbish_are_made_again(practice, index):
    practice.furnish(index, powers='dependency-patch = "assisted"')
    (case,) = run(practice.path).cases
    for path in folders.cache("projects", Repository.find(practice.path).identity).rglob("*"):
        if path.is_file() and not path.is_symlink() and "objects" in path.parts:
            path.unlink()
            path.write_bytes(b"rubbish")
    practice.locum("approve", case.id, case.commit)
    assert states(run(practice.path)) == ["merged"]
    practice.locum("verify")


def test_a_registry_that_is_down_leaves_the_case_open(practice, index):
    practice.furnish(index)
    index.__exit__()
    result = run(practice.path)
    assert (states(result), [setback.case for setback in result.setbacks]) == (["open"], ["alpha-1"])


def test_a_clock_that_jumps_past_the_term_and_back_leaves_it_stood_down(practice, index, later):
    practice.furnish(index)
    later(400)
    assert run(practice.path).state == "stood-down"
    later(0)
    result = run(practice.path)
    assert (result.state, practice.landed()) == ("stood-down", [])
    assert "only a changed mandate" in result.reason


def test_a_sign_of_life_counts_after_a_clock_was_ahead(practice, later):
    practice.found()
    run(practice.path)
    later(100)
    practice.commit()
    run(practice.path)
    later(0)
    practice.locum("leave")
    practice.commit()
    assert run(practice.path).state == "watching"


def test_nothing_is_started_that_the_term_might_cut_short(practice, index, monkeypatch):
    practice.furnish(index, until=datetime.now(UTC).date())
    monkeypatch.setattr("locum.system.clock.now", lambda: datetime.now(UTC).replace(hour=23, minute=45))
    result = run(practice.path)
    assert (result.state, states(result)) == ("acting", ["open"])


def test_a_force_push_that_drops_a_merged_fix_holds_locum_and_the_fix_comes_back_only_when_asked(practice, index):
    origin = practice.furnish(index).with_origin()
    assert states(run(practice.path)) == ["merged"]
    origin.git("update-ref", "refs/heads/main", practice.start)
    result = run(practice.path)
    assert (result.state, states(result), origin.landed()) == ("held", ["rolled-back", "open"], [])
    assert ("rewritten" in result.reason, result.cases[1].action) == (True, "locum resume")
    practice.locum("verify")

    practice.locum("resume")
    assert states(run(practice.path)) == ["rolled-back", "closed"]
    practice.locum("retry", "alpha-1")
    practice.locum("approve", "alpha-1", run(practice.path).cases[0].commit)
    assert run(practice.path).scan.flaws == 0
    assert (len(origin.landed()), len(origin.events("merged"))) == (1, 2)
    practice.locum("verify")


def test_a_rewritten_branch_takes_back_the_changes_that_it_lost_and_no_others(tmp_path):
    history = SignedHistory(more="")
    for case in ("bug-1", "bug-2"):
        history.tell(ev.Opened(case=case, lead=Lead(kind="bug", subject=case, name="bug", title="It fails")))
        history.merge(history.key(case, files={case: "mended"}, title="Mend it", powers=("bug-fix",)))
    project = history.save(tmp_path / "project")
    project.git("reset", "--hard", "HEAD^")
    project.git("commit", "--amend", "--reset-author", "--no-edit")
    assert states(status(project.path)) == ["merged", "rolled-back"]


def test_a_change_that_waits_is_keyed_again_under_rotated_keys_and_keeps_its_approval(practice, index):
    practice.furnish(index, powers='dependency-patch = "assisted"')
    (case,) = run(practice.path).cases
    practice.locum("approve", case.id, case.commit)
    shutil.rmtree(folders.home())
    assert "locum keys" in practice.locum("run", expect=2).stderr
    assert practice.landed() == []

    practice.commit({"MANDATE.md": practice.mandate(keys=make_keys())})
    assert states(run(practice.path)) == ["merged"]
    assert len(practice.events("keyed")) == 2
    practice.locum("verify")
