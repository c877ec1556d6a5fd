"""Rounds that are killed, and rounds that race."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from locum.rounds import people
from locum.rounds.round import run
from locum.rounds.verifying import verify
from locum.system.git import Git
from tests.support.practice import Practice

pytestmark = pytest.mark.slow

# Kills itself, with no chance to clean up, just before its Nth git command that others can see or that passes a stage.
_DYING = """
import os, signal, sys
from locum.cli import main
from locum.system.git import Git

left, attempt = int(sys.argv.pop(1)), Git.attempt

def counted(self, *args, **options):
    global left
    left -= args[0] in ("push", "merge", "bundle")
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
    return attempt(self, *args, **options)

Git.attempt = counted
main()
"""


def assert_merged_once(practice, home):
    assert (len(home.landed()), len(home.events("merged"))) == (1, 1)
    assert home.events("tripped") == []
    assert verify(practice.path).ok


@pytest.mark.parametrize("with_origin", [False, True])
def test_a_round_killed_before_any_effect_is_finished_by_the_next(practice, index, tmp_path, with_origin):
    practice.furnish(index)
    for step in range(1, 20):
        copy = Practice(shutil.copytree(practice.path, tmp_path / f"{step}/project"))
        home = copy.with_origin() if with_origin else copy
        dying = subprocess.run([sys.executable, "-c", _DYING, str(step), "run"], cwd=copy.path, check=False)
        assert [case.state for case in run(copy.path).cases] == ["merged"]
        assert_merged_once(copy, home)
        assert copy.git("status", "--porcelain") == ""
        if dying.returncode != -signal.SIGKILL:
            break
    assert (dying.returncode, step > 6) == (0, True)


def test_a_round_killed_while_its_tests_run_is_finished_by_the_next(practice, index):
    practice.furnish(index)
    command = [sys.executable, "-m", "locum", "run"]
    with subprocess.Popen(command, cwd=practice.path, stderr=subprocess.PIPE, start_new_session=True) as dying:
        assert any(b"Testing" in line for line in dying.stderr)
        os.killpg(dying.pid, signal.SIGKILL)
    practice.run()
    assert_merged_once(practice, practice)


@pytest.mark.parametrize("clones", [1, 2])
def test_two_rounds_at_once_merge_once(practice, index, clones):
    origin = practice.furnish(index).with_origin()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Practice.run, [practice, practice if clones == 1 else origin.clone("other")]))
    assert_merged_once(practice, origin)


@pytest.mark.parametrize("interruption", ["hold", "push"])
def test_a_hold_or_a_push_at_the_last_moment_stops_the_merge(practice, index, monkeypatch, interruption):
    origin = practice.furnish(index).with_origin()
    elsewhere, attempt = origin.clone("elsewhere"), Git.attempt

    def interrupted(self, *args, **options):
        if args[0] == "push" and any(word.endswith(":refs/heads/main") for word in args):
            if interruption == "hold":
                people.hold(elsewhere.path, "")
            else:
                elsewhere.commit({"a": "b"})
                elsewhere.git("push", "--quiet")
        return attempt(self, *args, **options)

    monkeypatch.setattr(Git, "attempt", interrupted)
    assert run(practice.path).state == {"hold": "held", "push": "watching"}[interruption]
    assert origin.landed() == []
    assert len(origin.events("not-merged")) == 1
