"""Whole rounds to production, on real processes behind Traefik."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from tests.support.practice import WORKS

pytestmark = pytest.mark.slow

_APP = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import alpha, beta


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(os.environ["LOCUM_COMMIT"].encode())


assert not hasattr(alpha, "crashes") and not hasattr(beta, "crashes")
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
"""
FAILS_WHEN_SERVED = WORKS + "crashes = True\n"


@pytest.fixture
def service(practice, index):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listen = f"127.0.0.1:{listener.getsockname()[1]}"

    def deploy(hold="1s", **terms):
        release = f'[release]\ntarget = "local"\nstart = ".venv/bin/python app.py"\nlisten = "{listen}"\n'
        practice.furnish(
            index, ["alpha", "beta"], files={"app.py": _APP}, more=f'{release}hold = "{hold}"\nprobes = 20', **terms
        )
        practice.locum("deploy")
        return practice

    def serving():
        with urllib.request.urlopen(f"http://{listen}", timeout=10) as reply:
            return reply.read().decode()

    practice.serving = serving
    yield deploy
    practice.locum("deploy", "--stop")


def test_fixes_merged_together_go_live_in_one_release_and_a_drill_leaves_it_serving(service):
    practice = service()
    assert practice.serving() == practice.start
    assert practice.states() == {"alpha-1": "live", "beta-1": "live"}
    assert practice.serving() == practice.tip()
    assert [event["purpose"] for event in practice.events("releasing")] == ["deploy", "release"]

    entries = practice.events()
    practice.run()
    assert practice.events() == entries
    assert practice.json("drill", "canary")["ok"]
    assert (practice.serving(), practice.json("status")["levels"]["dependency-patch"]) == (practice.tip(), "hands-off")
    assert practice.json("verify")["ok"]


def test_a_supervised_change_waits_for_an_approval_of_its_commit(service):
    practice = service(powers='dependency-patch = "supervised"')
    cases = practice.run()
    assert [case["state"] for case in cases.values()] == ["waiting", "waiting"]
    assert (len(practice.landed()), practice.serving()) == (2, practice.start)
    assert practice.json("run")["scan"] | {"dates": 0} == {
        "locks": ["uv.lock"],
        "flaws": 0,
        "live": 2,
        "image": None,
        "dates": 0,
        "warnings": [],
    }

    practice.locum("approve", "alpha-1", cases["alpha-1"]["commit"])
    assert practice.states() == {"alpha-1": "live", "beta-1": "waiting"}
    assert practice.serving() == cases["alpha-1"]["commit"]


def test_a_bad_release_is_halved_rolled_back_reverted_and_not_tried_again(service, index):
    practice = service()
    index.release("beta", "1.0.1", code=FAILS_WHEN_SERVED)
    result = practice.json("run")
    cases = {case["id"]: case for case in result["cases"]}
    assert [case["state"] for case in cases.values()] == ["live", "rolled-back", "merged"]
    assert (cases["incident-1"]["kind"], result["levels"]["dependency-patch"]) == ("incident", "assisted")
    assert practice.serving() == cases["alpha-1"]["commit"]
    assert practice.tip("main^{tree}") == practice.tip(f"{cases['alpha-1']['commit']}^{{tree}}")

    entries = practice.events()
    practice.run()
    assert practice.events() == entries
    assert practice.json("verify")["landed"] == 3


@pytest.mark.parametrize("how", ["hold", "kill"])
def test_a_release_that_is_held_or_killed_mid_canary_leaves_the_stable_revision(service, how):
    practice = service(hold="60s")
    command = [sys.executable, "-m", "locum", "run"]
    with subprocess.Popen(command, cwd=practice.path, stderr=subprocess.PIPE, start_new_session=True) as round_:
        assert any(b"% of traffic" in line for line in round_.stderr)
        time.sleep(1)
        if how == "kill":
            os.killpg(round_.pid, signal.SIGKILL)
        practice.locum("hold")
        round_.communicate()
    result = practice.json("run")
    assert [case["state"] for case in result["cases"]] == ["merged", "merged"]
    assert result["levels"]["dependency-patch"] == "hands-off"
    assert practice.events("released")[-1]["verdict"] == {"hold": "called-off", "kill": "inconclusive"}[how]
    assert {practice.serving() for _ in range(40)} == {practice.start}


_PUBLISH = """\
[release]
target = "publish"
version = "uv version --bump patch --no-sync"
publish = '''test "$TOKEN $LOCUM_TAG" = "right v1.0.1"'''
secrets = ["TOKEN"]
"""


def test_a_library_gets_a_version_through_both_keys_then_a_tag_and_is_never_published_twice_unasked(practice, index):
    practice.furnish(index, more=_PUBLISH)
    cases = practice.run(env={"TOKEN": "wrong"})
    assert (cases["release-1"]["state"], cases["release-1"]["clause"]) == ("parked", "release.publish")
    assert practice.landed() == ["Upgrade alpha from 1.0.0 to 1.0.1", "Release 1.0.1"]
    assert practice.tip("v1.0.1") == practice.tip()

    assert practice.states(env={"TOKEN": "right"})["release-1"] == "parked"
    practice.locum("retry", "release-1")
    assert practice.states(env={"TOKEN": "right"}) == {"alpha-1": "live", "release-1": "live"}
    assert practice.json("verify")["landed"] == 2
