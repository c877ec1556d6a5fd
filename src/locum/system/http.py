"""One HTTP client, with the time limits, size limits and retries that every caller needs."""

import os
import ssl
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import httpx
import stamina

from locum.rules.errors import Outage
from locum.system import tally

MAX_REPLY = 64 << 20
_PASSING = (429, 500, 502, 503, 504)

stamina.instrumentation.set_on_retry_hooks([])


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class _TryAgain(Exception):
    pass


@cache
def tls() -> ssl.SSLContext:
    # httpx would ignore the system's trust store, which is where a company's own authority lives.
    return ssl.create_default_context() if os.name != "posix" or _system_roots() else httpx.create_ssl_context()


def _system_roots() -> bool:
    paths = ssl.get_default_verify_paths()
    return bool(paths.cafile or paths.capath)


@cache
def client() -> httpx.Client:
    return httpx.Client(verify=tls(), timeout=httpx.Timeout(60, connect=10), headers={"User-Agent": "locum"})


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    content: bytes | None = None,
    into: IO[bytes] | None = None,
    limit: int = MAX_REPLY,
    attempts: int = 3,
    follow: bool = True,
    passing: Collection[int] = _PASSING,
) -> Reply:
    """Any status but a passing fault is the caller's to judge. With `into`, the body goes to that file.

    A lost reply is retried like any other fault, so pass `attempts=1` for a call that must not happen twice.
    """
    shown = httpx.URL(url).copy_with(userinfo=b"", query=None)
    try:
        for attempt in stamina.retry_context((httpx.TransportError, _TryAgain), attempts=attempts, timeout=None):
            call = client().stream(method, url, headers=headers, json=json, content=content, follow_redirects=follow)
            with attempt, call as response:
                if response.status_code in passing:
                    raise _TryAgain(f"status {response.status_code}")
                chunks: list[bytes] = []
                if into:
                    into.seek(0)
                    into.truncate()
                _drain(response.iter_bytes(), into.write if into else chunks.append, limit, str(shown))
    except (httpx.HTTPError, _TryAgain) as error:
        raise Outage(f"{shown} did not answer: {error}") from error
    return Reply(response.status_code, response.headers, b"".join(chunks))


def _drain(chunks: Iterable[bytes], write: Callable[[bytes], object], limit: int, url: str) -> None:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        tally.add("network-bytes", len(chunk))
        if size > limit:
            raise Outage(f"{url} sent more than the limit of {limit >> 20} MiB")
        write(chunk)
