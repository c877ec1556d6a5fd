"""Traefik, which listens where users connect and shares their requests between revisions."""

import hashlib
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import msgspec

from locum.rules.errors import Outage
from locum.system import folders, toolbox
from locum.system.sandbox.addresses import Endpoint
from locum.targets.local import daemons
from locum.targets.local.revisions import Instance

_PATIENCE = 60
_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104


@dataclass(frozen=True)
class Front:
    folder: Path
    listen: Endpoint

    @property
    def reached_at(self) -> Endpoint:
        return self.listen._replace(host=_ANY.get(self.listen.host, self.listen.host))

    def require_port(self) -> None:
        if (running := self._running_at()) and running.port == self.listen.port:
            return
        try:
            socket.create_server(
                self.listen, family=socket.AF_INET6 if ":" in self.listen.host else socket.AF_INET
            ).close()
        except OSError as error:
            raise Outage(
                f"cannot listen on {self.listen}: {str(error.strerror).partition(' (')[0]}",
                "Stop whatever is using that port, or change `listen` under [release].",
            ) from error

    def route(self, stable: Instance, candidate: Instance | None = None, percent: int = 0) -> None:
        """Returns when Traefik is routing that way."""
        services = _services(stable, candidate, percent)
        # A route named after the rest shows, from outside, which routes are in force.
        mark = f"/.locum/{hashlib.sha256(repr(services).encode()).hexdigest()[:32]}"
        routes = {
            "routers": {
                "users": {"rule": "PathPrefix(`/`)", "service": "users"},
                "mark": {"rule": f"Path(`{mark}`)", "service": "noop@internal"},
            },
            "services": services,
            # With a connection for each request, a revision that has no connection has no request left, and
            # none is ever sent down a connection that the service is just closing.
            "serversTransports": {"fresh": {"maxIdleConnsPerHost": -1}},
        }
        (self.folder / "routes").mkdir(parents=True, exist_ok=True)
        _write(self.folder / "routes/routes.yml", {"http": routes})
        if self._running_at() != self.listen:
            self._start()
        traefik = daemons.started_in(self.folder)
        if not wait_for(lambda: status(self.reached_at, mark) == 418, _PATIENCE, lambda: traefik.alive):
            raise Outage(f"Traefik is not serving its routes on {self.listen}", daemons.tail(self.folder / "log", 600))

    def stop(self) -> None:
        daemons.started_in(self.folder).end(15)

    def _running_at(self) -> Endpoint | None:
        if not daemons.started_in(self.folder).alive:
            return None
        return msgspec.json.decode((self.folder / "listen.json").read_bytes(), type=Endpoint)

    def _start(self) -> None:
        traefik = toolbox.program("traefik")
        self.require_port()
        self.stop()
        entry = {
            "address": str(self.listen),
            # Whatever ends TLS in front of it is believed, if it is on this machine.
            "forwardedHeaders": {"trustedIPs": ["127.0.0.1", "::1"]},
        }
        settings = {
            "global": {"checkNewVersion": False, "sendAnonymousUsage": False},
            "entryPoints": {"users": entry},
            "providers": {"providersThrottleDuration": "10ms", "file": {"directory": "routes", "watch": True}},
            "log": {"level": "ERROR", "noColor": True},
        }
        _write(self.folder / "traefik.yml", settings)
        _write(self.folder / "listen.json", self.listen)
        (self.folder / "log").unlink(missing_ok=True)
        daemons.start(self.folder, (traefik, f"--configFile={self.folder / 'traefik.yml'}"), {}, self.folder / "log")


def _services(stable: Instance, candidate: Instance | None, percent: int) -> dict[str, Any]:
    def balancer(instance: Instance, **more: object) -> dict[str, Any]:
        return {"loadBalancer": {"servers": [{"url": instance.revision.url}], "serversTransport": "fresh", **more}}

    if not candidate:
        return {"users": balancer(stable)}
    lease = {"path": "/lease", "port": candidate.ports.keeper, "interval": "500ms", "timeout": "2s"}
    shares = [{"name": "stable", "weight": 100 - percent}, {"name": "trial", "weight": percent}]
    return {
        "users": {"weighted": {"services": shares}},
        "trial": {"failover": {"service": "candidate", "fallback": "stable"}},
        "stable": balancer(stable),
        "candidate": balancer(candidate, healthCheck=lease),
    }


def _write(file: Path, value: object) -> None:
    """JSON is YAML too."""
    content = msgspec.json.encode(value)
    if not file.exists() or file.read_bytes() != content:
        folders.replace_file(file, content)


def status(endpoint: Endpoint, path: str) -> int | None:
    """Straight to this machine, whatever proxy the environment names."""
    connection = HTTPConnection(*endpoint, timeout=2)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()


def wait_for(done: Callable[[], bool], seconds: float, hopeful: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline or not hopeful():
            return False
        time.sleep(0.03)
    return True
