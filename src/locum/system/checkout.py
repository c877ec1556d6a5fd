"""A throwaway copy of one commit, for untrusted code to work in.

That code can write anything here, `.git` included. So git is only ever run from outside, with Locum's own
repository and index, and files are read back as git objects or through `read_output`, never through a link.
"""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from locum.rules.errors import BadInput
from locum.system import folders
from locum.system.git import MAX_FILE, Git

# Where a sandbox shows each part. They never vary, so test names compare and a built environment can be moved.
TREE = "/locum/checkout"
HOME = "/locum/home"
OUT = "/locum/out"
OBJECTS = "/locum/objects"


@dataclass(frozen=True)
class Checkout:
    git: Git
    commit: str
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "checkout"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def out(self) -> Path:
        """For reports that are no part of the project."""
        return self.folder / "out"

    @property
    def objects(self) -> Path:
        return self.git.path / "objects"

    @property
    def _env(self) -> dict[str, str]:
        return {
            "GIT_DIR": str(self.git.path),
            "GIT_WORK_TREE": str(self.tree),
            "GIT_INDEX_FILE": str(self.folder / "index"),
            "GIT_LITERAL_PATHSPECS": "1",
        }

    def snapshot(self, paths: Sequence[str] = ()) -> str:
        """The tree as it is now, ignored files aside. With `paths`, only what changed in those is taken."""
        git = Git(self.tree)
        listing = ("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *paths)
        changed = git.run(*listing, env=self._env)
        git.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=changed, env=self._env)
        return git.text("write-tree", env=self._env)

    def switch(self, tree: str, paths: Sequence[str]) -> None:
        """Makes these paths what they are in `tree`."""
        restore = (
            "restore",
            f"--source={tree}",
            "--staged",
            "--worktree",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        )
        Git(self.tree).run(*restore, stdin=b"\0".join(map(os.fsencode, paths)), env=self._env)

    def read_output(self, name: str) -> bytes | None:
        """A regular file directly in `out`."""
        try:
            descriptor = os.open(self.out / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return None
        about = os.fstat(descriptor)
        if not stat.S_ISREG(about.st_mode):
            os.close(descriptor)
            return None
        with os.fdopen(descriptor, "rb") as file:
            if about.st_size > MAX_FILE:
                raise BadInput(f"the report {name} is larger than the limit of {MAX_FILE >> 20} MiB")
            return file.read()


def check_out(git: Git, commit: str, folder: Path, tree: str | None = None) -> Checkout:
    """`git` is a bare repository of Locum's own. With `tree`, the files are that tree's and HEAD is `commit`."""
    checkout = Checkout(git, commit, folder)
    for part in (checkout.tree, checkout.home, checkout.out):
        part.mkdir(parents=True)
    Git(checkout.tree).run("read-tree", "--reset", "-u", tree or commit, env=checkout._env)

    # Builds ask git for their version. They get a repository with the history and tags, and no remote.
    inner = checkout.tree / ".git"
    (inner / "objects/info").mkdir(parents=True)
    (inner / "refs").mkdir()
    (inner / "objects/info/alternates").write_text(f"{OBJECTS}\n")
    (inner / "HEAD").write_text(f"{commit}\n")
    (inner / "packed-refs").write_bytes(git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"))
    shutil.copy2(folder / "index", inner / "index")
    return checkout


@contextmanager
def checked_out(git: Git, commit: str, tree: str | None = None) -> Iterator[Checkout]:
    with folders.scratch("checkout") as folder:
        yield check_out(git, commit, folder, tree)
