"""The process beside each revision. It carries connections into the sandbox, and answers for the lease."""

import os
import resource
import signal
import socket
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from locum.rules.errors import LocumError
from locum.system.checkout import TREE, Checkout
from locum.system.git import Git
from locum.system.sandbox import addresses, relay, running, services
from locum.system.sandbox.job import Job
from locum.system.sandbox.network import Network
from locum.targets.local import builds
from locum.targets.local.revisions import DRAIN, SHUTDOWN, Instance

_PORT = 8080
_MOST_CONNECTIONS = 2048
_LOG_SIZE = 8 << 20
_LONGEST_LINE = 1 << 16


class Log:
    """Keeps the service's secrets off the disk even if it prints them."""

    def __init__(self, path: Path, secrets: list[str]) -> None:
        self._path = path
        lines = {line for secret in secrets for line in os.fsencode(secret).splitlines() if line.strip()}
        self._secrets = sorted(lines, key=len, reverse=True)
        self._pending = b""

    def write(self, chunk: bytes) -> None:
        text = self._pending + chunk
        for secret in self._secrets:
            text = text.replace(secret, b"***")
        # An unfinished line waits, since the rest of a secret may follow.
        cut = max(text.rfind(b"\n") + 1, len(text) - _LONGEST_LINE)
        self._pending = text[cut:]
        # A full disk must not take the service down.
        with suppress(OSError), self._path.open("ab") as file:
            file.write(text[:cut])
            if file.tell() > _LOG_SIZE:
                self._path.replace(self._path.with_suffix(".old"))


class Keeper:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._network: Network | None = None
        self._clients: set[socket.socket] = set()
        self._retired_at: float | None = None
        self._asked_at: float | None = None

    def run(self, service: socket.socket, questions: socket.socket) -> None:
        signal.signal(signal.SIGTERM, self._retire)
        with relay.serving(service, self._carry, _MOST_CONNECTIONS), relay.serving(questions, self._answer, 64):
            pause = 0.1
            while True:
                started = time.monotonic()
                self._serve()
                # A candidate's crash is for the canary to see, so only the stable revision is started again.
                if not self._instance.is_stable:
                    return
                pause = 0.1 if time.monotonic() - started > 60 else min(pause * 2, 10)
                until = time.monotonic() + pause
                while not self._retired_at and time.monotonic() < until:
                    time.sleep(0.1)
                if self._retired_at:
                    return

    def _serve(self) -> None:
        logs = [Log(self._instance.log, list(self._instance.secrets().values())) for _ in ("out", "err")]
        job = _job(self._instance)
        try:
            with job.started() as (sandbox, self._network):
                memory = running.limits(sandbox, float("inf"), job.project.memory_mb, every=2)
                limit = sandbox.watch(
                    lambda chunk: logs[0].write(chunk.replace(services.READY, b"")),
                    logs[1].write,
                    lambda: memory() or self._wind_down(sandbox),
                )
                ending = f"was stopped at its {limit} limit" if limit else f"exited with {sandbox.process.returncode}"
                if limit or sandbox.was_built():
                    with suppress(OSError):
                        self._instance.ending.write_text(ending)
        except LocumError as error:
            ending = f"could not be started: {error.message}"
        self._network = None
        logs[0].write(b"\n")
        logs[1].write(f"\nlocum: the service {ending}\n".encode())

    def _retire(self, *_: object) -> None:
        self._retired_at = self._retired_at or time.monotonic()

    def _wind_down(self, sandbox: running.Running) -> running.Limit | None:
        """Lets requests finish, then asks the service to end, then ends it."""
        owner = self._instance.plan.owner
        if owner and not owner.alive:
            self._retire()
        now = time.monotonic()
        if self._asked_at:
            return "time" if now - self._asked_at > SHUTDOWN else None
        # The short wait is for a request that Traefik had routed, and not yet sent.
        if self._retired_at and now - self._retired_at > (DRAIN if self._clients else 0 if owner else 0.3):
            self._asked_at = now
            # A shell would die at once, and take the sandbox down while the service is still saving its work.
            for member in sandbox.members()[1:]:
                with suppress(psutil.Error):
                    if member.name() != "sh":
                        member.terminate()
        return None

    def _dial(self) -> socket.socket | None:
        with suppress(OSError):
            return self._network.dial(_PORT) if self._network else None
        return None

    def _carry(self, client: socket.socket) -> None:
        self._clients.add(client)
        try:
            # While the stable revision is starting again, requests wait for it for a while.
            deadline = time.monotonic() + 5
            while not (server := self._dial()):
                if time.monotonic() > deadline or not self._instance.is_stable:
                    return
                time.sleep(0.05)
            with server:
                relay.join(client, server)
        finally:
            self._clients.discard(client)

    def _answer(self, client: socket.socket) -> None:
        client.settimeout(5)
        if client.recv(4096).startswith(b"GET /lease "):
            yes = self._instance.holds_lease
        else:
            with self._dial() or nullcontext() as server:
                yes = server is not None
        client.sendall(b"HTTP/1.1 %d \r\nConnection: close\r\nContent-Length: 0\r\n\r\n" % (200 if yes else 503))


def _job(instance: Instance) -> Job:
    plan, release = instance.plan, instance.plan.release
    data = f"{TREE}/{builds.data_place(release)}"
    hosts, secrets = release.hosts, instance.secrets()
    if plan.owner:
        # In staging, the tests' services and values stand in for production's.
        own = services.ports(plan.project.services)
        hosts = tuple(host for host in hosts if not ((to := addresses.endpoint_of(host)) and to.port in own))
        secrets = {name: value for name, value in plan.project.env.items() if name in release.secrets}
    build = instance.root / "builds" / plan.build
    return Job(
        project=replace(plan.project, env={}),
        checkout=Checkout(Git(build), plan.commit, build),
        command=release.start or "",
        services=bool(plan.owner),
        hosts=hosts,
        env=release.env | secrets | {"PORT": str(_PORT), "DATA_DIR": data, "LOCUM_COMMIT": plan.commit},
        shares={data: instance.data},
        hide=[instance.root, *map(Path, plan.hide)],
        sealed=True,
        copied_tools=builds.copied_tools(build),
    )


def main(root: str, name: str, *descriptors: str) -> None:
    # Each connection takes two descriptors.
    most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 1 << 16)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    service, questions = (socket.socket(fileno=int(descriptor)) for descriptor in descriptors)
    Keeper(Instance(Path(root), name)).run(service, questions)


if __name__ == "__main__":
    main(*sys.argv[1:])
