"""What is on disk about each revision. Locum and the revision's keeper both read it."""

import os
import socket
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from locum.rules.errors import BadInput
from locum.rules.mandate import Project, Release
from locum.system import folders, tenancy
from locum.targets.local import daemons
from locum.targets.local.daemons import Process
from locum.targets.protocol import Revision

# In seconds: how long a share of traffic lasts unrenewed, how long a retired revision may take over its last
# requests, and how long it then has to exit.
LEASE = 7
DRAIN = 30
SHUTDOWN = 10


class Plan(Struct, frozen=True):
    """How it was released, which is how it is started again. A staged one ends with its `owner`."""

    commit: str
    build: str
    project: Project
    release: Release
    hide: tuple[str, ...]
    owner: Process | None


class Ports(Struct, frozen=True):
    service: int = 0
    keeper: int = 0


@dataclass(frozen=True)
class Instance:
    root: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.root / "revisions" / self.name

    @property
    def log(self) -> Path:
        return self.root / "logs" / f"{self.name}.log"

    @property
    def data(self) -> Path:
        return (self.folder if self.plan.owner else self.root) / "data"

    @property
    def ending(self) -> Path:
        """How the service ended, if it did and was not started again."""
        return self.folder / "ending"

    @cached_property
    def plan(self) -> Plan:
        return msgspec.json.decode((self.folder / "plan.json").read_bytes(), type=Plan)

    @property
    def ports(self) -> Ports:
        return msgspec.json.decode(_read(self.folder / "ports.json") or "{}", type=Ports)

    @property
    def keeper(self) -> Process:
        return daemons.started_in(self.folder)

    @property
    def revision(self) -> Revision:
        return Revision(self.name, self.plan.commit, f"http://127.0.0.1:{self.ports.service}")

    @property
    def is_stable(self) -> bool:
        return stable(self.root) == self

    @property
    def holds_lease(self) -> bool:
        # The monotonic clock is the same for every process, and setting the date does not move it.
        return time.monotonic() < float(_read(self.folder / "lease") or 0)

    def lease(self, until: float) -> None:
        with suppress(FileNotFoundError):
            folders.replace_file(self.folder / "lease", str(until).encode())

    def secrets(self) -> dict[str, str]:
        names = () if self.plan.owner else self.plan.release.secrets
        if missing := [name for name in names if tenancy.secret(name) is None]:
            raise BadInput(f"release.secrets names {', '.join(missing)}, which is not set in Locum's environment")
        return {name: os.environ[name] for name in names}

    def start(self) -> None:
        self.secrets()
        self.lease(0)
        with _listener(self.ports.service) as service, _listener(0) as keeper:
            ports = Ports(service.getsockname()[1], keeper.getsockname()[1])
            folders.replace_file(self.folder / "ports.json", msgspec.json.encode(ports))
            keep = (service.fileno(), keeper.fileno())
            command = (sys.executable, "-Pm", "locum.targets.local.keeper", str(self.root), self.name, *map(str, keep))
            daemons.start(self.folder, command, os.environ, self.log, keep)


def create(root: Path, name: str, plan: Plan) -> Instance:
    instance = Instance(root, name)
    draft = instance.folder.with_name(f".{name}")
    draft.mkdir()
    (draft / "plan.json").write_bytes(msgspec.json.encode(plan))
    draft.rename(instance.folder)
    return instance


def stable(root: Path) -> Instance | None:
    name = _read(root / "stable")
    return Instance(root, name) if name else None


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except FileNotFoundError:
        return ""


def _listener(wanted: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", wanted), backlog=4096)
    except OSError:
        return socket.create_server(("127.0.0.1", 0), backlog=4096)
