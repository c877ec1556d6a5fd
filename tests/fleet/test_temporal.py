import socket
import zlib
from collections import Counter
from contextlib import ExitStack

import pytest
from temporalio.client import WorkflowExecutionStatus

from locum.fleet.members import key_of
from locum.fleet.temporal import schedules
from locum.rounds.verifying import verify
from tests.support import fleets, temporal
from tests.support.advisories import flaw, publish
from tests.support.fleets import fleet, has_ended, outcomes, round_of, start, waiter
from tests.support.index import Index, Server
from tests.support.practice import Practice
from tests.support.repository import locum
from tests.support.temporal import until

pytestmark = pytest.mark.slow

# So rare that every round in a test is one that the test asked for.
PACE = ("--every", "5000w", "--watch", "5000w", "--patience", "6s")
ROUNDS = "WorkflowType = 'locum-round'"


@pytest.fixture
def server(tmp_path):
    with temporal.served(tmp_path) as running:
        yield running


@pytest.fixture
def hire(server, tmp_path):
    """Starts a worker. All share one log."""
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "workers.log").open("a"))

        def worker(*listed):
            process = stack.enter_context(start("work", "--temporal", server.address, "--jobs", "2", *listed, log=log))
            stack.callback(process.kill)
            return process

        yield worker


def settled(server, total):
    def runs():
        found = server.runs(ROUNDS)
        return len(found) >= total and all(run.status == WorkflowExecutionStatus.COMPLETED for run in found) and found

    return until(runs, f"the end of {total} rounds")


def history(server, run):
    return server.ask(lambda client: client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()).events


def watch(server):
    before = len(server.runs("WorkflowType = 'locum-watch'"))
    server.ask(lambda client: client.get_schedule_handle("locum/default/advisories").trigger())
    done = "WorkflowType = 'locum-watch' AND ExecutionStatus = 'Completed'"
    until(lambda: len(server.runs(done)) > before, "a look at the advisories")


def test_two_workers_serve_fifty_and_a_killed_one_loses_and_repeats_nothing(server, hire, tmp_path):
    with Index() as index:
        busy = Practice.create(tmp_path / "busy").furnish(index).with_origin()
        # The worker dies when the upgrade has landed and its round does not know it yet.
        hook = busy.path / "hooks/post-receive"
        hook.write_text(
            f"#!/bin/sh\ngrep -q refs/heads/main || exit 0\necho $$ > {tmp_path}/landed\nexec sleep 300\n",
        )
        hook.chmod(0o755)
        others = fleets.copies(fleets.project(tmp_path / "shop", "alpha==1.0.0\n"), tmp_path, 49)
        (tmp_path / "fleet.txt").write_text("\n".join(one.path.as_uri() for one in (busy, *others)))
        listed = ("--list", tmp_path / "fleet.txt")
        workers = [hire(*listed), hire(*listed)]
        assert len(fleet("schedule", "--temporal", server.address, *PACE, *listed)["added"]) == 50

        pushing = waiter(tmp_path / "landed")
        round_ = round_of(pushing)
        (doomed,) = [one for one in workers if one.pid in [parent.pid for parent in round_.parents()]]
        server.ask(lambda client: client.get_schedule_handle(f"locum/default/{key_of(str(busy.path))}").trigger())
        doomed.kill()
        until(lambda: has_ended(round_) and has_ended(pushing), "the end of the dead worker's round")
        runs = settled(server, 50)

    assert len(runs) == 50
    assert Counter(outcomes(fleet("status", "--temporal", server.address)).values()) == {"done": 50}
    (retried,) = [run for run in runs if key_of(str(busy.path)) in run.id]
    (second,) = [each.activity_task_started_event_attributes for each in history(server, retried) if _began(each)]
    assert second.attempt > 1
    assert not second.identity.startswith(f"{doomed.pid}@")
    assert len(busy.landed()) == len(busy.events("keyed")) == len(busy.events("merged")) == 1
    assert "locum/" not in busy.git("branch").replace("locum/ledger", "")
    assert verify(tmp_path / "busy").ok
    assert all(one.events() == others[0].events() for one in others)
    assert len(others[0].events("opened")) == 1
    log = (tmp_path / "workers.log").read_text()
    assert log.count("serves 50 repositories") == 2


def _began(event):
    return event.HasField("activity_task_started_event_attributes")


def test_an_advisory_wakes_its_repositories_and_the_history_holds_no_secret(server, hire, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2-granted")
    shop, api = fleets.project(tmp_path / "shop"), fleets.project(tmp_path / "api", "beta==1.0.0\n")
    (loud,) = fleets.copies(api, tmp_path, 1)
    (loud.path / "hooks").mkdir()
    (loud.path / "hooks/pre-receive").write_text("#!/bin/sh\necho hunter2-printed\nexit 1\n")
    (loud.path / "hooks/pre-receive").chmod(0o755)
    at = ("--temporal", server.address)
    with Server() as empty:
        private = f"http://ada:hunter2-password@{empty.endpoint}/acme/private.git"
        listed = [f"{shop.path} secrets: SHOP_KEY", api.path, loud.path.as_uri(), private]
        worker = hire(*listed)
        fleet("schedule", *at, *PACE, *listed)
        first = {run.run_id for run in settled(server, 4)}
    until(lambda: len(server.ask(lambda client: schedules._members(client, "default"))) == 4, "the listing")

    publish(flaw("TEST-1", "alpha", "1.0.1"))
    watch(server)
    (woken,) = [run for run in settled(server, 5) if run.run_id not in first]
    assert key_of(str(shop.path)) in woken.id
    assert len(shop.events("opened")) == 1
    assert [one["flaws"] for one in fleet("where", "alpha", *at)["places"]] == [["TEST-1"]]

    recorded = b""
    everything = server.runs() + server.runs("TemporalNamespaceDivision = 'TemporalScheduler'")
    assert len(everything) >= 11
    for event in (event for run in everything for event in history(server, run)):
        recorded += event.SerializeToString()
        for payload in event.activity_task_completed_event_attributes.result.payloads:
            recorded += zlib.decompress(payload.data) if payload.data[:1] == b"x" else b""
    assert b'acme/private","outcome":"outage"' in recorded
    assert b"hunter2" not in recorded
    log = (tmp_path / "workers.log").read_text()
    assert "hunter2-printed" in log
    assert "hunter2-password" not in log

    changed = fleet("schedule", *at, *PACE, shop.path)
    assert (changed["added"], changed["kept"], len(changed["removed"])) == ([], [str(shop.path)], 3)
    assert str(shop.path) in fleet("unschedule", *at)["removed"]
    assert "no fleet called" in locum("fleet", "status", *at, expect=2).stderr
    assert "nowhere" in locum("fleet", "work", *at, shop.path, env={"TEMPORAL_NAMESPACE": "nowhere"}, expect=2).stderr
    worker.terminate()
    assert (worker.communicate()[0].split(), worker.returncode) == ([b"{", b'"rounds":', b"5", b"}"], 0)


def test_a_server_that_is_down_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"{address} cannot be reached" in locum("fleet", "status", "--temporal", address, expect=2).stderr
