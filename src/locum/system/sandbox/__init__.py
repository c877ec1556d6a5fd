"""Runs untrusted code where it sees no token, key or home folder, and writes only its checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import Project
from locum.rules.text import one_line, some
from locum.system.checkout import Checkout


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str
    seconds: float
    stopped_by: Literal["time", "memory", "output"] | None = None
    network_failed: bool = False
    unreachable: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.stopped_by is None

    @property
    def ending(self) -> str:
        """How it ended, to follow a command's name in a sentence."""
        return f"was stopped at its {self.stopped_by} limit" if self.stopped_by else f"exited with {self.status}"

    def tail(self, characters: int = 2000) -> str:
        return f"{self.stdout}\n{self.stderr}".strip()[-characters:]

    def require(self, clause: str, command: str) -> None:
        """A failure is a Refusal, unless the network caused it."""
        if not self.ok:
            if self.network_failed:
                hosts = one_line(some(self.unreachable, 3), 200) if self.unreachable else "the network"
                raise Outage(f"`{command}` could not reach {hosts}", self.tail(600))
            raise Refusal(clause, f"`{command}` {self.ending}", self.tail())


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    reason: str
    hint: str = ""


class Sandbox:
    """Safe to share between threads. `cache` is this project's package cache; `hide` must never be visible."""

    def __init__(self, project: Project, *, cache: Path | None = None, hide: Sequence[Path] = ()) -> None:
        self.project = project
        self.cache = cache
        self.hide = hide

    def within(self, project: Project) -> "Sandbox":
        return self if project == self.project else Sandbox(project, cache=self.cache, hide=self.hide)

    def run(
        self,
        checkout: Checkout,
        command: str | Sequence[str],
        *,
        cwd: str | None = None,
        services: bool = False,
        network: bool = False,
        hosts: Sequence[str] = (),
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
        mounts: Mapping[str, Path] = {},
        read_only: bool = False,
        fills_cache: bool = False,
        seconds: float | None = None,
    ) -> Finished:
        """A string is run by `sh -c`. `cwd` starts at the top of the checkout, and is the project's path if not given.

        Raises Outage where no sandbox passes its self-test.
        """
        from locum.system.sandbox.job import Job

        return Job(
            project=self.project,
            checkout=checkout,
            command=command,
            cwd=cwd,
            services=services,
            hosts=(*self.project.hosts, *hosts) if network else None,
            env=env,
            stdin=stdin,
            mounts=mounts,
            hide=self.hide,
            cache=self.cache,
            fills_cache=fills_cache,
            read_only=read_only,
        ).run(seconds)


def self_test() -> list[Check]:
    from locum.system.sandbox import selftest

    return selftest.run()
