"""A change's files as text, for the checks that read it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from locum.rules.changes import FileChange
from locum.system.git import Git

Language = Literal["python", "javascript", "go"]

_LANGUAGES: dict[str, Language] = {
    ".py": "python",
    ".go": "go",
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), "javascript"),
}
STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_LONG_STRING = r"""\"\"\"(?s:\\.|[^\\])*?\"\"\"|'''(?s:\\.|[^\\])*?'''"""
# Strings are matched only so that a comment sign inside one is passed over.
_PYTHON_REMARK = re.compile(rf"#.*|(?<=:\n)\s*r?(?:{_LONG_STRING})|\A\s*r?(?:{_LONG_STRING})|({_LONG_STRING}|{STRING})")
_C_REMARK = re.compile(rf"//(?!go:).*|(?:^|(?<=\s))/\*(?s:.*?)\*/|({STRING}|`[^`]*`|\\.)")
_SEAM = re.compile(r"""(?<=\w)["']\s*\+?\s*["'](?=\w)""")


@dataclass(frozen=True)
class Edit:
    """A side that is absent, or is no regular file, is empty."""

    change: FileChange
    old: str
    new: str

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def language(self) -> Language | None:
        return _LANGUAGES.get(PurePosixPath(self.path).suffix)

    @cached_property
    def old_code(self) -> str:
        return self._code(self.old)

    @cached_property
    def new_code(self) -> str:
        return self._code(self.new)

    @cached_property
    def added_code(self) -> str:
        lines = Counter(self.new_code.splitlines()) - Counter(self.old_code.splitlines())
        return "\n".join(line for line in self.new_code.splitlines() if line in lines)

    def _code(self, text: str) -> str:
        """Without comments and docstrings, and with strings joined that were split in the middle of a word."""
        if not self.language:
            return text
        remark = _PYTHON_REMARK if self.language == "python" else _C_REMARK
        return _SEAM.sub("", remark.sub(lambda found: found[1] or "", text))


def read(git: Git, changes: Sequence[FileChange]) -> list[Edit]:
    sides = [(change.old_mode, change.old_blob, change.new_mode, change.new_blob) for change in changes]
    wanted = [blob for side in sides for mode, blob in (side[:2], side[2:]) if mode.startswith("100")]
    texts = {
        blob: content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        for blob, content in zip(wanted, git.read_many(wanted), strict=True)
        if content
    }
    return [Edit(change, texts.get(change.old_blob, ""), texts.get(change.new_blob, "")) for change in changes]


def undone(change: FileChange) -> FileChange:
    return FileChange(change.path, change.new_mode, change.old_mode, change.new_blob, change.old_blob)
