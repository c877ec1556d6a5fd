"""Faults across whole rounds. Kills are in test_interruptions, and a forge's faults in test_forges."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from locum.forges.repository import Repository
from locum.rounds.round import run
from locum.system import folders, toolbox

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
