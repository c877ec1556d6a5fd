"""Reading lock files. Each format's module has `read(LockFile) -> Graph`, and is imported only when needed."""

import re
from collections.abc import Collection
from importlib import import_module

from locum.ecosystems.locks.graph import Graph, LockFile, Read, as_text
from locum.rules.dependencies import Lock
from locum.rules.errors import BadInput

_FORMATS = {
    "uv": r"uv\.lock",
}
_NAMES = re.compile("(?:^|/)(?:" + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _FORMATS.items()) + ")$")
_CONFLICT = re.compile(r"\n(?:<{7}|>{7}|={7})(?![^ \n])")


def format_of(path: str) -> str | None:
    match = _NAMES.search(path)
    return match.lastgroup if match else None


def is_lock(path: str) -> bool:
    return format_of(path) is not None


def read(path: str, read: Read, groups: Collection[str] = ()) -> Lock:
    """`read` gives files by their path in the repository. `groups` are development groups that ship."""
    kind = format_of(path)
    if kind is None:
        raise BadInput(f"{path} is not a kind of lock file that Locum reads")
    content = read(path)
    if content is None:
        raise BadInput(f"{path} is missing")
    try:
        text = as_text(content)
        if conflict := _CONFLICT.search(f"\n{text}"):
            line = text.count("\n", 0, conflict.start()) + 1
            raise BadInput(f"{path} has an unresolved merge conflict at line {line}", "Resolve it, then lock again.")
        graph: Graph = import_module(f"{__name__}.{kind}").read(LockFile(path, text, read, groups))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read: {error}", "Restore the file, or lock again.") from error
    return graph.lock(path)
