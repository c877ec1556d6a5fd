"""The API client, against a loopback server that says what each test needs."""

import time

import pytest

from locum.forges.hosts.github import addresses
from locum.rules.errors import BadInput, Outage
from locum.system import forge_api
from locum.system.forge_api import Api
from tests.support.hosts_front import Front, Reply

TOKEN = "a-secret-token"


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(forge_api, "pause", (waited := []).append)
    return waited


@pytest.fixture
def serve(waits):
    """Replies are given in turn, and the last for ever."""
    fronts = []

    def start(*replies, token=TOKEN):
        queue = list(replies)
        fronts.append(front := Front(lambda _: queue.pop(0) if len(queue) > 1 else queue[0]))
        return Api(f"{front.url}/api/v4", token), front

    yield start
    for front in fronts:
        front.stop()


def test_a_link_or_redirect_to_another_host_is_not_followed(serve):
    _, other = serve(Reply(200, [9]))
    link = f'<{other.url}/api/v4/rows?page=1>; rel="prev", <{other.url}/api/v4/rows?page=2&after=a%2Bb>; rel="next"'
    api, front = serve(Reply(200, [1], {"Link": link}), Reply(200, [2]))
    assert list(api.each("/rows", int, state="all")) == [1, 2]
    assert front.calls[1].query == {"state": "all", "page": "2", "after": "a+b"}
    api, _ = serve(Reply(302, b"", {"Location": f"{other.url}/api/v4/rows"}))
    with pytest.raises(BadInput, match=f"redirects to {other.url}"):
        api.get("/rows", list)
    assert other.calls == []


def test_a_moved_project_is_followed_on_the_same_host_and_not_for_ever(serve):
    moved = Reply(307, b"", {"Location": "/api/v4/new"})
    api, front = serve(moved, Reply(201, 5), moved)
    assert api.create("/old", int, title="T") == 5
    assert (front.calls[1].method, front.calls[1].path, front.calls[1].json) == ("POST", "/api/v4/new", {"title": "T"})
    with pytest.raises(Outage, match="circle"):
        api.get("/old", int)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (Reply(429, b"", {"Retry-After": "17"}), 17),
        (Reply(429, b"", {"Retry-After": "soon"}), 60),
        (Reply(403, b"", {"Retry-After": "3"}), 3),
        (Reply(403, {"message": "You have exceeded a secondary rate limit"}), 60),
    ],
)
def test_a_rate_limit_is_waited_out(serve, waits, limit, seconds):
    api, _ = serve(limit, Reply(201, 1))
    assert (api.create("/rows", int), waits) == (1, [seconds])


def test_a_long_rate_limit_and_a_lasting_fault_end_the_call(serve, waits):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 3000}
    with pytest.raises(Outage, match=r"limits the rate of calls until 20\d\d"):
        serve(Reply(403, b"", spent))[0].get("/rows", int)
    assert waits == []
    api, front = serve(Reply(502, b"<html>"))
    with pytest.raises(Outage, match="GET /api/v4/rows: status 502"):
        api.get("/rows", int)
    assert (len(front.calls), waits) == (4, [1, 2, 4])


@pytest.mark.parametrize(
    ("status", "error"), [(400, BadInput), (401, BadInput), (403, BadInput), (404, BadInput), (500, Outage)]
)
def test_an_error_names_the_cause_and_never_the_token(serve, status, error):
    api, _ = serve(Reply(status, {"message": f"no good: {TOKEN}\x1b[2J"}))
    with pytest.raises(error, match=r"no good: \[token\]") as caught:
        api.get("/rows", int)
    assert TOKEN not in caught.value.message + caught.value.hint
    assert "\x1b" not in caught.value.message


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"", b'{"rows": []}', b'["\xff"]'])
def test_a_reply_of_another_shape_is_no_empty_list(serve, body):
    with pytest.raises(Outage, match="cannot be read"):
        list(serve(Reply(200, body))[0].each("/rows", str))


def test_a_token_is_taken_as_it_is_pasted(serve):
    api, front = serve(Reply(200, 1), token=f" {TOKEN}\r\n")
    api.get("/rows", int)
    assert front.calls[0].headers["authorization"] == f"Bearer {TOKEN}"
    with pytest.raises(BadInput, match="no token has") as caught:
        serve(Reply(200, 1), token=f"{TOKEN}\nmore")
    assert TOKEN not in caught.value.message


def test_graphql_is_retried_and_its_errors_are_not_data(serve):
    api, front = serve(Reply(500), Reply(200, {"data": {"n": 1}}), Reply(200, {"errors": [{"message": "No field"}]}))
    assert api.graphql("{ n }", dict[str, int], id="7") == {"n": 1}
    assert (front.calls[1].path, front.calls[1].json) == ("/api/graphql", {"query": "{ n }", "variables": {"id": "7"}})
    with pytest.raises(Outage, match="No field"):
        api.graphql("{ n }", dict)


def test_githubs_addresses():
    assert addresses("https://github.com/") == ("https://api.github.com", "https://uploads.github.com")
    assert addresses("https://acme.ghe.com")[0] == "https://api.acme.ghe.com"
    assert addresses("https://github.com.example")[0] == "https://github.com.example/api/v3"
