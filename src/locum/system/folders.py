"""Where Locum keeps things on this machine."""

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def home() -> Path:
    """Private keys."""
    return Path(os.environ.get("LOCUM_HOME") or platformdirs.user_config_path("locum")).expanduser().absolute()


def cache(*parts: str) -> Path:
    """A folder that may be deleted at any time."""
    return _private(platformdirs.user_cache_path("locum"), parts)


def state(*parts: str) -> Path:
    """A folder that must outlive the caches: running services and their data."""
    chosen = os.environ.get("LOCUM_HOME")
    return _private(home() / "state" if chosen else platformdirs.user_data_path("locum"), parts)


def _private(root: Path, parts: tuple[str, ...]) -> Path:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch(purpose: str) -> Iterator[Path]:
    """A throwaway folder. It is named after this process, so that what a killed one leaves can be swept up."""
    folder = tempfile.TemporaryDirectory("", f"{os.getpid()}-{purpose}-", cache("scratch"), ignore_cleanup_errors=True)
    try:
        yield Path(folder.name)
    finally:
        # Deleting a large checkout can take longer than testing it. Python waits for the thread before it exits.
        threading.Thread(target=folder.cleanup, daemon=False).start()


def sweep_scratch() -> None:
    leftovers = [path for path in cache("scratch").iterdir() if path.name.partition("-")[0].isdigit()]
    if leftovers:
        import psutil

        for path in leftovers:
            if not psutil.pid_exists(int(path.name.partition("-")[0])):
                shutil.rmtree(path, ignore_errors=True)


def advice(complaint: str, where: Path | None = None) -> str:
    """Not every program says why it could not write."""
    is_full = where and where.exists() and shutil.disk_usage(where).free < 1 << 20
    if is_full or os.strerror(errno.ENOSPC) in complaint:
        return f"The disk is full. Free some space; {platformdirs.user_cache_path('locum')} can be deleted at any time."
    return ""


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(path)
