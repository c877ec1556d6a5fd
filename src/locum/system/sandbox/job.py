"""One command in one sandbox."""

import errno
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from locum.rules.errors import Outage
from locum.rules.mandate import Project, duration
from locum.rules.text import one_line
from locum.system import folders, toolbox
from locum.system.checkout import HOME, OBJECTS, OUT, TREE, Checkout
from locum.system.sandbox import Finished, caches, running, selftest, services
from locum.system.sandbox.running import MAX_OUTPUT, Engine, Running
from locum.system.sandbox.walls import SCRATCH, Walls

if TYPE_CHECKING:
    from locum.system.sandbox.network import Network

# Through a shell, a missing folder or program is the command's failure and not the sandbox's.
_ENTER = ("/bin/sh", "-c", 'cd "$1" && shift && exec "$@"', "sh")


@dataclass(frozen=True, kw_only=True)
class Job:
    """`hosts` is None for no network. `shares` are mounts that can be written.

    A `sealed` job serves a finished build: it changes nothing of its checkout, gets neither the history nor the
    package indexes, and Locum can connect to its ports. `copied_tools` is their prefix, and a copy to show there.
    """

    project: Project
    checkout: Checkout
    command: str | Sequence[str]
    cwd: str | None = None
    hosts: Sequence[str] | None = None
    services: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    mounts: Mapping[str, Path] = field(default_factory=dict)
    shares: Mapping[str, Path] = field(default_factory=dict)
    hide: Sequence[Path] = ()
    cache: Path | None = None
    fills_cache: bool = False
    read_only: bool = False
    sealed: bool = False
    copied_tools: tuple[Path, Path] | None = None

    def run(self, seconds: float | None) -> Finished:
        if seconds is None:
            seconds = duration(self.project.timeout).total_seconds()
        out, err = bytearray(), bytearray()
        with self.started() as (sandbox, network):
            started = time.monotonic()
            limits = running.limits(sandbox, seconds, self.project.memory_mb, out, err)
            stopped_by = sandbox.watch(out.extend, err.extend, limits)
            took = time.monotonic() - started
            unserved = bool(self._services) and not out.startswith(services.READY)
            if self._services and not unserved:
                del out[: len(services.READY)]
            stdout, stderr = (output[:MAX_OUTPUT].decode(errors="replace") for output in (out, err))
            if not stopped_by and not sandbox.was_built():
                raise Outage("the sandbox could not be built, or was ended from outside", stderr[-600:].strip())
            if not stopped_by and unserved:
                raise Outage("the project's services did not start", stderr[-600:].strip())
        status = sandbox.process.returncode
        if status:
            self._require_room(stdout + stderr)
        if not network:
            return Finished(status, stdout, stderr, took, stopped_by)
        failure = f"{stdout[-8000:]}\n{stderr[-8000:]}" if status else ""
        stderr += network.remarks(failure)
        return Finished(status, stdout, stderr, took, stopped_by, network.failed(failure), network.unreachable)

    def _require_room(self, output: str) -> None:
        """A failure on a full disk says nothing about the code. Its output alone is not believed."""
        free = shutil.disk_usage(self.checkout.folder).free
        if free < 16 << 20 or (free < 1 << 30 and folders.advice(output)):
            name = one_line(self.command if isinstance(self.command, str) else self.command[0], 100)
            raise Outage(f"the disk filled up while `{name}` ran", folders.advice(os.strerror(errno.ENOSPC)))

    @contextmanager
    def started(self) -> Iterator[tuple[Running, "Network | None"]]:
        engine = selftest.require()
        if self.sealed and engine == "sandlock":
            raise Outage("a released service needs bubblewrap, which cannot start here")
        with ExitStack() as stack:
            walls = self._walls(stack, engine)
            place = self.project.path if self.cwd is None else self.cwd
            walls.env |= caches.for_pnpm(self.checkout, place)
            words = ("sh", "-c", self.command) if isinstance(self.command, str) else self.command
            before = services.furnish(walls, self.project) if self._services else []
            command = [*_ENTER, str(PurePosixPath(TREE, place)), *before, *words]
            network = None
            if self.hosts is not None:
                from locum.system.sandbox.network import Network

                network = Network(self.hosts, stack, indexes=not self.sealed)
                if engine == "sandlock":
                    network.share(walls)
                else:
                    command = network.launcher(dials=self.sealed) + command
                network.furnish(walls)
            walls.env |= {**self.project.env, **self.env}
            keep = [network.inner_end.fileno()] if network and engine == "bubblewrap" else []
            sandbox = stack.enter_context(running.start(walls, command, self.stdin, keep, engine))
            if network and keep:
                network.open()
            yield sandbox, network

    @property
    def _services(self) -> Sequence[str]:
        return self.project.services if self.services else ()

    def _walls(self, stack: ExitStack, engine: Engine) -> Walls:
        walls = Walls(self.hide, self.project.memory_mb)
        if engine == "sandlock":
            walls.scratch = SCRATCH
        walls.show(self.checkout.tree, TREE, writable=not (self.read_only or self.sealed))
        if self.sealed:
            caches.furnish_sealed(walls, self.checkout)
        else:
            caches.furnish(walls, self.checkout, self.cache, stack, fills=self.fills_cache)
            walls.show(self.checkout.home, HOME, writable=True)
            walls.show(self.checkout.out, OUT, writable=True)
            if self.checkout.objects.exists():
                walls.show(self.checkout.objects, OBJECTS)
        for inside, source in self.mounts.items():
            walls.show(source, inside)
        for inside, source in self.shares.items():
            walls.show(source, inside, writable=True)
        if self.project.tools:
            prefix, source = self.copied_tools or (toolbox.install(self.project.tools),) * 2
            walls.show(source, str(prefix))
            walls.env["PATH"] = f"{prefix / 'bin'}:{walls.env['PATH']}"
            # conda's Go asks for conda's C compiler by name.
            if (source / "bin/go").exists() and not (source / "bin/cc").exists():
                walls.env |= {"CC": "cc", "CXX": "c++"} if Path("/usr/bin/cc").exists() else {"CGO_ENABLED": "0"}
        return walls
