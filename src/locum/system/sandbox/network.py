"""A sandbox's own network, and the doors in it that lead to the proxy."""

import re
import socket
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from locum.rules.errors import BadInput
from locum.rules.text import one_line
from locum.system.sandbox import relay, settings
from locum.system.sandbox.addresses import Endpoint, endpoint_of
from locum.system.sandbox.proxy import Proxy
from locum.system.sandbox.toolchains import PYTHON
from locum.system.sandbox.walls import Walls

_LAUNCHER = "/locum/launcher.py"
_PROXY = Endpoint("127.77.0.1", 31280)
_MOST_CONNECTIONS = 256
_REGISTRY_FAULT = re.compile(
    r"\b(429 Too Many|500 Internal Server|502 Bad Gateway|503 Service|504 Gateway|5\d\d Server Error)"
    r"|\b(HTTP( error)?|status( code)?|code|returned error|Response Code):? \(?E?(429|5\d\d)\b|too many 5\d\d error"
    r"|\b(ETIMEDOUT|ESOCKETTIMEDOUT|ERR_SOCKET_TIMEOUT|ECONNRESET|ERR_PNPM_FETCH_(429|5\d\d))\b"
    r"|(operation|request|read|connection) timed out|(i/o|handshake|network) timeout|connection reset by peer",
    re.IGNORECASE,
)
_LOOPBACK_URL = re.compile(r"https?://(?:127\.0\.0\.1|localhost|\[::1\]):\d+")


class Network:
    def __init__(self, hosts: Iterable[str], stack: ExitStack, *, indexes: bool) -> None:
        self._settings = settings.read(indexes=indexes)
        self._listed = {*map(_listed, hosts), *self._settings.endpoints}
        self._proxy = Proxy(self._listed)
        self._address = _PROXY
        self._stack = stack
        self._dialling = threading.Lock()
        self._channel, self.inner_end = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))

        # A listed name gets a loopback address inside, so that clients which know nothing of proxies reach it too.
        names = sorted({host for host, _ in map(_listed, hosts) if not Endpoint(host, 0).literal})
        self._names = {name: f"127.77.{1 + number // 250}.{1 + number % 250}" for number, name in enumerate(names)}
        self._doors = {
            Endpoint(self._names.get(target.host) or str(target.literal), target.port): target
            for target in sorted(self._listed)
            if target.is_loopback or target.host in self._names
        }

    def furnish(self, walls: Walls) -> None:
        proxies = dict.fromkeys(
            ("HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), f"http://{self._address}"
        )
        proxies["NO_PROXY"] = "localhost,127.0.0.1,::1"
        walls.env |= self._settings.env | proxies | {name.lower(): proxies[name] for name in proxies if name[0] != "Y"}
        host, port = self._address
        java = " ".join(f"-D{s}.proxyHost={host} -D{s}.proxyPort={port}" for s in ("http", "https"))
        walls.env |= {"NODE_USE_ENV_PROXY": "1", "MAVEN_OPTS": java, "GRADLE_OPTS": java}
        walls.files |= self._settings.files | {_LAUNCHER: Path(__file__).with_name("launcher.py").read_bytes()}
        walls.files["/etc/hosts"] += "".join(f"{address} {name}\n" for name, address in self._names.items()).encode()
        walls.offer(self._settings.folders)

    def share(self, walls: Walls) -> None:
        """For a sandbox on the machine's own network, in place of `launcher` and `open`. Call it before `furnish`."""
        listener = socket.create_server((_PROXY.host, 0), backlog=1024)
        self._address = Endpoint(*listener.getsockname())
        self._stack.enter_context(relay.serving(listener, self._proxy.handle, _MOST_CONNECTIONS))
        walls.open_ports |= {self._address.port, *(one.port for one in self._listed if one.is_loopback)}

    def launcher(self, *, dials: bool) -> list[str]:
        doors = ",".join(f"{host} {port}" for host, port in (_PROXY, *self._doors))
        return [str(PYTHON), "-ISB", _LAUNCHER, str(self.inner_end.fileno()), "dials" * dials, doors]

    def open(self) -> None:
        """Call it once the launcher has been started."""
        self.inner_end.close()
        for target in (None, *self._doors.values()):
            if listener := self._receive():
                handle = partial(self._proxy.forward, target) if target else self._proxy.handle
                self._stack.enter_context(relay.serving(listener, handle, _MOST_CONNECTIONS))

    def dial(self, port: int) -> socket.socket:
        """Connects to a port of the sandbox's loopback."""
        with self._dialling:
            self._channel.send(b"?")
            connection = self._receive()
        if not connection:
            raise ConnectionRefusedError
        try:
            connection.connect(("127.0.0.1", port))
        except OSError:
            connection.close()
            raise
        return connection

    def _receive(self) -> socket.socket | None:
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            return None
        received = socket.socket(fileno=descriptors[0])
        received.set_inheritable(False)
        return received

    @property
    def unreachable(self) -> tuple[str, ...]:
        return tuple(map(str, sorted(self._proxy.unreachable)))

    def failed(self, output: str) -> bool:
        return bool(self._proxy.unreachable or _REGISTRY_FAULT.search(output))

    def remarks(self, output_of_failure: str) -> str:
        """What the proxy saw, which the command's own messages tend to hide."""
        # The sandbox has a loopback of its own, so a try at the machine's never comes past the proxy.
        mentioned = filter(None, map(endpoint_of, _LOOPBACK_URL.findall(output_of_failure)))
        blocked = self._proxy.blocked | {
            one for one in mentioned if one._replace(host=str(one.literal)) not in self._doors
        }
        lines = [f'{one} is closed to the sandbox. To open it, list "{one}" under `hosts`.' for one in sorted(blocked)]
        lines += [f"{one} could not be reached." for one in self.unreachable]
        return "".join(f"\nlocum: {one_line(line, 400)}" for line in lines[:5])


def _listed(text: str) -> Endpoint:
    if not (endpoint := endpoint_of(text)):
        raise BadInput(f"{text!r} under `hosts` is not a host and a port", 'Write it like "127.0.0.1:8000".')
    return endpoint
