import threading
import time

import pytest

from locum.release import prober
from locum.release.judge import judge
from locum.release.prober import compare, probing
from locum.rules.errors import BadInput
from tests.support.repository import locum
from tests.support.services import Service, drip, hang, hang_up, slow

pytestmark = pytest.mark.slow


def between(stable, candidate, probes=20, hold=0, paths=("/",), **options):
    with Service(stable) as old, Service(candidate) as new:
        return compare(old.url, new.url, paths, probes, hold, **options)


def well(request):
    return 200


def test_both_probes_of_a_pair_are_in_flight_together():
    meeting = threading.Barrier(2, timeout=4)

    def meet(request):
        meeting.wait()
        return 200

    assert between(meet, meet).verdict == "promote"


def test_an_idle_service_is_judged_on_probes_spread_over_the_hold():
    with Service() as old, Service() as new:
        began = time.monotonic()
        assert compare(old.url, new.url + "/base/", ("/a", "/b?c=d"), 21, 0.5).verdict == "promote"
    assert [request.path for request in new.asked[:3]] == ["/base/a", "/base/b?c=d", "/base/a"]
    assert len(old.asked) == len(new.asked) == 21
    assert new.asked[10].at - began >= 0.25
    assert new.asked[20].at - began >= 0.5


def cut_short(request):
    return 200, b"half", {"Content-Length": 100}


def garbage(request):
    request.wfile.write(b"\x00\xff not HTTP\r\n\r\n")


def endless(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not request.stopping.wait(0.001):
        request.wfile.write(b"x" * 4096)


@pytest.mark.parametrize("fault", [hang, drip, endless, hang_up, cut_short, garbage])
def test_a_candidate_that_never_finishes_an_answer_is_rolled_back(fault):
    judgement = between(well, fault, probes=600, timeout=0.3)
    assert (judgement.verdict, judgement.probes) == ("roll-back", 3)


@pytest.mark.parametrize("fault", [hang, drip])
def test_it_ends_when_both_sides_hang(fault):
    judgement = between(fault, fault, probes=600, timeout=0.05)
    assert (judgement.verdict, judgement.probes) == ("roll-back", 6)


def test_slow_answers_cannot_stretch_the_hold_without_end(monkeypatch):
    monkeypatch.setattr(prober, "OVERRUN", 0.3)
    judgement = between(slow(0.05), slow(0.05), probes=600)
    assert judgement.verdict == "inconclusive"
    assert judgement.probes < 10


def test_a_hung_stable_revision_does_not_starve_its_fix_of_probes(monkeypatch):
    monkeypatch.setattr(prober, "OVERRUN", 12)
    judgement = between(hang, well, timeout=1)
    assert (judgement.verdict, judgement.probes) == ("promote", 20)


def test_a_slower_candidate_is_rolled_back():
    assert "times as long" in between(well, slow(0.08), probes=100).reason


def test_a_candidate_cannot_pass_by_redirecting_to_a_healthy_service():
    with Service() as elsewhere:
        assert between(well, lambda request: (302, b"", {"Location": elsewhere.url})).verdict == "roll-back"
    assert not elsewhere.asked


def test_loopback_is_probed_without_the_proxy_and_without_cookies(monkeypatch):
    with Service() as proxy, Service(lambda request: (200, b"", {"Set-Cookie": "a=b"})) as service, probing() as asker:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "nothing.example")
        assert asker.get(service.url, "/").ok
        assert asker.get(service.url, "/").ok
    assert not proxy.asked
    assert [request.headers["Cookie"] for request in service.asked] == [None, None]


@pytest.mark.parametrize(
    ("status", "probes", "expected", "exit_status"),
    [(200, 20, '"promote"', 0), (500, 20, '"roll-back"', 1), (200, 2, '"inconclusive"', 1)],
)
def test_the_command_exits_zero_only_for_a_promotion(status, probes, expected, exit_status):
    with Service() as old, Service(lambda request: status) as new:
        options = ("--probes", probes, "--hold", "0s", "--json")
        done = locum("canary", old.url + "/health?x=1", new.url + "/health?x=1", *options, expect=exit_status)
    assert all(word in done.stdout for word in (f'"verdict": {expected}', '"probes"', '"reason"'))
    assert {request.path for request in new.asked} == {"/health?x=1"}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"hold": "5 minutes"}, "--hold"),
        ({"probes": 0}, "--probes"),
        ({"timeout": float("nan")}, "--timeout"),
        ({"paths": ["health"]}, "--path"),
        ({"candidate": "127.0.0.1:8000"}, "http://"),
        ({"candidate": "http://127.0.0.1:99999"}, "port"),
        ({"stable": "http://[::1"}, "not an address"),
    ],
)
def test_bad_arguments_are_named_before_any_probe(changes, named):
    with Service() as service:
        given = {"stable": service.url, "candidate": service.url, "paths": (), "probes": 20, "hold": "1s", "timeout": 5}
        with pytest.raises(BadInput, match=named):
            judge(**given | changes)
    assert not service.asked
