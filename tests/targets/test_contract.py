"""What every target must do, asked through the release path."""

import socket
import threading
from contextlib import contextmanager

import httpx
import pytest

from locum.release import rollout
from locum.release.rollout import roll_out
from locum.rules.errors import Refusal
from locum.rules.mandate import Project, Release
from locum.targets import open_target
from tests.support.google import cloud, settings  # noqa: F401
from tests.support.repository import a_mandate
from tests.support.shop import shop

pytestmark = pytest.mark.slow


class Site:
    """Every call makes a new target, as every round does."""

    def __init__(self, repository, release, opener):
        self.repository, self.release = repository, release
        self.target = lambda: opener(repository.workshop(a_mandate(project=Project(), release=release)))

    def ship(self, files, permit=lambda: None, drill=False):
        return roll_out(self.target(), self.release, self.repository.commit(files), permit=permit, drill=drill)

    def pages(self, path="/", times=20):
        with httpx.Client(base_url=self.target().address(), trust_env=False) as client:
            return {client.get(path).text for _ in range(times)}

    @contextmanager
    def visited(self):
        address, replies, done = self.target().address(), [], threading.Event()

        def visit():
            with httpx.Client(trust_env=False) as client:
                while not done.wait(0.02):
                    try:
                        reply = client.get(address)
                        replies.append((reply.status_code, reply.text))
                    except httpx.HTTPError as error:
                        replies.append((0, repr(error)))

        visitor = threading.Thread(target=visit)
        visitor.start()
        try:
            yield replies
        finally:
            done.set()
            visitor.join()


@pytest.fixture(params=["local", "cloud-run"])
def site(request, repository, tmp_path, monkeypatch):
    """A site on which "one" is live."""
    monkeypatch.setattr(rollout, "FIRST_HOLD", 0)
    common = {"target": request.param, "hold": "0s", "probes": 20, "secrets": ("KEY",)}
    if request.param == "local":
        monkeypatch.setenv("KEY", "hunter2")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            listen = f"127.0.0.1:{spare.getsockname()[1]}"
        release = Release(start="python3 -S app.py", listen=listen, **common)
        site = Site(repository, release, lambda shop: open_target(shop, tmp_path / "service"))
    else:
        google = request.getfixturevalue("cloud")
        google.secrets["shop-KEY"] = "hunter2"
        site = Site(repository, Release(cloud_run=settings(), **common), google.target)
    try:
        assert site.target().serving() is None
        first = site.ship(shop("one"))
        assert first.verdict == "promote", first
        yield site
    finally:
        if request.param == "local":
            site.target().stop()


def test_a_release_replaces_the_one_before_with_no_failed_request(site):
    with site.visited() as replies:
        result = site.ship(shop("two"))
    assert (result.verdict, result.exposed) == ("promote", True), result
    assert {(200, "one")} <= set(replies) <= {(200, "one"), (200, "two")}
    assert site.pages() == {"two"}
    serving = site.target().serving()
    assert (serving.name, serving.commit) == (result.revision, site.repository.git("rev-parse", "HEAD"))
    assert site.pages("/env/LOCUM_COMMIT", 1) == {serving.commit}
    assert site.pages("/env/KEY", 1) == {"hunter2"}


def test_each_kind_of_bad_release_leaves_the_stable_revision_serving(site):
    stable = site.target().serving()
    # Only production has the secret.
    for step, bad in [
        ("staging", shop("bad", before="raise SystemExit(1)")),
        ("start", shop("bad", before="assert 'KEY' not in os.environ")),
        ("canary", shop("bad", fails="Page.served > 8")),
        ("canary", shop("bad", fails="Page.served > 8 and os._exit(1)")),
    ]:
        result = site.ship(bad)
        assert (result.verdict, result.step, result.exposed) == ("roll-back", step, step == "canary"), result
        assert site.target().serving() == stable
        assert site.pages() == {"one"}


def test_a_drill_reaches_no_user_and_does_not_break_the_next_release(site):
    result = site.ship({}, drill=True)
    assert (result.verdict, result.exposed, result.drill.passed) == ("roll-back", False, True), result
    assert site.ship(shop("two")).verdict == "promote"


def test_losing_authority_during_the_hold_restores_the_stable_revision(site):
    def permit():
        if "two" in site.pages(times=40):
            raise Refusal("hold", "a maintainer set a hold")

    with pytest.raises(Refusal, match="set a hold"):
        site.ship(shop("two"), permit)
    assert site.pages() == {"one"}


def test_a_fix_ships_while_the_stable_revision_is_down(site):
    falls = "(path == '/fall' and not seen.add(path)) or seen"
    assert site.ship(shop("ill", before="seen = set()", fails=falls)).verdict == "promote"
    site.pages("/fall", 1)
    result = site.ship(shop("well"))
    assert (result.verdict, "absolute limits" in result.reason) == ("promote", True), result
    assert site.pages() == {"well"}
