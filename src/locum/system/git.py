"""The git program, with hooks, replacements and everybody's configuration switched off."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from locum.rules.changes import FileChange
from locum.rules.commits import LOCUM, Commit, Identity
from locum.rules.errors import BadInput, Outage
from locum.system import folders

TIMEOUT = 900
MAX_FILE = 64 << 20

_SAFE = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
# Set when Locum is started from a hook or an alias; they would point git at another repository.
_PLACE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE")
_NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
_LOG = "--format=%H%n%T%n%P%n%an%n%ae%n%ce%n%at%n%ct%n%B"


_DAMAGE = re.compile(
    r"corrupt|bad (object|config|tree|signature)|inflate|is empty|not a git repository|unable to (read|unpack)|packfile"
    r"|packed-refs|pack index|did not send all necessary"
)
_LOOSE, _PACKS = 8, 50


def configured(environment: Mapping[str, str], settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The variables that add these settings to those that the environment gives git already."""
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


def make_bare(path: Path, hashing: str) -> None:
    """It appears whole or not at all. Another process may get there first."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Git(Path(folder)).run("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", "new")
        with suppress(OSError):
            Path(folder, "new").rename(path)


class GitFailed(Outage):
    @property
    def is_damage(self) -> bool:
        return bool(_DAMAGE.search(self.message))


@dataclass(frozen=True)
class Git:
    """A repository. `personal` keeps the user's configuration, which their own clone and their remotes need."""

    path: Path
    personal: bool = False

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            raise GitFailed(f"git {args[0]} failed: {complaint}", folders.advice(complaint, self.path))
        return done.stdout

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}
    ) -> subprocess.CompletedProcess[bytes]:
        environment = {
            **{name: value for name, value in os.environ.items() if name not in _PLACE},
            **({} if self.personal else _NO_CONFIG),
            "LC_ALL": "C",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            **env,
        }
        command = ["git", "-C", str(self.path), *(word for setting in _SAFE for word in ("-c", setting)), *args]
        try:
            # A session of its own: killed along with Locum, git would leave its lock files behind.
            return subprocess.run(
                command,
                input=stdin,
                capture_output=True,
                env=environment,
                timeout=TIMEOUT,
                start_new_session=True,
                check=False,
            )
        except FileNotFoundError as error:
            raise BadInput("git is not installed", "Install git 2.34 or newer.") from error
        except subprocess.TimeoutExpired as error:
            raise GitFailed(f"git {args[0]} did not finish in {TIMEOUT} s") from error

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env)).removesuffix("\n")

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{{kind}}}")
        return done.stdout.decode().strip() or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.attempt("merge-base", "--is-ancestor", older, newer).returncode == 0

    def read(self, revision: str, path: str) -> bytes | None:
        # Git would take such a path from the working folder; it is outside every tree.
        return None if path.startswith("../") else self.read_many([f"{revision}:{path}"])[0]

    def read_many(self, names: Sequence[str]) -> list[bytes | None]:
        """Blobs by id or by `revision:path`; None where there is no such file."""
        output = self.run("cat-file", "--batch", stdin=b"".join(os.fsencode(name) + b"\n" for name in names))
        blobs: list[bytes | None] = []
        at = 0
        for name in names:
            end = output.index(b"\n", at)
            *_, kind, size = output[at:end].split()
            at = end + 1
            if not size.isdigit():
                blobs.append(None)
                continue
            if int(size) > MAX_FILE:
                raise BadInput(f"{name} is larger than the limit of {MAX_FILE >> 20} MiB")
            blobs.append(output[at : at + int(size)] if kind == b"blob" else None)
            at += int(size) + 1
        return blobs

    def files(self, revision: str) -> dict[str, str]:
        """Path to blob id, for the regular files of a commit or tree."""
        rows = (row.split("\t", 1) for row in self.text("ls-tree", "-r", "-z", revision).split("\0") if row)
        return {path: about.split()[2] for about, path in rows if about.startswith("100")}

    def diff(self, old: str, new: str) -> list[FileChange]:
        words = self.text("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new).split("\0")
        return [FileChange(path, *about[1:].split()[:4]) for about, path in zip(words[::2], words[1::2], strict=False)]

    def sizes(self, blobs: Iterable[str]) -> list[int]:
        """In bytes, without reading them. One that is not here has none."""
        rows = self.text("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{b}\n" for b in blobs).encode())
        return [int(row) if row.isdigit() else 0 for row in rows.splitlines()]

    def patch(self, old: str, new: str, *options: str) -> str:
        # --text: a change's own .gitattributes must not hide it from a reader.
        output = self.run("diff-tree", "-p", "--text", "--no-ext-diff", "--no-textconv", *options, old, new)
        return output.decode(errors="replace")

    def log(self, revisions: Iterable[str], *options: str, paths: Sequence[str] = ()) -> list[Commit]:
        """Newest first. A revision that this repository lacks is passed over."""
        output = self.run(
            *("log", "-z", _LOG, "--no-show-signature", "--ignore-missing", *options, "--stdin", "--", *paths),
            stdin="".join(f"{revision}\n" for revision in revisions).encode(),
        )
        return [_commit(record) for record in output.decode(errors="replace").split("\0") if record]

    def compact(self, keep: Collection[str]) -> None:
        """Now and then, for Locum's own clones. Whatever is lost by it can be fetched again."""
        objects = self.path / "objects"
        if len(list(objects.glob("17/*"))) < _LOOSE and len(list(objects.glob("pack/*.pack"))) < _PACKS:
            return
        stale = set(self.text("for-each-ref", "--format=%(objectname)", "refs/seen").split()) - set(keep)
        orders = [*(f"update refs/seen/{id_} {id_}\n" for id_ in keep), *(f"delete refs/seen/{id_}\n" for id_ in stale)]
        self.attempt("update-ref", "--stdin", stdin="".join(orders).encode())
        self.attempt("gc", "--quiet")

    def write_blob(self, content: bytes) -> str:
        return self.text("hash-object", "-w", "--stdin", stdin=content)

    def graft(self, revision: str, changes: Iterable[FileChange]) -> str:
        """The tree of `revision` with the new side of each change put in."""
        rows = b"".join(os.fsencode(f"{change.new_mode} {change.new_blob}\t{change.path}\0") for change in changes)
        with self._index(revision) as env:
            self.run("update-index", "-z", "--index-info", stdin=rows, env=env)
            return self.text("write-tree", env=env)

    def transplant(self, old: str, new: str, onto: str) -> str | None:
        """The tree of `onto` with the difference from `old` to `new` merged in; None on a conflict."""
        patch = self.run("diff-tree", "-p", "--binary", "--full-index", old, new)
        with self._index(onto) as env:
            if patch and self.attempt("apply", "--cached", "--3way", stdin=patch, env=env).returncode:
                return None
            return self.text("write-tree", env=env)

    @contextmanager
    def _index(self, revision: str) -> Iterator[dict[str, str]]:
        with folders.scratch("index") as folder:
            env = {"GIT_INDEX_FILE": str(folder / "index")}
            self.run("read-tree", revision, env=env)
            yield env

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        at: datetime,
        who: Identity = LOCUM,
        *,
        author: Identity | None = None,
    ) -> str:
        env: dict[str, str] = {}
        for role, person in (("AUTHOR", author or who), ("COMMITTER", who)):
            env |= {
                f"GIT_{role}_NAME": person.name,
                f"GIT_{role}_EMAIL": person.address,
                f"GIT_{role}_DATE": f"@{int(at.timestamp())} +0000",
            }
        parents = ("-p", parent) if parent else ()
        return self.text("commit-tree", "--no-gpg-sign", tree, *parents, stdin=message.encode(), env=env)


def _commit(record: str) -> Commit:
    # A line end is the one character that no name or address can hold.
    commit, tree, parents, name, author, committer, written, committed, message = record.split("\n", 8)
    seconds = max((int(stamp) for stamp in (written, committed) if stamp.isdigit()), default=0)
    at = datetime.fromtimestamp(min(seconds, 2**35), UTC)
    return Commit(commit, tuple(parents.split()), Identity(name, author), committer, at, message, tree)
