"""Moves bytes between sockets, a thread for each direction."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from locum.system import tally

_CHUNK = 1 << 16


@contextmanager
def serving(listener: socket.socket, handle: Callable[[socket.socket], None], most: int) -> Iterator[None]:
    """Handles up to `most` connections at once, until the block ends. Further ones wait in the listener's queue."""
    room = threading.Semaphore(most)

    def serve(client: socket.socket) -> None:
        try:
            with client, suppress(OSError):
                handle(client)
        finally:
            room.release()

    def accept() -> None:
        with listener, suppress(OSError):
            while room.acquire():
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield
    finally:
        _shut(listener, socket.SHUT_RDWR)


def join(one: socket.socket, other: socket.socket) -> None:
    """Returns when both directions have ended."""
    for end in (one, other):
        end.settimeout(None)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Keep-alives end a connection whose sandbox or server has gone without a word.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    back = threading.Thread(target=pour, args=(other, one), daemon=True)
    back.start()
    pour(one, other)
    back.join()


def pour(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(_CHUNK):
            sink.sendall(chunk)
            tally.add("network-bytes", len(chunk))
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _shut(source, socket.SHUT_RDWR)
        _shut(sink, socket.SHUT_RDWR)


def _shut(end: socket.socket, how: int) -> None:
    with suppress(OSError):
        end.shutdown(how)
