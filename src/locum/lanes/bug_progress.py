"""What a case has established so far. The ledger keeps it, so that no later round pays for it again."""

import hashlib
from collections.abc import Sequence

from msgspec import Struct

from locum.rules.changes import FileChange
from locum.rules.errors import Refusal
from locum.system.git import Git

MAX_PINNED = 1 << 20

ABSENT = ("000000", "0" * 40)


class Pinned(Struct, frozen=True, kw_only=True):
    """A test file, frozen. `replaces` is the blob that it was written over, if any."""

    path: str
    sha256: str
    content: bytes
    mode: str
    replaces: str | None


class Progress(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The tests named in `failing` printed `red` on the commit `base`.

    For an incident it is also the recovery record: they printed `green` once `culprit` was undone.
    """

    plan: str = ""
    pinned: tuple[Pinned, ...] = ()
    failing: tuple[str, ...] = ()
    base: str = ""
    red: str = ""
    culprit: str = ""
    green: str = ""
    explanation: str = ""

    @property
    def paths(self) -> list[str]:
        return [test.path for test in self.pinned]


def pin(git: Git, edits: Sequence[FileChange]) -> tuple[Pinned, ...]:
    contents = [content or b"" for content in git.read_many([edit.new_blob for edit in edits])]
    if sum(map(len, contents)) > MAX_PINNED:
        raise Refusal("reproduce.size", f"the test files are larger than the limit of {MAX_PINNED >> 20} MiB")
    return tuple(
        Pinned(
            path=edit.path,
            sha256=hashlib.sha256(content).hexdigest(),
            content=content,
            mode=edit.new_mode,
            replaces=None if edit.added else edit.old_blob,
        )
        for edit, content in zip(edits, contents, strict=True)
    )


def as_edits(git: Git, pinned: Sequence[Pinned]) -> list[FileChange]:
    """From their content, for a later round's clone never had their blobs."""
    edits = []
    for test in pinned:
        if hashlib.sha256(test.content).hexdigest() != test.sha256:
            raise Refusal("reproduce.pin", f"{test.path} no longer has the hash that it was pinned by")
        old_mode, old_blob = (test.mode, test.replaces) if test.replaces else ABSENT
        edits.append(FileChange(test.path, old_mode, test.mode, old_blob, git.write_blob(test.content)))
    return edits
