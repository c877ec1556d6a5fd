"""Each round has a process of its own, so that its secrets, its crash and its hanging stay its own.

The process is forked from a server that has Locum's code loaded, and has run no round.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec
import psutil
from msgspec.structs import replace

from locum.fleet import environment
from locum.fleet.members import Member
from locum.fleet.reports import Report
from locum.rules.errors import LocumError
from locum.system import clock, custody, folders

# What an idle round imports. Any other module is loaded by the round that needs it.
_LOADED = (
    *("locum.fleet.apart", "locum.fleet.visit", "locum.cli", "filelock", "packaging.version", "pkgutil", "runpy"),
    *("locum.exposure.shipped", "locum.forges.hosted", "locum.rounds.listening", "locum.rounds.upkeep"),
    *(f"locum.forges.hosts.{kind}" for kind in ("gitea", "github", "gitlab")),
    "httpcore",
)
_FORKS = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Lease:
    """The round ends itself when `renew` has not said yes for `seconds`, since another may then be started."""

    seconds: float
    renew: Callable[[], Awaitable[bool]]


def prepare() -> None:
    """Starts the server, and waits until it has loaded."""
    # The folder that Locum was started in may be a project's, and must stay off the module path.
    os.environ["PYTHONSAFEPATH"] = "1"
    _FORKS.set_forkserver_preload(list(_LOADED))
    first = _FORKS.Process()
    first.start()
    first.join()


def default_jobs() -> int:
    """More than the cores, since rounds also wait: for a forge, for a canary, or in vain."""
    return (os.cpu_count() or 1) + 2


async def serve(member: Member, limit: timedelta, lease: Lease | None = None) -> Report:
    """Whatever becomes of the round, it has ended when this returns or is cancelled."""
    began = time.monotonic()
    try:
        report = await _supervise(member, environment.of(member), limit, lease)
    except LocumError as error:
        report = Report(name=member.name, outcome="bad-input", error=error.message, hint=error.hint)
    except TimeoutError:
        hint = "The next round takes over from it. If the work needs longer, raise --timeout."
        report = Report(name=member.name, outcome="timeout", error=f"the round was ended after {limit}", hint=hint)
    except OSError as error:
        report = Report(name=member.name, outcome="outage", error=f"the round could not be started: {error}")
    return replace(report, at=clock.now(), seconds=round(time.monotonic() - began, 3))


async def _supervise(member: Member, variables: Mapping[str, str], limit: timedelta, lease: Lease | None) -> Report:
    ours, theirs = _FORKS.Pipe()
    process = _FORKS.Process(target=_child, args=(member, variables, theirs, lease.seconds if lease else None))
    with ours:
        with theirs:
            process.start()
        renewing = asyncio.create_task(_renew(lease, ours)) if lease else None
        try:
            async with asyncio.timeout(limit.total_seconds()):
                await _readable(ours.fileno())
            with suppress(EOFError, ConnectionError):
                return msgspec.json.decode(ours.recv_bytes(), type=Report)
            await _readable(process.sentinel)
        except BaseException:
            if process.pid and process.is_alive():
                _end(process.pid)
            raise
        finally:
            if renewing:
                renewing.cancel()
    code = process.exitcode or 0
    how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
    return Report(name=member.name, outcome="crash", error=f"the round's process {how}")


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


async def _renew(lease: Lease, line: Connection) -> None:
    while True:
        await asyncio.sleep(lease.seconds / 4)
        if await lease.renew():
            with suppress(OSError):
                line.send_bytes(b"")


def _child(member: Member, variables: Mapping[str, str], line: Connection, patience: float | None) -> None:
    from locum.fleet.visit import visit

    os.environ.clear()
    os.environ.update(variables)
    custody.take()
    gc.set_threshold(200_000)
    # Ctrl-C is for the parent, which ends its rounds in good order. A handler, unlike SIG_IGN, is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_depend, args=(line, patience), daemon=True).start()
    line.send_bytes(msgspec.json.encode(visit(member, environment.secrets_in(member, variables))))
    os._exit(0)


def _depend(line: Connection, patience: float | None) -> None:
    """A round does not outlive its parent, or its lease."""
    with suppress(EOFError, OSError):
        while line.poll(patience):
            line.recv_bytes()
    _end(os.getpid())


def _end(pid: int) -> None:
    """The round is killed, which the ledger is made for. What it started is asked, so that git takes its locks away."""
    services = folders.state("services").resolve()
    with suppress(psutil.NoSuchProcess):
        round_ = psutil.Process(pid)
        # It must not live to take the end of a test for that test's failure.
        if pid != os.getpid():
            round_.suspend()
        try:
            for child in round_.children():
                with suppress(psutil.Error):
                    # A local target's services are meant to outlive the round that started them.
                    if not Path(child.cwd()).is_relative_to(services):
                        _terminate([child, *child.children(recursive=True)])
        finally:
            round_.kill()


def _terminate(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
