"""Where each file of advisory data comes from, and how its index is kept up to date."""

import os
import re
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from locum.advisories.index import Corrupt, Index, Rows
from locum.rules.errors import BadInput, LocumError, Outage
from locum.system import folders, progress, tenancy

T = TypeVar("T")

_LAYOUT = 3  # of the rows: raise it when they change
_DAY = 86400
_ASK_AGAIN = 3600  # the publishers change their files a few times a day
_USABLE = 3 * _DAY
_FORGOTTEN = 30 * _DAY
_MAX_DOWNLOAD = 2 << 30
_HINT = "LOCUM_ADVISORIES names a folder or URL that holds osv/ECOSYSTEM/all.zip. Unset it to download from OSV."


class Missing(BadInput):
    pass


def _turn(index: Path) -> AbstractContextManager[object]:
    """Of a fleet's rounds that start together, one downloads and indexes, and the others find it done."""
    if not tenancy.is_shared():
        return nullcontext()
    from filelock import FileLock

    return FileLock(folders.cache("turns") / index.stem)


class Feed:
    """One file. `place` is its path in a mirror, where `*` is a date; `home` is its publisher's URL."""

    def __init__(self, title: str, mirror: str, place: str, home: str, rows: Callable[[IO[bytes]], Rows]) -> None:
        self.title = title
        self.warning = ""
        self._mirror, self._place, self._home, self._rows = mirror, place, home, rows
        self._lock = threading.Lock()
        self._index: Index | LocumError | None = None

    @property
    def date(self) -> str | None:
        return self._index.date if isinstance(self._index, Index) else None

    def ask(self, question: Callable[[Index], T]) -> T:
        index = self._opened()
        try:
            return question(index)
        except Corrupt:
            return question(self._opened(corrupt=index))

    def _opened(self, corrupt: Index | None = None) -> Index:
        with self._lock:
            if self._index is None or self._index is corrupt:
                try:
                    self._index = self._open(reuse=corrupt is None)
                except LocumError as error:
                    self._index = error
            if isinstance(self._index, LocumError):
                raise self._index
            return self._index

    def _open(self, reuse: bool) -> Index:
        remote = not self._mirror or re.match("https?://", self._mirror)
        origin = self._mirror if remote else str(Path(self._mirror).expanduser().absolute())
        # A clash of two names costs only a rebuild, since the version inside names the origin too.
        path = folders.cache("advisories") / f"{self.title}-{zlib.crc32(os.fsencode(origin)):08x}-{_LAYOUT}.sqlite"
        with _turn(path):
            known = None
            with suppress(Corrupt):
                known = Index(path) if reuse else None
            return self._from_url(path, known) if remote else self._from_folder(Path(origin), path, known)

    def _from_folder(self, folder: Path, path: Path, known: Index | None) -> Index:
        file = max(folder.glob(self._place), default=None)
        if file is None:
            raise Missing(f"there is no {self.title} data at {folder / self._place}", _HINT)
        with file.open("rb") as data:
            about = os.fstat(data.fileno())
            version = ascii((str(file), about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns))
            if known and known.version == version:
                return known
            return self._build(path, version, data, BadInput, str(file))

    def _from_url(self, path: Path, known: Index | None) -> Index:
        import hashlib

        # Hashed, because a mirror's URL may hold a password.
        origin = hashlib.sha256(os.fsencode(self._mirror)).hexdigest()
        if known and not known.version.startswith(origin):
            known = None
        age = time.time() - path.stat().st_mtime if known else 0
        if known and not self._mirror and 0 <= age < _ASK_AGAIN:
            return known
        try:
            return self._download(path, origin, known)
        except (Outage, Missing) as error:
            if not known:
                raise
            checked = time.strftime("%Y-%m-%d", time.gmtime(time.time() - age))
            if age > _USABLE:
                raise Outage(f"{error.message}, and the copy from {checked} is too old to trust") from error
            self.warning = f"{self.title} could not be refreshed, so the copy from {checked} was used: {error.message}"
            return known

    def _download(self, path: Path, origin: str, known: Index | None) -> Index:
        from locum.system import http

        conditions = msgspec.json.decode(known.version.removeprefix(origin)) if known else {}
        with folders.scratch("download") as folder, (folder / "data").open("w+b") as data:
            with progress.step(f"Fetching {self.title} data"):
                reply = http.request("GET", self._url(), headers=conditions, into=data, limit=_MAX_DOWNLOAD)
            if known and reply.status == 304:
                path.touch()
                return known
            where = "LOCUM_ADVISORIES" if self._mirror else self._home
            if reply.status == 404:
                raise Missing(f"there is no {self.title} data at {where}", _HINT)
            if reply.status != 200:
                raise Outage(f"{where} answered the request for {self.title} data with status {reply.status}")
            pairs = (("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified"))
            conditions = {ask: reply.headers[told] for ask, told in pairs if told in reply.headers}
            data.seek(0)
            return self._build(path, origin + msgspec.json.encode(conditions).decode(), data, Outage, where)

    def _url(self) -> str:
        from locum.system import http

        if not self._mirror:
            return self._home
        folder, _, name = f"{self._mirror.rstrip('/')}/{self._place}".rpartition("/")
        if "*" in name:
            listing = http.request("GET", f"{folder}/").body.decode(errors="replace")
            names = re.findall(re.escape(name).replace(r"\*", r"[\w-]+"), listing)
            name = max(names, default=name.replace("*", "current"))
        return f"{folder}/{name}"

    def _build(self, path: Path, version: str, data: IO[bytes], failure: type[LocumError], where: str) -> Index:
        for other in path.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _FORGOTTEN:
                    other.unlink()
        try:
            with progress.step(f"Indexing {self.title} data"):
                return Index.build(path, version, self._rows(data))
        except (ValueError, EOFError, zlib.error) as error:
            raise failure(f"the {self.title} data at {where} is damaged: {error}") from error
