"""The repository that a command works on, and what Locum keeps for it on this machine."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from locum.forges.plain import PlainGit
from locum.forges.protocol import Forge
from locum.forges.repository import Repository
from locum.rules.forge import Forge as ForgeSettings
from locum.rules.mandate import Mandate
from locum.system import clock, folders, progress, tenancy
from locum.system.git import Git

if TYPE_CHECKING:
    from locum.forges.hosts.protocol import Host
    from locum.system.workshop import Workshop


@dataclass
class Site:
    """`host` is the forge's API, once a round that has its token has connected."""

    repository: Repository
    git: Git
    forge: Forge
    package_cache: Path | None
    host: "Host | None" = None
    _connected: ForgeSettings | None = None

    @classmethod
    def open(cls, directory: Path, *, for_witness: bool = False) -> "Site":
        """The witness shares neither the clone nor the package cache of the stage that it checks."""
        repository = Repository.find(directory)
        git = repository.own_clone("witness" if for_witness else "round")
        cache = None if for_witness else folders.cache("projects", repository.identity, "packages")
        return cls(repository, git, PlainGit(repository, git), cache)

    def connect(self, settings: ForgeSettings | None) -> None:
        if settings == self._connected:
            return
        self.host, self.forge = None, PlainGit(self.repository, self.git)
        if settings:
            from locum.forges.hosted import Hosted
            from locum.forges.hosts import open_host

            self.repository.require_origin(settings)
            self.host = open_host(settings, tenancy.forge_token(settings.url))
            self.forge = Hosted(self.repository, self.git, settings, self.host)
        self._connected = settings

    def clone_afresh(self) -> None:
        """For a clone that is damaged. It is only a cache."""
        shutil.rmtree(self.git.path, ignore_errors=True)
        self.git = self.repository.own_clone(self.git.path.stem)
        self.forge, self.host, self._connected = PlainGit(self.repository, self.git), None, None

    def workshop(self, mandate: Mandate, *, builds: bool = True) -> "Workshop":
        from locum.system.sandbox import Sandbox
        from locum.system.workshop import Workshop

        if builds:
            self.forge.fetch_tags()
        hidden = (self.repository.top, self.repository.git_folder)
        return Workshop(self.git, mandate, Sandbox(mandate.project, cache=self.package_cache, hide=hidden), clock.now())

    @property
    def handoff(self) -> Path:
        return self.repository.notes / "handoff"

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One round at a time in one clone. Between clones, the ledger's branch decides."""
        import fcntl

        self.repository.notes.mkdir(exist_ok=True)
        lock = os.open(self.repository.notes / "round.lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                with progress.step("Waiting for the round that is already running here"):
                    fcntl.flock(lock, fcntl.LOCK_EX)
            folders.sweep_scratch()
            yield
        finally:
            os.close(lock)
