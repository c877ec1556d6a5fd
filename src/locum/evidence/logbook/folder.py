"""Writing into a folder that may hold somebody's own files. Nothing is deleted, and only Locum's are replaced."""

import os
from collections.abc import Iterable
from pathlib import Path

from locum.evidence.figures import GENERATOR
from locum.rules.errors import BadInput
from locum.rules.text import some

# Each file says within this many bytes what made it.
_HEAD = 200


class Folder:
    def __init__(self, path: Path, names: Iterable[str], inner: str = "cases") -> None:
        """Refuses before anything is written. `inner` is the one folder inside that the names use."""
        self._path = path
        self.files = self.changed = 0
        for folder in (path, path / inner):
            if os.path.lexists(folder) and not folder.is_dir():
                raise BadInput(f"{folder} is not a folder")
        if inner and (path / inner).is_symlink():
            raise BadInput(f"{path / inner} is a link, and the Logbook writes only inside {path}")
        if theirs := [name for name in names if not _is_free(path / name)]:
            raise BadInput(
                f"{path} has {some(theirs)}, which Locum did not write and will not replace",
                f"Nothing was written. Choose another folder, such as {path / 'logbook'}.",
            )
        (path / inner).mkdir(parents=True, exist_ok=True)

    def put(self, name: str, content: bytes) -> None:
        """A file that would not change keeps its date, so that a copy to a web server stays small."""
        self.files += 1
        path = self._path / name
        if not path.exists() or path.read_bytes() != content:
            path.write_bytes(content)
            self.changed += 1


def _is_free(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        head = file.read(_HEAD)
    # An empty one is what a killed run leaves.
    return not head or f'"{GENERATOR}"'.encode() in head
