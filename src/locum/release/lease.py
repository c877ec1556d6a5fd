"""The dead man's handle: a candidate keeps its share only while it is being watched, with authority."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

RENEW_EVERY = 1.0
PERMIT_EVERY = 10.0
UNWATCHED = 30.0  # seconds without a tick after which the lease is left to run out


class Lapsed(Exception):
    """The traffic went back to the stable revision by itself."""


@contextmanager
def held(renew: Callable[[], bool], permit: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields the function to call between probes. A thread renews, since a probe or a permit can outlast a lease."""
    done = threading.Event()
    ticked = permitted = time.monotonic()
    faults: list[Exception] = []

    def keep_renewing() -> None:
        try:
            while not done.wait(RENEW_EVERY):
                if time.monotonic() - ticked > UNWATCHED or not renew():
                    raise Lapsed
        except Exception as fault:
            faults.append(fault)

    def tick() -> None:
        nonlocal ticked, permitted
        if faults:
            raise faults[0]
        ticked = time.monotonic()
        if ticked - permitted >= PERMIT_EVERY:
            permit()
            permitted = time.monotonic()

    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield tick
    finally:
        done.set()
        thread.join()
    if faults:
        raise faults[0]
    if not renew():
        raise Lapsed
