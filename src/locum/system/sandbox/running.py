"""A sandbox from its start to its end."""

import json
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import psutil

from locum.rules.errors import BadInput, Outage
from locum.system import toolbox
from locum.system.sandbox.walls import Walls

Limit = Literal["time", "memory", "output"]
Engine = Literal["bubblewrap", "sandlock"]

MAX_OUTPUT = 64 << 20
_GLANCE = 0.2


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    reports: int
    engine: Engine

    def watch(
        self, out: Callable[[bytes], object], err: Callable[[bytes], object], check: Callable[[], Limit | None]
    ) -> Limit | None:
        """Passes on the output until the sandbox ends, or `check` names a limit at which to end it."""
        with selectors.DefaultSelector() as selector:
            for pipe, sink in ((self.process.stdout, out), (self.process.stderr, err)):
                selector.register(pipe or -1, selectors.EVENT_READ, sink)
            # bubblewrap itself holds both pipes, so they close only when it ends.
            while selector.get_map():
                for key, _ in selector.select(_GLANCE):
                    if chunk := os.read(key.fd, 1 << 16):
                        key.data(chunk)
                    else:
                        selector.unregister(key.fd)
                if limit := check():
                    self.kill()
                    return limit
        self.process.wait()
        return None

    def members(self) -> list[psutil.Process]:
        """The first is the sandbox's init, which adopts every orphan."""
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def uses_more_than(self, megabytes: int) -> bool:
        members = self.members()

        def total(measure: Callable[[psutil.Process], int]) -> int:
            used = 0
            for member in members:
                with suppress(psutil.Error):
                    used += measure(member)
            return used >> 20

        # Resident sizes are quick to read, but count a shared page once for each process.
        return total(lambda member: member.memory_info().rss) > megabytes and total(_fair_share) > megabytes

    def kill(self) -> None:
        if self.engine == "sandlock":
            self.process.terminate()
            self.process.wait()
        elif self.process.poll() is None:
            # Ending init ends every process inside, and bubblewrap waits for that.
            for init in self.members()[:1]:
                with suppress(psutil.Error, subprocess.TimeoutExpired):
                    init.kill()
                    self.process.wait(10)
            self.process.kill()
            self.process.wait()

    def was_built(self) -> bool:
        """Ask once it has ended. bubblewrap reports an exit code only if it came as far as the command."""
        return b"exit-code" in os.pread(self.reports, 4096, 0)


def _fair_share(member: psutil.Process) -> int:
    try:
        return int(member.memory_full_info().pss)
    except psutil.AccessDenied:
        return int(member.memory_info().rss)


def limits(
    running: Running, seconds: float, memory_mb: int, *outputs: bytearray, every: float = _GLANCE
) -> Callable[[], Limit | None]:
    started = glanced = time.monotonic()

    def check() -> Limit | None:
        nonlocal glanced
        now = time.monotonic()
        if any(len(output) > MAX_OUTPUT for output in outputs):
            return "output"
        if now - started > seconds:
            return "time"
        if now - glanced >= every:
            glanced = now
            return "memory" if running.uses_more_than(memory_mb) else None
        return None

    return check


@contextmanager
def start(
    walls: Walls, command: Sequence[str], stdin: bytes = b"", keep: Sequence[int] = (), engine: Engine = "bubblewrap"
) -> Iterator[Running]:
    """The sandbox ends with the block, or with the thread that started it."""
    with ExitStack() as stack:
        passed = list(keep)

        def in_memory(content: bytes) -> int:
            file = stack.enter_context(open(os.memfd_create("locum"), "w+b"))  # noqa: PTH123
            file.write(content)
            file.seek(0)
            return file.fileno()

        def descriptor_of(content: bytes) -> int:
            passed.append(in_memory(content))
            return passed[-1]

        # Variables can be secret, so the arguments stay off the command line and off the disk.
        arguments = list(walls.arguments(descriptor_of))
        if any("\0" in word for word in (*arguments, *command)):
            raise BadInput("a command, path or variable for the sandbox holds a NUL character")
        reports = descriptor_of(b"")
        if engine == "sandlock":
            from locum.system.sandbox import fence

            policy = descriptor_of(json.dumps(fence.build(walls, stack)).encode())
            program = [sys.executable, "-I", str(fence.SUPERVISOR), str(policy), str(reports)]
        else:
            packed = descriptor_of(b"".join(os.fsencode(word) + b"\0" for word in arguments))
            program = [str(toolbox.program("bwrap")), "--json-status-fd", str(reports), "--args", str(packed), "--"]
        try:
            process = subprocess.Popen(
                [*program, *command],
                stdin=in_memory(stdin),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=passed,
                # Inside, /proc/1/environ shows whatever bubblewrap itself was given.
                env={},
            )
        except OSError as error:
            raise Outage(f"the sandbox could not be started: {error.strerror}") from error
        running = Running(stack.enter_context(process), reports, engine)
        stack.callback(running.kill)
        yield running
