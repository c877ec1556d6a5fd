"""Asking registries about releases. Addresses come from the lock and the tools' own settings."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, TypeVar

from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.registries.protocol import Registry, Release
from locum.rules.dependencies import Package
from locum.rules.errors import Refusal
from locum.rules.mandate import Mandate, duration
from locum.rules.versions import commit_time, is_prerelease, order
from locum.system.sandbox import settings

T = TypeVar("T")
R = TypeVar("R")


class Objection(NamedTuple):
    """Why a release may not be locked. One that is only too young has `until`."""

    clause: str
    reason: str
    until: datetime | None = None


class Registries:
    """Those of one lock, as they are at `now`."""

    def __init__(self, mandate: Mandate, folder: Folder, now: datetime) -> None:
        self._age = mandate.minimum_age
        self._project = mandate.around(folder.path(folder.lock))
        self._folder = folder
        self._now = now

    @cached_property
    def _settings(self) -> settings.Settings:
        return settings.read(indexes=True)

    def of(self, package: Package) -> Registry:
        env = self._settings.env | self._project.env
        hosts = (*self._project.hosts, *sorted(map(str, self._settings.endpoints)))
        if package.ecosystem == "PyPI":
            from locum.ecosystems.tools.registries import pypi

            indexes = [pypi.Index(url, hosts, self._now) for url in pypi.urls_for(package, self._folder, env)]
            return next((index for index in indexes[:-1] if index.has(package.name)), indexes[-1])
        if package.ecosystem == "npm":
            from locum.ecosystems.tools.registries import npm

            stated = package.source if package.source.startswith("https://") else ""
            return npm.NpmRegistry(stated or npm.url_for(package.name, self._folder, env), hosts, self._now)
        if package.ecosystem == "Go":
            from locum.ecosystems.tools.registries import go

            return go.Proxy(go.url_for(package.name, env), hosts, self._now)
        raise Refusal("no-tool", f"Locum knows no registry of {package.ecosystem} packages")

    def versions(self, package: Package) -> list[str]:
        return self.of(package).versions(package.name)

    def release(self, package: Package) -> Release | None:
        return self.of(package).release(package.name, package.version)

    def objection(self, package: Package) -> Objection | None:
        named = f"{package.name} {package.version}"
        # Many Go modules are never tagged, and their commits are all that there is to depend on.
        if is_prerelease(package.ecosystem, package.version) and not commit_time(package.version):
            return Objection("pre-release", f"{named} is a pre-release")
        release = self.release(package)
        if not release or release.withdrawn:
            return Objection("yanked", f"{named} is {release.withdrawn if release else 'not in its registry'}")
        if not (age := duration(self._age)):
            return None
        if not release.published:
            reason = f"{self.of(package).shown} gives no upload time for {named}, so minimum_age cannot be shown"
            return Objection("minimum_age", reason)
        if (until := release.published + age) > self._now:
            return Objection("minimum_age", f"{named} is less than {self._age} old (minimum_age)", until)
        return None

    def too_new(self, package: Package, locked: Iterable[Package]) -> Objection | None:
        """A Go before 1.21 locks a release that is written for a later one, and only then fails to compile it."""
        named = re.search(r"\bgo(?:-nocgo|-cgo)? ?==?(1\.(?:1\d|20))\b", " ".join(self._project.tools))
        if not named or package.ecosystem != "Go":
            return None
        needed, *built = (self.of(one).language(one.name, one.version) for one in (package, *locked))
        if any(order("Go", needed) <= order("Go", one) for one in (named[1], *built)):
            return None
        reason = f"{package.name} {package.version} needs Go {needed}, and the mandate's `tools` has Go {named[1]}"
        return Objection("toolchain", reason)


def concurrently(ask: Callable[[T], R], subjects: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(ask, subjects))
