"""Runs one command under sandlock, and ends all that it started: supervisor.py POLICY REPORTS COMMAND...

POLICY and REPORTS are file descriptors. It reports as bubblewrap does: an exit code, if the command was reached.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from contextlib import suppress

import psutil
import sandlock  # type: ignore[import-untyped]

_PARENT_DEATH_SIGNAL, _ADOPT_ORPHANS, _NO_NEW_PRIVILEGES = 1, 36, 38
_CAPABILITIES_V3 = 0x20080522


def disarm() -> None:
    """The supervisor makes some calls on the command's behalf, so it gives up root's powers too."""
    libc = ctypes.CDLL(None, use_errno=True)
    options = {_PARENT_DEATH_SIGNAL: signal.SIGTERM, _ADOPT_ORPHANS: 1, _NO_NEW_PRIVILEGES: 1}
    results = [libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) for option, value in options.items()]
    if any([*results, libc.capset((ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)())]):
        raise OSError(ctypes.get_errno(), "the supervisor could not give up its privileges")


def sweep() -> None:
    while members := psutil.Process().children(recursive=True):
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        with suppress(ChildProcessError):
            os.wait()


def main(policy: str, reports: str, *command: str) -> None:
    disarm()
    with os.fdopen(int(policy)) as file:
        sandbox = sandlock.Sandbox(**json.load(file))
    os.set_inheritable(int(reports), False)
    status = 137

    def run() -> None:
        nonlocal status
        try:
            # The shell turns a death by signal into a status.
            status = sandbox.run_interactive(["/bin/sh", "-c", '"$@"; exit', "sh", *command])
            os.write(int(reports), b"exit-code" * (status >= 0))
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    threading.Thread(target=run, daemon=True).start()
    while not ending.wait(0.05):
        pass
    sweep()
    os._exit(status & 0xFF)


if __name__ == "__main__":
    main(*sys.argv[1:])
