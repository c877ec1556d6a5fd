"""The local target's steps. All that it knows is in its folder."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec.structs import replace

from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import duration
from locum.system import folders, toolbox
from locum.system.sandbox import selftest
from locum.system.sandbox.addresses import Endpoint, endpoint_of
from locum.system.workshop import Workshop
from locum.targets.local import builds, daemons, revisions
from locum.targets.local.daemons import Process
from locum.targets.local.front import Front, status, wait_for
from locum.targets.local.revisions import DRAIN, LEASE, SHUTDOWN, Instance, Plan
from locum.targets.protocol import Artefact, Revision

_SPARE_LOGS = 10


class LocalTarget:
    def __init__(self, shop: Workshop, folder: Path) -> None:
        release = shop.mandate.release
        listen = endpoint_of(release.listen) if release else None
        if not release or not listen:
            raise BadInput("the local target needs a [release] table whose `listen` is a host and a port")
        self._shop = shop
        self._release = release
        self._root = folder.resolve()
        self._front = Front(self._root / "traefik", listen)

    def address(self) -> str:
        return f"http://{self._front.reached_at}"

    def serving(self) -> Revision | None:
        stable = revisions.stable(self._root)
        return stable.revision if stable else None

    def build(self, commit: str) -> Artefact:
        with self._locked("builds"):
            return builds.build(self._shop, self._release, commit, self._root / "builds")

    @contextmanager
    def stage(self, artefact: Artefact) -> Iterator[Revision]:
        instance = self._launch(artefact, self._release.start, Process.of(os.getpid()))
        try:
            yield instance.revision
        finally:
            self._discard(instance)

    def start(self, artefact: Artefact, *, sabotaged: bool = False) -> Revision:
        self._front.require_port()
        return self._launch(artefact, "exit 70" if sabotaged else self._release.start, None).revision

    def output(self, revision: Revision) -> str:
        return daemons.tail(Instance(self._root, revision.name).log)

    @contextmanager
    def split(self, candidate: Revision, percent: int) -> Iterator[Callable[[], bool]]:
        instance = self._running(candidate)

        def renew() -> bool:
            # Read first: after a freeze between the two steps, what is written has already run out.
            until = time.monotonic() + LEASE
            if held := instance.holds_lease:
                instance.lease(until)
            return held

        try:
            with self._locked():
                if not (stable := self._revived()):
                    raise BadInput("there is no stable revision to share traffic with", "Run `locum deploy` first.")
                instance.lease(time.monotonic() + LEASE)
                self._front.route(stable, instance, percent)
                instance.lease(time.monotonic() + LEASE)
            yield renew
        finally:
            instance.lease(0)
            with self._locked():
                self._route_to_stable()

    def promote(self, candidate: Revision) -> None:
        with self._locked():
            self._running(candidate)
            self._front.require_port()
            toolbox.program("traefik")
            folders.replace_file(self._root / "stable", candidate.name.encode())
            self._route_to_stable()

    def restore(self) -> None:
        with self._locked():
            others = [instance for instance in self._instances() if not instance.is_stable]
            for instance in others:
                instance.lease(0)
            self._route_to_stable()
            # One that is still draining ends by itself, and is cleared away by a later call.
            for instance in others:
                instance.keeper.ask_to_end(3)
            self._prune()

    def serving_seconds(self, start: datetime, end: datetime) -> None:
        return None

    def stop(self) -> None:
        with self._locked():
            (self._root / "stable").unlink(missing_ok=True)
            self._front.stop()
            for instance in self._instances():
                self._discard(instance)
            self._prune()

    @contextmanager
    def _locked(self, name: str = "revisions", patience: float = 300) -> Iterator[None]:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in ("builds", "revisions", "logs"):
            (self._root / part).mkdir(exist_ok=True)
        try:
            held = FileLock(self._root / f"{name}.lock").acquire(patience)
        except Timeout as error:
            raise Outage(f"another Locum process is still working on the {name} in {self._root}") from error
        with held:
            yield

    def _instances(self) -> list[Instance]:
        return [Instance(self._root, folder.name) for folder in (self._root / "revisions").glob("[!.]*")]

    def _launch(self, artefact: Artefact, command: str | None, owner: Process | None) -> Instance:
        selftest.require()
        tree = Path(artefact.location)
        release = replace(self._release, start=command)
        hide = tuple(str(path.absolute()) for path in self._shop.sandbox.hide)
        plan = Plan(artefact.commit, tree.parent.name, self._shop.project, release, hide, owner)
        with self._locked():
            if not tree.exists():
                raise Outage(f"the build of {artefact.commit[:12]} is no longer there")
            instance = revisions.create(self._root, f"{artefact.commit[:12]}-{secrets.token_hex(4)}", plan)
            builds.seed(instance.data, tree / builds.data_place(release))
            instance.start()
        if self._listens(instance):
            return instance

        ending = instance.ending.read_text() if instance.ending.exists() else None
        slow = instance.keeper.alive
        self._discard(instance)
        # What production prints can be private, and a refusal is recorded.
        output = daemons.tail(instance.log) if owner else f"Its output is in {instance.log}."
        if slow:
            raise Refusal("release.startup", f"`{command}` was not listening on $PORT after {release.startup}", output)
        if ending:
            raise Refusal("release.start", f"`{command}` {ending}", output)
        raise Outage("the service's sandbox could not be started", output)

    def _listens(self, instance: Instance) -> bool:
        keeper = Endpoint("127.0.0.1", instance.ports.keeper)
        # The service's time begins when its keeper is there to start it.
        wait_for(lambda: status(keeper, "/listening") is not None, 60, lambda: instance.keeper.alive)
        seconds = duration(instance.plan.release.startup).total_seconds()
        return wait_for(lambda: status(keeper, "/listening") == 200, seconds, lambda: instance.keeper.alive)

    def _running(self, revision: Revision) -> Instance:
        instance = Instance(self._root, revision.name)
        if instance.keeper.alive:
            return instance
        if instance.ending.exists():
            raise Refusal("release.start", f"the new revision {instance.ending.read_text()}")
        raise Outage(f"the revision {revision.name} is no longer running")

    def _revived(self) -> Instance | None:
        stable = revisions.stable(self._root)
        if stable and not stable.keeper.alive:
            selftest.require()
            stable.start()
            self._listens(stable)
        return stable

    def _route_to_stable(self) -> None:
        if stable := self._revived():
            self._front.route(stable)

    def _discard(self, instance: Instance) -> None:
        instance.keeper.end(DRAIN + SHUTDOWN + 5)
        builds.remove(instance.folder)

    def _prune(self) -> None:
        kept = [instance for instance in self._instances() if instance.is_stable or instance.keeper.alive]
        names = {instance.name for instance in kept}
        for folder in list((self._root / "revisions").iterdir()):
            if folder.name not in names:
                builds.remove(folder)
        logs = sorted((self._root / "logs").iterdir(), key=lambda log: log.stat().st_mtime_ns)
        for log in [log for log in logs if log.stem not in names][:-_SPARE_LOGS]:
            log.unlink()
        # While a build is under way, this waits for a later call.
        with suppress(Outage), self._locked("builds", 0):
            builds.prune(self._root / "builds", {instance.plan.build for instance in kept})
