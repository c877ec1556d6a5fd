"""Reading lock files. Each format's module has `read(LockFile) -> Graph`, and is imported only when needed."""

import posixpath
import re
from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING

from locum.ecosystems.locks.graph import Graph, LockFile, Read, as_text
from locum.rules.dependencies import Lock
from locum.rules.errors import BadInput

if TYPE_CHECKING:
    from locum.rules.mandate import Project

_FORMATS = {
    "uv": r"uv\.lock",
    "poetry": r"poetry\.lock",
    "pipenv": r"Pipfile\.lock",
    "pylock": r"pylock(?:\.[^./]+)?\.toml",
    "requirements": r"(?:[^/]*[-_.])?requirements(?:[-_.][^/]*)?\.(?:txt|lock)|requirements/(?:[^/]+/)?[^/]+\.txt",
    "npm": r"package-lock\.json|npm-shrinkwrap\.json",
    "yarn": r"yarn\.lock",
    "pnpm": r"pnpm-lock\.yaml",
    "go": r"go\.mod",
    "cyclonedx": r"[^/]+\.cdx\.json|s?bom\.json",
}
_NAMES = re.compile("(?:^|/)(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _FORMATS.items()) + ")$")
_KNOWN = (
    "It reads uv.lock, poetry.lock, Pipfile.lock, pylock.toml, requirements (.txt), package-lock.json, yarn.lock,"
    " pnpm-lock.yaml, go.mod and CycloneDX (.json)."
)
_CONFLICT = re.compile(r"\n(?:<{7}|>{7})(?![^ \n])")


def format_of(path: str) -> str | None:
    match = _NAMES.search(path)
    return match.lastgroup if match else None


def is_lock(path: str) -> bool:
    return format_of(path) is not None


def is_installed_by(part: "Project", lock: str) -> bool:
    """The locks of its documentation, its examples and its other environments are none of a part's set-up."""
    way, commands = posixpath.relpath(lock, part.path), f"{part.setup} {part.build}"
    folder = posixpath.dirname(way)
    if format_of(lock) == "requirements":
        return way == "requirements.txt" or way in commands
    return set(folder.split("/")) <= {"", ".."} or folder in commands


def read(path: str, read: Read, groups: Collection[str] = ()) -> Lock:
    """`read` gives files by their path in the repository. `groups` are development groups that ship."""
    # A file that is asked for by name needs only the ending of a format whose names are free.
    kind = format_of(path) or {"txt": "requirements", "in": "requirements", "json": "cyclonedx"}.get(
        path.rpartition(".")[2].lower()
    )
    if kind is None:
        raise BadInput(f"{path} is not a kind of lock file that Locum reads", _KNOWN)
    content = read(path)
    if content is None:
        raise BadInput(f"{path} is missing")
    try:
        text = as_text(content)
        if conflict := _CONFLICT.search(f"\n{text}"):
            line = text.count("\n", 0, conflict.start()) + 1
            raise BadInput(f"{path} has an unresolved merge conflict at line {line}", "Resolve it, then lock again.")
        file = LockFile(path, text, read, groups)
        graph: Graph = import_module(f"{__name__}.{kind}").read(file)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read: {error}", "Restore the file, or lock again.") from error
    return graph.lock(file)
