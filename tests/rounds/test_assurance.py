"""What upstream's tests and reach change about a real upgrade's way to production."""

import socket
import uuid
from types import SimpleNamespace

import pytest

from locum.advisories import Advisories
from locum.rounds.assurance import assessed
from locum.rounds.round import run
from locum.rules import levels
from locum.rules.changes import Step
from locum.rules.dependencies import Finding, Move
from locum.rules.mandate import Release
from locum.rules.usage import Meter
from tests.support.advisories import flaw, publish
from tests.support.practice import WORKS
from tests.support.releases import python_shop, with_source

pytestmark = pytest.mark.slow

_APP = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import proved, untested


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
"""
_NAMES = ("idle", "proved", "untested")


@pytest.fixture
def service(practice, index):
    """`idle` is never imported, and only the fix of `proved` comes with a test."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listen = f"127.0.0.1:{listener.getsockname()[1]}"
    release = f'[release]\ntarget = "local"\nstart = ".venv/bin/python app.py"\nlisten = "{listen}"\n'
    practice.furnish(
        index, _NAMES, files={"app.py": _APP}, autonomy="earned", more=f'{release}hold = "1s"\nprobes = 20'
    )
    index.borrow("pytest")
    old = {"proved/__init__.py": WORKS}
    new = {
        "proved/__init__.py": "def greet(name):\n    return 'Hello, ' + name.strip('<>')\n",
        "tests/test_it.py": "import proved\ndef test_cve_2025_0001(): assert '<' not in proved.greet('<b>')\n",
        "README": uuid.uuid4().hex,
    }
    with_source(index, "proved", {"1.0.0": old, "1.0.1": new})
    publish(*(flaw(f"CVE-2025-000{number}", name, "1.0.1") for number, name in enumerate(_NAMES)))
    practice.locum("deploy")
    yield practice
    practice.locum("deploy", "--stop")


def test_every_upgrade_merges_but_only_one_that_is_proved_or_cleared_ships_unwatched(service, monkeypatch):
    # Earning the level takes six releases, which test_levels.py covers.
    monkeypatch.setattr(levels, "_earned", lambda *_: levels.Standing("hands-off", "it was earned"))

    cases = {case.id: case for case in run(service.path).cases}

    assert len(service.landed()) == 3
    assert {name: case.state for name, case in cases.items()} == {
        "idle-1": "live",
        "proved-1": "live",
        "untested-1": "waiting",
    }
    assert "CVE-2025-0002 is neither proved fixed nor cleared" in cases["untested-1"].reason
    told = {name: service.json("explain", f"{name}-1") for name in _NAMES}
    assert {name: [proof["proof"] for proof in told[name]["proofs"]] for name in _NAMES} == {
        "idle": [],
        "proved": ["advisory"],
        "untested": ["none"],
    }
    assert [one["reach"] for one in told["idle"]["flaws"]] == ["cleared"]


@pytest.mark.parametrize(("new", "cap"), [("1.1", "CVE-2025-0001 is neither proved fixed nor cleared"), (None, "")])
def test_an_index_that_is_down_only_lowers_the_level_and_a_dropped_package_needs_no_proof(repository, index, new, cap):
    publish(flaw("CVE-2025-0001", "sieve", "1.1"))
    index.down = True
    base = repository.commit({"requirements.txt": f"-i {index.url}\nsieve==1.0\n", "app.py": "import sieve"})
    release = Release(target="local", start="python app.py")
    shop = python_shop(repository, index, release=release, powers={"dependency-minor": "hands-off"})
    bench = SimpleNamespace(shop=shop, advisories=Advisories(), suites=SimpleNamespace(untested=lambda *_: []))
    fixed = Finding(
        ecosystem="PyPI", package="sieve", version="1.0", ids=("CVE-2025-0001",), fixed="1.1", file="requirements.txt"
    )
    step = Step(
        case="sieve-1",
        commit=base,
        title="Upgrade sieve",
        powers=("dependency-minor",),
        fingerprint="",
        moves=(Move("PyPI", "sieve", "1.0", new),),
        fixes=(fixed,),
    )
    assert assessed(bench, base, step, Meter(shop.mandate.agents)).cap == cap
