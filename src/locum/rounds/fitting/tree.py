"""The files of one commit, seen from one of its folders."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from locum.system.git import Git

# Other people's code, and projects that are only there to be read or tested on.
_ASIDE = re.compile(
    r"(^|/)(node_modules|vendor(ed)?|third[_-]party|site-packages|\.?venv|testdata|(test_?)?fixtures?|__fixtures__"
    r"|examples?|samples?)/"
)


@dataclass(frozen=True)
class Tree:
    git: Git
    commit: str
    files: dict[str, str]
    path: str = "."
    _texts: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, git: Git, commit: str) -> "Tree":
        return cls(git, commit, {path: blob for path, blob in git.files(commit).items() if not _ASIDE.search(path)})

    def inside(self, folder: str, without: Sequence[str]) -> "Tree":
        """One folder of the whole tree, less those of the other folders that lie within it."""
        prefix = "" if folder == "." else f"{folder}/"
        inner = tuple(f"{other}/" for other in without if other != folder and other.startswith(prefix))
        own = (path for path in self.files if path.startswith(prefix) and not path.startswith(inner))
        return replace(self, files={path.removeprefix(prefix): self.files[path] for path in own}, path=folder)

    def __contains__(self, path: str) -> bool:
        return path in self.files

    def matching(self, pattern: str) -> list[str]:
        """Shallowest first."""
        return sorted(filter(re.compile(pattern).fullmatch, self.files), key=lambda path: (path.count("/"), path))

    def text(self, *paths: str) -> str:
        """Those of the files that exist, one after another."""
        blobs = [self.files[path] for path in paths if path in self]
        if unread := [blob for blob in blobs if blob not in self._texts]:
            for blob, content in zip(unread, self.git.read_many(unread), strict=True):
                self._texts[blob] = (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")
        return "\n".join(self._texts[blob] for blob in blobs)

    def last_changed(self, *paths: str) -> date:
        specs = (f":(top,literal){posixpath.normpath(f'{self.path}/{path}')}" for path in paths)
        return date.fromisoformat(
            self.git.text("log", "-1", "--format=%as", "--no-show-signature", self.commit, "--", *specs)
        )

    def data(self, path: str, load: Callable[[str], Any] = tomllib.loads) -> Any:
        """None for a file that is absent or broken: what is fitted is only a suggestion."""
        try:
            return load(self.text(path))
        except (ValueError, RecursionError):
            return None


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys; an empty one where a file holds anything else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
