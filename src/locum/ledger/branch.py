"""The ledger as a git branch: files of 500 lines, so that an append rewrites little."""

from collections.abc import Sequence
from datetime import datetime

from locum.ledger.chain import Broken
from locum.system.git import Git

PER_FILE = 500


def _name(index: int) -> str:
    return f"{index * PER_FILE + 1:08}.jsonl"


def read(git: Git, commit: str) -> list[bytes]:
    files = git.files(commit)
    lines: list[bytes] = []
    for index, (name, content) in enumerate(zip(files, git.read_many(list(files.values())), strict=True)):
        if name != _name(index):
            raise Broken(len(lines) + 1, f"the branch has the file {name!r} where {_name(index)} should be")
        lines += (content or b"").splitlines()
    if not lines:
        raise Broken(1, "it is missing: the branch holds no entries")
    return lines


def write(git: Git, parent: str | None, lines: Sequence[bytes], known: int, message: str, at: datetime) -> str:
    """A commit on `parent`, which holds the first `known` lines."""
    files = git.files(parent) if parent else {}
    for index in range(known // PER_FILE, (len(lines) - 1) // PER_FILE + 1):
        files[_name(index)] = git.write_blob(b"\n".join(lines[index * PER_FILE : (index + 1) * PER_FILE]) + b"\n")
    tree = git.text("mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for name, blob in files.items()).encode())
    return git.commit(tree, parent, message, at)
