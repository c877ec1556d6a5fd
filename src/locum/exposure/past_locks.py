"""The lock files of a branch, commit by commit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from locum.ecosystems import locks
from locum.exposure.scan import is_scanned
from locum.rules.dependencies import Lock
from locum.rules.errors import BadInput
from locum.system.git import Git

_BATCH = 32

# By path. None is a lock that cannot be read.
Locks = dict[str, Lock | None]


def states(git: Git, chain: Sequence[str]) -> Iterator[tuple[str, Locks]]:
    """`chain` is a first-parent line, oldest first. Gives each commit that changes a lock, with all locks after it."""
    changes = _changes(git, chain[-1])
    reader = _Reader(git)
    for index, commit in enumerate(chain):
        changed = changes.get(commit, {})
        reader.files |= changed
        stale = [path for path in changed if _is_lock(path)]
        stale += [
            path for path, lock in reader.locks.items() if path not in changed and reader.rests(path, lock, changed)
        ]
        if not stale:
            continue
        if any(blob and blob not in reader.contents for blob in map(reader.files.get, stale)):
            reader.fetch(changes.get(later, {}) for later in chain[index:])
        for path in stale:
            reader.update(path)
        yield commit, dict(reader.locks)


def _is_lock(path: str) -> bool:
    return is_scanned(path) and locks.format_of(path) != "cyclonedx"


def _changes(git: Git, head: str) -> dict[str, dict[str, str | None]]:
    """For each commit, the blob that each changed path then holds; None if it holds no regular file."""
    options = "--first-parent --diff-merges=first-parent --root --raw -z --no-renames --no-abbrev --no-relative"
    words = iter(git.text("log", *options.split(), "--no-show-signature", "--format=%H", head, "--").split("\0"))
    changes: dict[str, dict[str, str | None]] = {}
    changed: dict[str, str | None] = {}
    for word in map(str.strip, words):
        if word.startswith(":"):
            _, mode, _, blob, _ = word.split()
            changed[next(words)] = blob if mode.startswith("100") else None
        else:
            changed = changes[word] = {}
    return changes


@dataclass
class _Reader:
    git: Git
    files: dict[str, str | None] = field(default_factory=dict)
    contents: dict[str, bytes | None] = field(default_factory=dict)
    locks: Locks = field(default_factory=dict)
    asked: dict[str, set[str]] = field(default_factory=dict)

    def rests(self, path: str, lock: Lock | None, changed: dict[str, str | None]) -> bool:
        """Only go.mod takes versions from the files beside it, but any lock can be at odds with them."""
        return (lock is None or path.endswith("go.mod")) and not self.asked[path].isdisjoint(changed)

    def fetch(self, coming: Iterator[dict[str, str | None]]) -> None:
        """Replaces what is held with the next few versions of the locks and of the files beside them."""
        beside = set().union(*self.asked.values())
        wanted = {blob for blob in map(self.files.get, beside) if blob}
        most = len(wanted) + _BATCH
        for changed in coming:
            wanted |= {blob for path, blob in changed.items() if blob and (path in beside or _is_lock(path))}
            if len(wanted) >= most:
                break
        blobs = list(wanted)
        try:
            self.contents = dict(zip(blobs, self.git.read_many(blobs), strict=True))
        except BadInput:
            # One is too large; read singly, it spoils only itself.
            self.contents = {}

    def update(self, path: str) -> None:
        if not self.files[path]:
            self.locks.pop(path, None)
            return
        asked = self.asked[path] = set()

        def read(name: str) -> bytes | None:
            asked.add(name)
            blob = self.files.get(name)
            if blob and blob not in self.contents:
                self.contents[blob] = self.git.read_many([blob])[0]
            return self.contents[blob] if blob else None

        try:
            self.locks[path] = locks.read(path, read)
        except BadInput:
            self.locks[path] = None
