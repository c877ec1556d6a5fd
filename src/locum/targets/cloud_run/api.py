"""Calls to Google's APIs, and waiting for them to take effect."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import msgspec

from locum.rules.errors import Outage
from locum.rules.text import one_line
from locum.system import http

ROOT = "https://{api}.googleapis.com"
LONGEST_PAUSE = 3.0

Json = dict[str, Any]


class Rejected(Outage):
    """`status` is Google's name for the error, such as NOT_FOUND. It is never the candidate's fault."""

    def __init__(self, message: str, status: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Google:
    token: Callable[[], str]
    root: str = ROOT

    def call(
        self,
        api: str,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        query: Mapping[str, str] = {},
        attempts: int = 3,
    ) -> Json:
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        reply = http.request(
            method,
            f"{self.root.format(api=api)}/{path}?{urlencode(query)}".removesuffix("?"),
            headers={"Authorization": f"Bearer {self.token()}", "Content-Type": kind},
            content=msgspec.json.encode(body) if isinstance(body, dict) else body,
            attempts=attempts,
        )
        try:
            answer = msgspec.json.decode(reply.body, type=Json)
        except msgspec.DecodeError as error:
            raise Outage(f"Google answered {method} {path} with status {reply.status} and no JSON") from error
        if reply.status != 200:
            fault = answer.get("error", {})
            message = one_line(fault.get("message", f"status {reply.status}"), 400)
            raise Rejected(f"Google refused {method} {path}: {message}", fault.get("status", ""))
        return answer


def poll(read: Callable[[], Json], finished: Callable[[Json], bool], seconds: float) -> Json:
    """The first reading that is finished, or the last one when the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not finished(reading := read()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
    return reading
