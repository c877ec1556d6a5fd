"""Proves the sandbox against files and servers made for the purpose."""

import os
import secrets
import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from locum.rules.errors import BadInput, Outage
from locum.system import folders
from locum.system.checkout import OUT, TREE
from locum.system.sandbox import Check, running
from locum.system.sandbox.running import Engine
from locum.system.sandbox.toolchains import PYTHON
from locum.system.sandbox.walls import Walls

_HOW_TO_GET_ONE = (
    "Locum needs Linux with user namespaces. On Ubuntu 24.04 or later, allow them with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In Docker, start the container with `--privileged`. "
    "On macOS or Windows, use a Linux virtual machine or WSL 2."
)
_STARTS = {
    "bubblewrap": "code runs, with a folder and a loopback of its own",
    "sandlock": "code runs under sandlock, the weaker sandbox, because bubblewrap cannot start",
}
# It prints the name of everything that worked.
_PROBE = f"""
import sys
from _socket import AF_INET, AF_UNIX, SOCK_DGRAM, socket

key, tcp, udp, path, name = sys.argv[1:]
own = socket()
own.bind(("127.0.0.2", 0))
own.listen()
for what, attempt in dict(
    inside=lambda: open("{OUT}/new", "w") and socket().connect(own.getsockname()),
    read=lambda: open(key),
    masked=lambda: open("{TREE}/private/key"),
    write=lambda: open("{TREE}/new", "w"),
    tcp=lambda: socket().connect(("127.0.0.1", int(tcp))),
    udp=lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"!", ("127.0.0.1", int(udp))),
    path=lambda: socket(AF_UNIX).connect(path),
    name=lambda: socket(AF_UNIX).connect("\\0" + name),
).items():
    try:
        attempt()
        print(what)
    except OSError:
        pass
"""


@cache
def require() -> Engine:
    engine, checks = _choose()
    if failed := next((check for check in checks if not check.passed), None):
        raise Outage(f"there is no working sandbox, so no project code was run: {failed.reason}", failed.hint)
    return engine


def run() -> list[Check]:
    return _choose()[1]


def _choose() -> tuple[Engine, list[Check]]:
    """Under sandlock, code can change the permissions of files that it cannot read, so the machine must not last."""
    checks = _run("bubblewrap")
    if checks[0].passed or sys.platform != "linux" or os.environ.get("LOCUM_THROWAWAY") != "true":
        return "bubblewrap", checks
    weaker = _run("sandlock")
    if not weaker[0].passed:
        weaker[0] = replace(weaker[0], reason=f"{checks[0].reason}; and with sandlock: {weaker[0].reason}")
    return "sandlock", weaker


def _run(engine: Engine) -> list[Check]:
    if sys.platform != "linux":
        return [Check("starts", False, "bubblewrap runs only on Linux", _HOW_TO_GET_ONE)]
    try:
        worked = _probe(engine)
    except (Outage, BadInput) as error:
        return [Check("starts", False, error.message, error.hint)]

    def closed(name: str, what: str, *attempts: str) -> Check:
        leaks = not worked.isdisjoint(attempts)
        return Check(name, not leaks, f"{what} {'can' if leaks else 'cannot'} be reached", _HOW_TO_GET_ONE * leaks)

    return [
        Check("starts", True, _STARTS[engine]),
        closed("files", "files outside the checkout", "read", "masked", "write"),
        closed("tcp", "the machine's TCP ports", "tcp"),
        closed("udp", "the machine's UDP ports", "delivered"),
        closed("unix", "the machine's Unix sockets", "path", "name"),
    ]


def _probe(engine: Engine) -> set[str]:
    with folders.scratch("selftest") as folder, ExitStack() as stack:
        key = folder / "tree/private/key"
        key.parent.mkdir(parents=True)
        key.touch()
        (folder / "out").mkdir()
        name = f"locum-{secrets.token_hex(8)}"
        path = f"/tmp/{name}"  # noqa: S108 - a socket's path must be short
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        for address in (path, f"\0{name}"):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        stack.callback(os.unlink, path)

        walls = Walls([key.parent], 16)
        walls.show(folder / "tree", TREE)
        walls.show(folder / "out", OUT, writable=True)
        ports = (str(server.getsockname()[1]) for server in (tcp, udp))
        out, err = bytearray(), bytearray()
        command = [str(PYTHON), "-ISBc", _PROBE, str(key), *ports, path, name]
        with running.start(walls, command, engine=engine) as probe:
            probe.watch(out.extend, err.extend, running.limits(probe, 60, 1024))
        worked = set(out.decode().split())
        if probe.process.returncode or "inside" not in worked:
            raise Outage(err.decode(errors="replace").strip() or "its probe did not run", _HOW_TO_GET_ONE)
        try:
            udp.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return worked
        return worked | {"delivered"}
