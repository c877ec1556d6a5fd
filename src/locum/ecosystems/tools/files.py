"""The files around one lock, as text, and the way back to the bytes that they were saved in."""

import codecs
import json
import posixpath
from collections.abc import Mapping
from copy import copy
from functools import cache, cached_property, partial
from typing import Any, Self

from locum.ecosystems import locks
from locum.ecosystems.locks.graph import as_text
from locum.rules.changes import FileChange
from locum.rules.dependencies import Lock
from locum.rules.errors import BadInput
from locum.system.git import Git


class Folder:
    """The folder of the lock file `path` in a commit or tree, with `edits` on top. `lock` is the file's own name."""

    def __init__(self, git: Git, revision: str, path: str) -> None:
        self.git = git
        self.revision = revision
        self.place, self.lock = posixpath.split(path)
        self.edits: Mapping[str, str] = {}
        self._saved = cache(partial(git.read, revision))

    def edited(self, edits: Mapping[str, str]) -> Self:
        other = copy(self)
        other.edits = {**self.edits, **edits}
        vars(other).pop("locked", None)
        return other

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.place, name))

    def name(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self.place}")

    def read(self, path: str) -> bytes | None:
        if path.startswith(("../", "./", "/")) or "\n" in path:
            return None
        edit = self.edits.get(self.name(path))
        return self._saved(path) if edit is None else edit.encode()

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        try:
            return as_text(self.read(self.path(name)) or b"")
        except UnicodeError as error:
            raise BadInput(f"{self.path(name)} is not text: {error}") from error

    def yaml(self, name: str) -> Any:
        import yaml

        try:
            return yaml.safe_load(self.text(name))
        except yaml.YAMLError as error:
            raise BadInput(f"{self.path(name)} is not valid YAML: {error}") from error

    @cached_property
    def locked(self) -> Lock:
        return locks.read(self.path(self.lock), self.read)

    @cached_property
    def names(self) -> list[str]:
        """Of every regular file in the folder and below it."""
        return list(self.git.files(f"{self.revision}:{self.place}"))

    def tree(self, *, plain: bool = False) -> str:
        """Each edited file keeps its mode and, unless `plain`, its encoding and line ends."""
        changes = []
        for name, text in self.edits.items():
            saved = self._saved(self.path(name)) or b""
            content = text.encode() if plain else saved if as_text(saved) == text else _saved_like(saved, text)
            if content != saved:
                changes.append((self.path(name), self.git.write_blob(content)))
        if not changes:
            return self.git.text("rev-parse", f"{self.revision}^{{tree}}")
        paths = (f":(literal){path}" for path, _ in changes)
        rows = self.git.text("ls-tree", "-z", "--full-tree", self.revision, "--", *paths).split("\0")
        programs = {row.partition("\t")[2] for row in rows if row.startswith("100755")}
        modes = {path: "100755" if path in programs else "100644" for path, _ in changes}
        return self.git.graft(self.revision, [FileChange(path, "", modes[path], "", blob) for path, blob in changes])


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _saved_like(saved: bytes, text: str) -> bytes:
    encoding = json.detect_encoding(saved)
    if saved.decode(encoding).partition("\n")[0].endswith("\r"):
        text = text.replace("\n", "\r\n")
    return f"\ufeff{text}".encode("utf-16-be") if saved.startswith(codecs.BOM_UTF16_BE) else text.encode(encoding)
