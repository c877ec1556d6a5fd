"""The release path's order and failures. The real targets go through it in tests/targets/test_contract.py."""

import hashlib
import json
import time
from contextlib import ExitStack, contextmanager

import msgspec
import pytest

from locum.release import lease, rollout
from locum.release.rollout import roll_out
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Release
from locum.rules.rollouts import Rollout
from locum.targets.protocol import Artefact, Revision
from tests.support.services import Service, hang_up

pytestmark = pytest.mark.slow

SCRIPT = b"alert(1)"
HASH = hashlib.sha256(SCRIPT).hexdigest()


class Scripted:
    """A target whose revisions are small real servers, and which notes what it is asked."""

    def __init__(self, stack):
        self.stack, self.calls, self.faults = stack, [], {}
        self.staged = self.started = self.old = self.front = lambda request: 200
        self.sabotaged = lambda request: 503
        self.leased, self.share = True, 0
        self.stable = self._run("old", self._as("old"))
        self._address = self._run("front", self._as("front")).url

    def _as(self, part):
        return lambda request: getattr(self, part)(request)  # noqa: PLW0108 (a test may swap it later)

    def _run(self, name, answer):
        return Revision(name, "commit", self.stack.enter_context(Service(answer)).url)

    def _note(self, call):
        self.calls.append(call)
        if call in self.faults:
            raise self.faults[call]

    def permit(self):
        self._note("permit")

    def address(self):
        return self._address

    def serving(self):
        return self.stable

    def serving_seconds(self, start, end):
        raise Outage("no figure is to be had, which must change no verdict")

    def build(self, commit):
        self._note("build")
        return Artefact(commit, "somewhere", "sha256:1", {"dist/app.js": HASH})

    @contextmanager
    def stage(self, artefact):
        self._note("stage")
        yield self._run("staged", self.staged)

    def output(self, revision):
        return "noise\n" * 1000 + "\x1b[2JKeyError: 'PORT'"

    def start(self, artefact, *, sabotaged=False):
        self._note("sabotage" if sabotaged else "start")
        return self._run("bad", self.sabotaged) if sabotaged else self._run("new", self.started)

    @contextmanager
    def split(self, candidate, percent):
        self._note("split")
        self.share = percent
        yield lambda: self.leased

    def promote(self, candidate):
        self._note("promote")
        self.stable = candidate

    def restore(self):
        self.share = 0
        self._note("restore")


@pytest.fixture
def target(monkeypatch):
    monkeypatch.setattr(rollout, "FIRST_HOLD", 0)
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.01)
    with ExitStack() as stack:
        yield Scripted(stack)


def release(target, drill=False, **settings):
    settings = {"target": "local", "start": "true", "hold": "0s", "probes": 20, "startup": "0s"} | settings
    return roll_out(target, Release(**settings), "commit", permit=target.permit, drill=drill)


def restored(target):
    return target.stable.name == "old" and target.share == 0 and target.calls[-1] == "restore"


def test_the_old_revision_is_retired_only_after_the_new_one_has_the_traffic(target):
    result = release(target)
    assert " ".join(target.calls) == "restore build stage permit start permit split permit promote restore"
    assert (result.verdict, result.step, result.digest, result.revision) == ("promote", "canary", "sha256:1", "new")
    assert (result.probes, result.exposed, result.series[-1].probes) == (20, True, 20)
    assert msgspec.json.decode(msgspec.json.encode(result), type=Rollout) == result


def test_a_failed_analysis_always_rolls_back(target):
    target.started = lambda request: 500 if target.share == 10 else 200
    result = release(target)
    assert (result.verdict, result.step, result.probes, result.exposed) == ("roll-back", "canary", 3, True)
    assert restored(target)


def test_a_front_ends_early_errors_are_waited_out_before_any_traffic(target):
    early = iter([500, 500, 404, 200, 404, 500])

    def learning(request):
        status = next(early, 200)
        assert status == 200 or target.share == 0
        return status

    target.started = learning
    result = release(target, startup="30s")
    assert result.verdict == "promote"
    assert not any(point.candidate_failures for point in result.series)


def test_a_crash_looping_revision_ends_at_the_deadline_with_no_traffic(target):
    target.started = lambda request: 200 if request.number % 2 else None
    result = release(target, startup="1s")
    assert (result.verdict, result.step, result.exposed, result.output) == ("roll-back", "start", False, "")
    assert "split" not in target.calls
    assert restored(target)


def test_a_failed_smoke_test_keeps_the_end_of_the_output_and_never_reaches_production(target):
    target.staged = lambda request: 500 if request.path == "/b" else 200
    result = release(target, probe=("/a", "/b"))
    assert (result.verdict, result.step) == ("roll-back", "staging")
    assert "/b still gave status 500" in result.reason
    assert result.output.endswith("KeyError: 'PORT'")
    assert len(result.output) <= rollout.TAIL
    assert "\x1b" not in result.output
    assert "start" not in target.calls


@pytest.mark.parametrize(
    ("call", "step", "output"),
    [("build", "build", "log"), ("start", "start", ""), ("split", "canary", ""), ("promote", "canary", "")],
)
def test_a_targets_refusal_is_a_verdict_and_productions_output_is_not_kept(target, call, step, output):
    target.faults[call] = Refusal("release", "it broke", "log")
    result = release(target)
    assert (result.verdict, result.step, result.reason, result.output) == ("roll-back", step, "it broke", output)


@pytest.mark.parametrize("call", ["build", "stage", "start", "split", "promote"])
@pytest.mark.parametrize("fault", [Outage("down"), KeyboardInterrupt(), ZeroDivisionError()], ids=repr)
def test_any_exception_restores_the_stable_revision_and_blames_nobody(target, call, fault):
    target.faults[call] = fault
    with pytest.raises(type(fault)):
        release(target)
    assert restored(target)


def test_a_platform_that_cannot_be_reached_is_not_the_candidates_fault(target):
    target.staged = target.front = hang_up
    with pytest.raises(Outage):
        release(target)


@pytest.mark.parametrize("granted", [0, 1, 2])
def test_no_traffic_changes_once_authority_has_gone(target, granted):
    def permit():
        if target.calls.count("permit") == granted:
            raise Refusal("hold", "held")
        target.calls.append("permit")

    target.permit = permit
    with pytest.raises(Refusal, match="held"):
        release(target)
    assert [call in target.calls for call in ("start", "split", "promote")] == [granted > 0, granted > 1, False]
    assert restored(target)


def test_authority_is_checked_between_far_apart_probes(target, monkeypatch):
    monkeypatch.setattr(lease, "PERMIT_EVERY", 0.1)

    def started(request):
        if target.share:
            target.faults["permit"] = Refusal("hold", "held")
        return 200

    target.started = started
    with pytest.raises(Refusal, match="held"):
        release(target, hold="1w")
    assert restored(target)


@pytest.mark.parametrize("hold", ["0s", "1w"])
def test_a_lapsed_lease_is_inconclusive(target, hold):
    target.leased = False
    result = release(target, hold=hold)
    assert result.verdict == "inconclusive"
    assert "lease" in result.reason
    assert restored(target)


def test_the_lease_is_not_renewed_for_a_candidate_that_nobody_watches(target, monkeypatch):
    monkeypatch.setattr(lease, "UNWATCHED", 0.05)
    target.permit = lambda: time.sleep(0.5 if target.share else 0)
    assert release(target).verdict == "inconclusive"


def test_failing_to_retire_the_old_revision_does_not_lose_the_promotion(target):
    def started(request):
        target.faults["restore"] = Outage("down")
        return 200

    target.started = started
    assert release(target).verdict == "promote"


def test_a_fix_ships_while_the_stable_revision_is_down(target):
    target.old = target.front = hang_up
    assert release(target).verdict == "promote"


def test_a_first_deploy_needs_no_split_but_must_meet_the_absolute_limits(target):
    target.stable = None
    target.started = lambda request: 500 if request.number % 5 == 0 else 200
    result = release(target)
    assert (result.verdict, result.exposed, target.stable) == ("roll-back", False, None)
    target.started = lambda request: 200
    assert release(target).verdict == "promote"
    assert target.calls[-3:] == ["permit", "promote", "restore"]
    assert "split" not in target.calls


def site(manifest, script=SCRIPT):
    body = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    pages = {"/": (200, b""), "/version.json": (200, body), "/app.js": (200, script) if script else 404}
    return lambda request: pages.get(request.path, 404)


GOOD = {"commit": "commit", "files": {"app.js": HASH}}


@pytest.mark.parametrize(
    "manifest", [GOOD, b"\xef\xbb\xbf" + json.dumps(GOOD, indent=1).replace("\n", "\r\n").encode()]
)
def test_a_manifest_that_matches_the_build_passes(target, manifest):
    target.started = site(manifest)
    assert release(target, manifest="/version.json").verdict == "promote"


@pytest.mark.parametrize(
    ("served", "reason"),
    [
        (site(GOOD | {"commit": "older"}), "runs 'older'"),
        (site(GOOD, b"stale"), "/app.js as served differs"),
        (site(GOOD, None), "gave status 404"),
        (site(GOOD | {"files": {"app.js": hashlib.sha256(b"stale").hexdigest()}}, b"stale"), "not have in the build"),
        (site(GOOD | {"files": {"other.js": HASH}}), "not have in the build"),
        (site(b"<html>"), "not JSON"),
        (site({"commit": "commit"}), "`files`"),
        (site(b" " * (5 << 20)), "larger than the limit"),
        (lambda request: 200 if request.path == "/" else 404, "gave status 404"),
    ],
)
def test_a_revision_that_serves_something_else_gets_no_traffic(target, served, reason):
    target.started = served
    result = release(target, manifest="/version.json")
    assert (result.verdict, result.step, result.exposed) == ("roll-back", "manifest", False)
    assert reason in result.reason


def test_a_drill_shows_that_users_were_served_throughout(target):
    result = release(target, drill=True)
    assert (result.verdict, result.revision, result.exposed, result.drill.passed) == ("roll-back", "bad", False, True)
    assert result.drill.user_probes >= 20
    assert not {"split", "promote"} & set(target.calls)
    assert restored(target)


@pytest.mark.parametrize(
    ("part", "status", "reason"),
    [("started", 503, "something was left behind"), ("sabotaged", 200, "started after all"), ("front", 502, "failed")],
)
def test_a_drill_fails_on_a_leftover_setting_a_failed_sabotage_or_a_hurt_user(target, part, status, reason):
    setattr(target, part, lambda request: status)
    result = release(target, drill=True)
    assert not result.drill.passed
    assert reason in result.reason
    assert "split" not in target.calls


def test_a_drill_needs_a_live_release(target):
    target.stable = None
    with pytest.raises(BadInput, match="live"):
        release(target, drill=True)
