"""The only way out of a sandbox: an HTTP proxy that judges each address before it connects to it."""

import base64
import re
import socket
import threading
import time
from collections.abc import Collection
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

import psutil

from locum.system.sandbox import relay
from locum.system.sandbox.addresses import Address, Endpoint, endpoint_of, is_off_limits, plain

_MAX_HEAD = 1 << 16
_PATIENCE = 15
_ANSWERS_LAST = 30
_REQUEST = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*", re.ASCII)
_FOR_THIS_HOP = ("connection:", "keep-alive:", "proxy-")


class _Denied(Exception):
    """Its text is the status line to answer with."""


class Proxy:
    """Serves one sandbox, and remembers what it refused and what it could not reach."""

    def __init__(self, listed: Collection[Endpoint]) -> None:
        self._listed = listed
        self._parents = getproxies_environment()
        self._answers: dict[Endpoint, tuple[float, list[str]]] = {}
        self._asking: dict[Endpoint, threading.Lock] = {}
        self.blocked: set[Endpoint] = set()
        self.unreachable: set[Endpoint] = set()

    def admitted(self, target: Endpoint) -> list[str] | None:
        """Its addresses, or None if it is closed to a sandbox."""
        addresses, own = self._addresses(target), _own_addresses()
        closed = target not in self._listed and any(is_off_limits(address, own) for address in addresses)
        return None if closed else addresses

    def _addresses(self, target: Endpoint) -> list[str]:
        """Some tools connect anew for each package, and a resolver stalls for seconds on such a flood of questions."""
        with self._asking.setdefault(target, threading.Lock()):
            until, addresses = self._answers.get(target, (0, []))
            if not addresses or time.monotonic() > until:
                addresses = _resolve(target)
                self._answers[target] = time.monotonic() + _ANSWERS_LAST, addresses
            return addresses

    def forward(self, target: Endpoint, client: socket.socket) -> None:
        """Plain TCP to a listed endpoint."""
        try:
            server = self._tunnel(target)
        except _Denied:
            return
        with server:
            relay.join(client, server)

    def handle(self, client: socket.socket) -> None:
        try:
            first, *headers = _head(client)
            request = _REQUEST.fullmatch(first)
            target = endpoint_of(request[2]) if request else None
            if not request or not target or not all(map(_HEADER.fullmatch, headers)):
                raise _Denied("400 Bad Request")
            if request[1] == "CONNECT":
                with self._tunnel(target) as server:
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    relay.join(client, server)
            else:
                self._pass_on(client, target, request, headers)
        except _Denied as denial:
            client.sendall(_encode(f"HTTP/1.1 {denial}", "Connection: close", "Content-Length: 0"))

    def _tunnel(self, target: Endpoint) -> socket.socket:
        parent = self._parent("https", target)
        server = self._connect(target, parent)
        if parent:
            server.sendall(_encode(f"CONNECT {target} HTTP/1.1", f"Host: {target}", *_credentials(parent)))
            try:
                if not re.match(r"\S+ 2\d\d", _head(server)[0]):
                    raise ConnectionRefusedError
            except OSError:
                server.close()
                raise self._outage(target) from None
        return server

    def _pass_on(self, client: socket.socket, target: Endpoint, request: re.Match[str], headers: list[str]) -> None:
        url = urlsplit(request[2])
        if url.scheme != "http":
            raise _Denied("400 Bad Request")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        kept = [header for header in headers if not header.lower().startswith(_FOR_THIS_HOP)] + ["Connection: close"]
        parent = self._parent("http", target)
        if not parent:
            with self._connect(target, None) as server:
                server.sendall(_encode(f"{request[1]} {path} {request[3]}", *kept))
                relay.join(client, server)
            return

        # The parent would obey a second request on this connection, so it gets exactly one.
        framing = [line.lower() for line in kept if line.lower().startswith(("content-length:", "transfer-encoding:"))]
        length = re.fullmatch(r"(?:content-length: *([0-9]{1,15}))?", "".join(framing))
        if not length:
            raise _Denied("411 Length Required")
        with self._connect(target, parent) as server:
            server.sendall(_encode(f"{request[1]} http://{target}{path} {request[3]}", *kept, *_credentials(parent)))
            left = int(length[1] or 0)
            while left and (chunk := client.recv(min(left, _MAX_HEAD))):
                server.sendall(chunk)
                left -= len(chunk)
            server.settimeout(None)
            relay.pour(server, client)

    def _parent(self, scheme: str, target: Endpoint) -> SplitResult | None:
        url = self._parents.get(scheme) or self._parents.get("all")
        if not url or target.is_loopback or proxy_bypass(str(target)):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")

    def _connect(self, target: Endpoint, parent: SplitResult | None) -> socket.socket:
        addresses = self.admitted(target)
        if addresses is None:
            self.blocked.add(target)
            raise _Denied("403 Not listed under hosts in the mandate")
        # Never by name, which could resolve differently a second time.
        routes = [Endpoint(address, target.port) for address in addresses]
        if parent:
            routes = list(filter(None, [endpoint_of(parent.geturl())])) if parent.scheme == "http" else []
        for route in routes:
            try:
                server = socket.create_connection(route, _PATIENCE)
            except OSError:
                continue
            self.unreachable.discard(target)
            return server
        raise self._outage(target)

    def _outage(self, target: Endpoint) -> _Denied:
        self.unreachable.add(target)
        return _Denied("502 Bad Gateway")


def _resolve(target: Endpoint) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(*target, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return [str(target.literal)] if target.literal else []


def _own_addresses() -> set[Address]:
    internet = (socket.AF_INET, socket.AF_INET6)
    return {plain(one.address) for some in psutil.net_if_addrs().values() for one in some if one.family in internet}


def _credentials(parent: SplitResult) -> list[str]:
    if parent.username is None:
        return []
    secret = f"{unquote(parent.username)}:{unquote(parent.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(secret.encode()).decode()}"]


def _encode(*lines: str) -> bytes:
    return "\r\n".join((*lines, "", "")).encode("latin-1")


def _head(peer: socket.socket) -> list[str]:
    """Leaves whatever follows the blank line unread."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        ahead = peer.recv(_MAX_HEAD, socket.MSG_PEEK)
        if not ahead or len(head) > _MAX_HEAD:
            raise ConnectionAbortedError
        end = (head + ahead).find(b"\r\n\r\n")
        head += peer.recv(len(ahead) if end < 0 else end + 4 - len(head))
    return head.decode("latin-1").split("\r\n")[:-2]
