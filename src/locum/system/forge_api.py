"""A forge's REST and GraphQL API: paging, rate limits and retries, with a token that goes to one host only."""

import re
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from locum.rules.errors import BadInput, Outage
from locum.rules.forge import TOKEN
from locum.rules.text import one_line
from locum.system import http
from locum.system.http import Reply

T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT = 120
MAX_PAGES = 1000
_MAX_REDIRECTS = 3
_NEXT = re.compile(r'<[^>?]*\?([^>]*)>\s*;\s*rel="next"')


def pause(seconds: float) -> None:
    """Every wait for a forge goes through here."""
    time.sleep(seconds)


def segment(name: str) -> str:
    """A name as one step of a path."""
    if name in {"", ".", ".."}:
        raise BadInput(f"{name!r} is not a name")
    return quote(name, safe="")


class Api:
    """`url` is where REST paths start. `variable` is the token's name in messages."""

    def __init__(self, url: str, token: str | None, *, headers: Mapping[str, str] = {}, variable: str = TOKEN) -> None:
        self.url = url
        self.token = (token or "").strip()
        if not re.fullmatch(r"[!-~]*", self.token):
            raise BadInput(f"{variable} holds a space or a character that no token has", "Copy the token again.")
        try:
            self.host = httpx.URL(url).netloc.decode()
        except httpx.InvalidURL as error:
            raise BadInput(f"{url} is not an address: {error}") from error
        self.calls = 0
        self._variable = variable
        self._headers = {"Accept": "application/json", **headers}
        if self.token:
            self._headers["Authorization"] = f"Bearer {self.token}"
        self._clock: float | None = None

    def now(self) -> float:
        """The forge's own time, as its replies gave it, and never ahead of it."""
        return time.time() if self._clock is None else self._clock + time.monotonic()

    def get(self, path: str, shape: type[T], **query: object) -> T:
        return self.read(self.call("GET", path, query=query), shape)

    def find(self, path: str, shape: type[T], absent: Collection[int] = (404,), **query: object) -> T | None:
        reply = self.call("GET", path, query=query, expect=absent)
        return None if reply.status in absent else self.read(reply, shape)

    def pages(self, path: str, shape: type[T], **query: object) -> Iterator[T]:
        for _ in range(MAX_PAGES):
            reply = self.call("GET", path, query=query)
            yield self.read(reply, shape)
            if not (following := _NEXT.search(reply.headers.get("link", ""))):
                return
            # Only the query is taken: behind a proxy a forge names another host, which must not get the token.
            query = {**query, **httpx.QueryParams(following[1])}
        raise Outage(f"{self.host} lists more than the limit of {MAX_PAGES} pages for {path}")

    def each(self, path: str, row: type[T], **query: object) -> Iterator[T]:
        for page in self.pages(path, list[row], **query):  # type: ignore[valid-type]
            yield from page

    def create(self, path: str, shape: type[T], **fields: object) -> T:
        return self.read(self.call("POST", path, json=_given(fields)), shape)

    def change(self, method: str, path: str, *, expect: Collection[int] = (), **fields: object) -> None:
        """A write that does no harm if it happens twice."""
        self.call(method, path, json=_given(fields) or None, repeatable=True, expect=expect)

    def graphql(self, query: str, shape: type[T], **variables: object) -> T:
        """A mutation is sent once. GitLab and GitHub both answer beside their REST API."""
        url = re.sub(r"/v\d+$", "", self.url) + "/graphql"
        body = {"query": query, "variables": variables}
        reply = self._exchange("POST", httpx.URL(url), body, None, repeatable=not query.startswith("mutation"))
        self._judge("POST", "/graphql", reply)
        answer = self.read(reply, _Answer)
        if answer.errors:
            raise Outage(f"{self.host} could not answer a GraphQL query: {self._shown(answer.errors[0].message)}")
        return self.read(Reply(reply.status, reply.headers, bytes(answer.data)), shape)

    def call(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] = {},
        json: object = None,
        content: bytes | None = None,
        repeatable: bool = False,
        expect: Collection[int] = (),
    ) -> Reply:
        """Raises unless the status is a success or in `expect`. Values of None are left out of the query."""
        if method != "GET" and not self.token:
            raise BadInput(f"nothing can be written to {self.host} without a token", f"Set {self._variable}.")
        self.calls += 1
        url = httpx.URL(self.url + path, params=_given(query))
        reply = self._exchange(method, url, json, content, repeatable=repeatable or method == "GET")
        if reply.status not in expect:
            self._judge(method, path, reply)
        return reply

    def read(self, reply: Reply, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            hint = "Check `kind` and `url` under [forge], and that no sign-in page stands in front of the API."
            raise Outage(f"{self.host} sent a reply that cannot be read: {self._shown(str(error))}", hint) from None

    def complaint(self, reply: Reply) -> str:
        """What the forge says is wrong."""
        with suppress(ValueError, msgspec.DecodeError):
            said = msgspec.json.decode(reply.body, type=dict[str, Any])
            parts = (said.get(key) for key in ("message", "error", "error_description", "errors"))
            if text := " ".join(str(part) for part in parts if part):
                return self._shown(text)
        return f"status {reply.status}"

    def _shown(self, text: str) -> str:
        return one_line(text.replace(self.token, "[token]") if self.token else text, 300)

    def _exchange(self, method: str, url: httpx.URL, json: object, content: bytes | None, *, repeatable: bool) -> Reply:
        waited = 0.0
        for attempt in range(1, ATTEMPTS + 1):
            wait: float = 2 ** (attempt - 1)
            asked = None
            try:
                reply = self._follow(method, url, json, content)
            except Outage as error:
                fault, again = self._shown(error.message), repeatable
            else:
                # A call that the rate limit turned away had no effect, so any call may be sent again.
                if (asked := self._limited(reply)) is not None:
                    wait, again = max(asked, wait), True
                    until = datetime.fromtimestamp(self.now() + wait, UTC)
                    fault = f"{self.host} limits the rate of calls until {until:%Y-%m-%d %H:%M} UTC"
                elif reply.status >= 500 or reply.status == 408:
                    fault, again = f"{self.host} failed at {method} {url.path}: {self.complaint(reply)}", repeatable
                else:
                    return reply
            waited += wait
            if not again or attempt == ATTEMPTS or waited > LONGEST_WAIT:
                break
            pause(wait)
        raise Outage(fault) if asked is None else Limited(fault)

    def _follow(self, method: str, url: httpx.URL, json: object, content: bytes | None) -> Reply:
        headers = self._headers | ({} if content is None else {"Content-Type": "application/octet-stream"})
        for _ in range(_MAX_REDIRECTS + 1):
            reply = http.request(
                method, str(url), headers=headers, json=json, content=content, attempts=1, follow=False, passing=()
            )
            if (stamp := _http_date(reply.headers.get("date", ""))) is not None:
                self._clock = max(stamp - time.monotonic(), self._clock or float("-inf"))
            if reply.status not in {301, 302, 303, 307, 308}:
                return reply
            moved = url.join(reply.headers.get("location", ""))
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                there = f"{moved.scheme}://{moved.netloc.decode()}"
                hint = "If the forge has moved there, change `url` under [forge]."
                raise BadInput(f"{self.host} redirects to {self._shown(there)}, which Locum does not follow", hint)
            url = moved
        raise Outage(f"{self.host} redirects {url.path} in a circle")

    def _limited(self, reply: Reply) -> float | None:
        """The seconds to wait, if this is a rate limit. GitHub's can be a 403."""
        headers = reply.headers
        spent = headers.get("x-ratelimit-remaining") == "0"
        hinted = spent or "retry-after" in headers or b"rate limit" in reply.body[:500].lower()
        if reply.status != 429 and not (reply.status == 403 and hinted):
            return None
        after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        if re.fullmatch(r"[0-9]{1,9}", after):
            return int(after)
        until = int(reset) if spent and re.fullmatch(r"[0-9]{1,10}", reset) else _http_date(after)
        return 60 if until is None else until - self.now()

    def _judge(self, method: str, path: str, reply: Reply) -> None:
        if reply.status < 300:
            return
        said, call = self.complaint(reply), f"{method} {path}"
        if reply.status in {401, 403} and not self.token:
            raise BadInput(f"{self.host} shows {path} only to those who sign in", f"Set {self._variable}.")
        if reply.status == 401:
            hint = f"It may have expired. Make a new one, and store it as {self._variable}."
            raise BadInput(f"{self.host} does not accept the token: {said}", hint)
        if reply.status == 403:
            hint = "Run `locum doctor` to see which rights the token lacks."
            raise BadInput(f"{self.host} does not let the token {call}: {said}", hint)
        if reply.status in {404, 410}:
            hint = f"Check `url` and `project` under [forge], and that {self._variable} may see the project."
            raise Missing(f"{self.host} has nothing at {path}: {said}", hint)
        raise BadInput(f"{self.host} refused {call}: {said}")


class Limited(Outage):
    """The forge's rate limit outlasted the wait."""


class Missing(BadInput):
    """It was deleted, never existed, or is hidden from this token. Forges do not say which."""


class _Error(msgspec.Struct):
    message: str


class _Answer(msgspec.Struct):
    data: msgspec.Raw = msgspec.Raw(b"null")
    errors: list[_Error] | None = None


def _given(values: Mapping[str, object]) -> dict[str, Any]:
    return {name: _written(value) for name, value in values.items() if value is not None}


def _written(value: object) -> object:
    return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if isinstance(value, datetime) else value


def _http_date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None
