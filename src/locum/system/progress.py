"""Long steps announce themselves here; whoever shows progress listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Watcher = Callable[[str], AbstractContextManager[object]]

_watchers: list[Watcher] = []


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def step(what: str) -> AbstractContextManager[object]:
    return _watchers[-1](what) if _watchers else nullcontext()
