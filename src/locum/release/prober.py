"""Asks running revisions for pages. A probe is never retried or redirected, and never outlasts its time limit."""

import asyncio
import ipaddress
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

import httpx

from locum.rules.canary import Answer, Canary, Judgement, Pair
from locum.rules.errors import BadInput
from locum.system import http

TIMEOUT = 5.0
OVERRUN = 120.0  # seconds that slow answers may add to a hold; a longer hold may double
NOBODY = Answer(0, 0.0)


class Prober:
    """For one thread. Made by `probing`."""

    def __init__(self, runner: asyncio.Runner, timeout: float) -> None:
        self._runner = runner
        self._timeout = timeout
        self._clients: dict[bool, httpx.AsyncClient] = {}
        self._stable_hangs = False
        self._stable_first = False

    def get(self, base: str, path: str, keep: Callable[[bytes], object] | None = None) -> Answer:
        """`keep` is given the body, piece by piece."""
        return self._runner.run(self._get(_join(base, path), keep))

    def pair(self, stable: str | None, candidate: str, path: str) -> Pair:
        if stable is None:
            return Pair(path, NOBODY, self.get(candidate, path))
        return self._runner.run(self._pair(stable, candidate, path))

    async def _pair(self, stable: str, candidate: str, path: str) -> Pair:
        # Whichever goes second waits a moment for the first, so they take turns.
        self._stable_first = not self._stable_first
        order = 1 if self._stable_first else -1
        urls = [_join(base, path) for base in (stable, candidate)]
        theirs, own = [asyncio.create_task(self._get(url)) for url in urls[::order]][::order]
        answer = await own
        # Waiting out a hung stable revision every time would starve its fix of probes.
        patience = 3 * answer.seconds + 0.05 if self._stable_hangs else None
        try:
            other = await asyncio.wait_for(theirs, patience)
        except TimeoutError:
            other = Answer(0, self._timeout, timed_out=True)
        self._stable_hangs = other.timed_out
        return Pair(path, other, answer)

    async def _get(self, url: httpx.URL, keep: Callable[[bytes], object] | None = None) -> Answer:
        client = self._client(_is_loopback(url.host))
        began = time.perf_counter()
        try:
            # One limit on the whole exchange: httpx's own start again with every byte that drips in.
            async with asyncio.timeout(self._timeout), client.stream("GET", url) as response:
                async for piece in response.aiter_raw():
                    if keep:
                        keep(piece)
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            return Answer(0, time.perf_counter() - began, isinstance(error, TimeoutError))
        finally:
            # Cookies ignore ports, so one revision's would be sent to the other.
            client.cookies.clear()
        return Answer(response.status_code, time.perf_counter() - began)

    def _client(self, loopback: bool) -> httpx.AsyncClient:
        if loopback not in self._clients:
            self._clients[loopback] = httpx.AsyncClient(
                verify=http.tls(),
                trust_env=not loopback,
                timeout=None,  # noqa: S113
                # A kept connection that the server is just closing would look like a failure.
                limits=httpx.Limits(max_keepalive_connections=0),
                headers={"User-Agent": "locum-canary", "Accept-Encoding": "identity", "Cache-Control": "no-cache"},
            )
        return self._clients[loopback]


@contextmanager
def probing(timeout: float = TIMEOUT) -> Iterator[Prober]:
    with asyncio.Runner() as runner:
        yield Prober(runner, timeout)


def compare(
    stable: str | None,
    candidate: str,
    paths: Sequence[str],
    probes: int,
    hold: float,
    *,
    timeout: float = TIMEOUT,
    tick: Callable[[], None] = lambda: None,
    seen: Callable[[Pair], None] = lambda _: None,
) -> Judgement:
    """Sends `probes` pairs, spread over `hold` seconds. `tick` is called before each, and every second in between.

    Pairs never overlap: on a server that answers one request at a time, a queue would pass for slowness.
    """
    canary = Canary(probes)
    began = time.monotonic()
    with probing(timeout) as prober:
        for number, path in enumerate(cycle(paths)):
            due = began + hold * number / max(probes - 1, 1)
            tick()
            while (wait := due - time.monotonic()) > 0:
                time.sleep(min(wait, 1))
                tick()
            if time.monotonic() > began + hold + max(hold, OVERRUN):
                break
            seen(pair := prober.pair(stable, candidate, path))
            if judgement := canary.add(pair):
                return judgement
    return canary.conclude()


def _join(base: str, path: str) -> httpx.URL:
    """An empty path leaves the address as it is."""
    try:
        url = httpx.URL(base)
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise httpx.InvalidURL("it needs http:// or https://, a host, and a port up to 65535")
        return httpx.URL(str(url.copy_with(query=None, fragment=None)).rstrip("/") + path) if path else url
    except (httpx.InvalidURL, UnicodeError) as error:
        raise BadInput(f"{base + path!r} is not an address to probe: {error}") from error


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
