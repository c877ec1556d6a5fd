"""Commits' patches, cut to what a page can show."""

import re
from collections.abc import Sequence

from msgspec import Struct

from locum.system.git import Git

FILES, LINES, WIDTH = 40, 400, 500

_COMMIT = re.compile(r"^([0-9a-f]{40}|[0-9a-f]{64})\n", re.MULTILINE)
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
_KINDS = {"+": "add", "-": "del", "@": "hunk"}


class FileDiff(Struct, frozen=True):
    """`lines` are pairs of a kind and a text. `cut` counts the lines that are left out."""

    path: str
    added: int
    removed: int
    lines: list[tuple[str, str]]
    cut: int


def of_commits(git: Git, commits: Sequence[str]) -> dict[str, list[FileDiff]]:
    """A commit whose branch has been deleted is passed over."""
    present = [commit.id for commit in git.log(commits, "--no-walk")] if commits else []
    # --text: a change's own .gitattributes must not hide it from a reader.
    options = ("--stdin", "-p", "--text", "--no-ext-diff", "--no-textconv", "--no-prefix")
    output = git.run("diff-tree", *options, stdin="".join(f"{commit}\n" for commit in present).encode())
    _, *parts = _COMMIT.split(output.decode(errors="replace"))
    return {
        commit: [_file(text, LINES if at < FILES else 0) for at, text in enumerate(_FILE.split(patch)[1:])]
        for commit, patch in zip(parts[::2], parts[1::2], strict=True)
    }


def _file(text: str, limit: int) -> FileDiff:
    header, mark, body = text.partition("\n@@")
    # With no renames and no prefixes, the first line is the same path twice.
    names, *notes = header.removesuffix("\n").split("\n")
    rows = (mark[1:] + body).removesuffix("\n").split("\n") if mark else []
    lines = [("hunk", note) for note in notes if " mode " in note and not note.startswith(("---", "+++"))]
    lines += [
        (_KINDS.get(row[:1], "same"), row.removesuffix("\r") if len(row) <= WIDTH else f"{row[:WIDTH]}\u2026")
        for row in rows[:limit]
    ]
    added, removed = (sum(row.startswith(sign) for row in rows) for sign in "+-")
    return FileDiff(names[: len(names) // 2], added, removed, lines, max(0, len(rows) - limit))
