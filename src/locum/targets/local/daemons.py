"""Processes that outlive Locum. Each is written down before it runs, and only those are ever signalled."""

import os
import select
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from locum.system import folders

# If Locum dies before the process is written down, the line never comes.
_GATE = ("/bin/sh", "-c", 'read -r _ && exec "$@"', "sh")


class Process(Struct, frozen=True):
    """An id is used again; together with the boot and the moment of its start it is not."""

    pid: int
    birth: str

    @classmethod
    def of(cls, pid: int) -> "Process":
        return cls(pid, _birth(pid))

    @property
    def alive(self) -> bool:
        return bool(self.birth) and _birth(self.pid) == self.birth

    def ask_to_end(self, patience: float, number: int = signal.SIGTERM) -> bool:
        """Whether it has ended."""
        with suppress(ProcessLookupError), self._pinned() as descriptor:
            if self.alive:
                signal.pidfd_send_signal(descriptor, number)
                poll = select.poll()
                poll.register(descriptor, select.POLLIN)
                return bool(poll.poll(patience * 1000))
        return True

    def end(self, patience: float) -> None:
        if not self.ask_to_end(patience):
            self.ask_to_end(patience, signal.SIGKILL)

    @contextmanager
    def _pinned(self) -> Iterator[int]:
        if not self.alive:
            raise ProcessLookupError
        descriptor = os.pidfd_open(self.pid)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _birth(pid: int) -> str:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return ""
    return "" if fields[0] in "ZX" else f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {fields[19]}"


def started_in(folder: Path) -> Process:
    """One that is not alive, if none was."""
    try:
        return msgspec.json.decode((folder / "process.json").read_bytes(), type=Process)
    except FileNotFoundError:
        return Process(0, "")


def start(
    folder: Path, command: Sequence[str | Path], env: Mapping[str, str], log: Path, keep: Sequence[int] = ()
) -> Process:
    waits, opens = os.pipe()
    with log.open("ab") as output, os.fdopen(waits, "rb") as stdin, os.fdopen(opens, "wb") as gate:
        child = subprocess.Popen(
            [*_GATE, *command],
            cwd=folder,
            env=env,
            stdin=stdin,
            stdout=output,
            stderr=output,
            pass_fds=keep,
            start_new_session=True,
        )
        threading.Thread(target=child.wait, daemon=True).start()
        process = Process.of(child.pid)
        folders.replace_file(folder / "process.json", msgspec.json.encode(process))
        gate.write(b"\n")
    return process


def tail(log: Path, size: int = 2000) -> str:
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace").strip()
    return ""
