"""A read-only table of keys and values in SQLite, made once from a file of advisory data."""

import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path

from locum.system import folders

Rows = Iterable[tuple[str, bytes]]


class Corrupt(Exception):
    """The index is missing or damaged, and has to be made again."""


class Index:
    """The file is never changed, only replaced, so an open index keeps one version of the data and needs no locks."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise Corrupt from error
        self.version = self._only("version")
        self.date = self._only("date")

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    @classmethod
    def build(cls, path: Path, version: str, rows: Rows) -> "Index":
        """`rows` must hold one with the key `date`. A key may repeat."""
        with folders.scratch("index") as folder:
            draft = folder / "index"
            try:
                with closing(sqlite3.connect(draft)) as database, database:
                    database.executescript(
                        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE rows (key, value, checksum)"
                    )
                    every = chain([("version", version.encode())], rows)
                    database.executemany("INSERT INTO rows VALUES (?, ?, ?)", ((k, v, zlib.crc32(v)) for k, v in every))
                    database.execute("CREATE INDEX keys ON rows (key)")
            except sqlite3.OperationalError as error:
                raise OSError(f"cannot write to {folder}: {error}") from error
            # The indexes may be a volume of their own, which no rename can enter.
            draft = Path(shutil.move(draft, path.with_name(f".{folder.name}")))
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            index = cls(draft)
            draft.replace(path)
        return index

    def get(self, key: str) -> list[bytes]:
        return self._select("SELECT value, checksum FROM rows WHERE key = ?", key)

    def floor(self, key: str) -> list[bytes]:
        """The value of the last key that is not after this one."""
        return self._select("SELECT value, checksum FROM rows WHERE key <= ? ORDER BY key DESC LIMIT 1", key)

    def _only(self, key: str) -> str:
        values = self.get(key)
        if len(values) != 1:
            raise Corrupt
        return values[0].decode()

    def _select(self, query: str, key: str) -> list[bytes]:
        try:
            with self._lock:
                rows = self._database.execute(query, (key,)).fetchall()
        except sqlite3.DatabaseError as error:
            raise Corrupt from error
        if any(not isinstance(value, bytes) or zlib.crc32(value) != checksum for value, checksum in rows):
            raise Corrupt
        return [value for value, _ in rows]
