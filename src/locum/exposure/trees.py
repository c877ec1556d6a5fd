"""The files of a project, in a folder or in a commit, and the locks among them."""

import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from locum.ecosystems import locks
from locum.rules.dependencies import Lock
from locum.rules.errors import BadInput
from locum.system import folders

if TYPE_CHECKING:
    from locum.system.git import Git

MAX_FILE = 64 << 20

NOT_OURS = frozenset(
    {".git", ".hg", ".nox", ".tox", ".venv", ".yarn", "__pycache__", "bower_components", "node_modules"}
    | {"site-packages", "vendor", "venv"}
)


def stamp(code: Path = Path(locks.__file__).parent) -> list[tuple[str, int]]:
    """Changes with the code in a folder, so that no answer of an older Locum is remembered."""
    return sorted((file.name, file.stat().st_mtime_ns) for file in code.glob("*.py"))


class Folder:
    """Nothing outside `top` is read, whatever a link or an include says. That is the repository, if there is one."""

    def __init__(self, root: Path) -> None:
        self._root = root = root.resolve()
        # A home folder that is a repository holds somebody's settings, and is no part of a project inside it.
        above = takewhile(lambda folder: folder != Path.home().resolve(), root.parents)
        self.top = next((folder for folder in (root, *above) if (folder / ".git").exists()), root)
        self._locks: dict[object, Lock] = {}

    @classmethod
    def around(cls, path: Path) -> "Folder":
        return cls(path if path.is_dir() else path.parent)

    def from_top(self, path: str) -> str:
        return Path(os.path.normpath(self._root / path)).relative_to(self.top).as_posix()

    def paths(self) -> Iterator[str]:
        def fail(error: OSError) -> None:
            raise error

        for folder, children, names in os.walk(self._root, onerror=fail):
            inside = Path(folder).relative_to(self._root).as_posix()
            if inside != "." and ("pyvenv.cfg" in names or "CACHEDIR.TAG" in names):
                children.clear()
                continue
            children[:] = set(children) - NOT_OURS
            yield from (name if inside == "." else f"{inside}/{name}" for name in names)

    def read(self, path: str) -> bytes | None:
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self.top) or not file.is_file():
            return None
        if file.stat().st_size > MAX_FILE:
            raise BadInput(f"{path} is larger than the limit of {MAX_FILE >> 20} MiB")
        return file.read_bytes()

    def read_many(self, paths: Sequence[str]) -> list[bytes | None]:
        return list(map(self.read, paths))

    def lock(self, path: str, groups: Collection[str]) -> Lock:
        if (key := (path, *groups)) not in self._locks:
            self._locks[key] = locks.read(path, self.read, groups)
        return self._locks[key]


class _Remembered(msgspec.Struct):
    lock: Lock
    asked: str
    blobs: dict[str, str | None]


class Commit:
    """Every round reads the same locks, so each is kept in the cache with the ids of the files that it rests on."""

    def __init__(self, git: "Git", commit: str) -> None:
        self._git = git
        self.blobs = git.files(commit)

    def paths(self) -> Iterator[str]:
        return (path for path in self.blobs if NOT_OURS.isdisjoint(path.split("/")))

    def read(self, path: str) -> bytes | None:
        return self._git.read_many([self.blobs[path]])[0] if path in self.blobs else None

    def read_many(self, paths: Sequence[str]) -> list[bytes | None]:
        return self._git.read_many([self.blobs.get(path, "0" * 40) for path in paths]) if paths else []

    def lock(self, path: str, groups: Collection[str]) -> Lock:
        asked = ascii((path, sorted(groups), stamp()))
        memo = folders.cache("locks") / f"{self.blobs[path]}-{zlib.crc32(asked.encode()):08x}"
        with suppress(FileNotFoundError, EOFError, zlib.error, ValueError):
            known = msgspec.msgpack.decode(zlib.decompress(memo.read_bytes()), type=_Remembered)
            if known.asked == asked and all(self.blobs.get(name) == blob for name, blob in known.blobs.items()):
                return known.lock
        blobs: dict[str, str | None] = {}

        def read(name: str) -> bytes | None:
            blobs[name] = self.blobs.get(name)
            return self.read(name)

        lock = locks.read(path, read, groups)
        folders.replace_file(memo, zlib.compress(msgspec.msgpack.encode(_Remembered(lock, asked, blobs)), 1))
        return lock
