"""The repository that a command works on, and what Locum keeps for it on this machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from locum.forges.plain import PlainGit
from locum.forges.protocol import Forge
from locum.forges.repository import Repository
from locum.rules.mandate import Mandate
from locum.system import clock, folders, progress
from locum.system.git import Git

if TYPE_CHECKING:
    from locum.system.workshop import Workshop


@dataclass(frozen=True)
class Site:
    repository: Repository
    git: Git
    forge: Forge
    package_cache: Path | None

    @classmethod
    def open(cls, directory: Path, *, for_witness: bool = False) -> "Site":
        """The witness shares neither the clone nor the package cache of the stage that it checks."""
        repository = Repository.find(directory)
        git = repository.own_clone("witness" if for_witness else "round")
        cache = None if for_witness else folders.cache("projects", repository.identity, "packages")
        return cls(repository, git, PlainGit(repository, git), cache)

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
