"""The user's own clone. Locum reads its settings, and keeps a few notes of its own in `.git/locum`."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from locum.rules.errors import BadInput
from locum.rules.forge import Forge
from locum.rules.mandate import MANDATE_PATH
from locum.system import folders
from locum.system.git import Git, make_bare

_TRANSPORT = ("http.", "credential.", "url.", "core.sshcommand", "core.askpass")
_USUAL_DEFAULTS = ("main", "master", "trunk")


@dataclass(frozen=True)
class Repository:
    git: Git
    git_folder: Path
    hashing: str
    settings: tuple[tuple[str, str], ...]

    @classmethod
    def find(cls, directory: Path) -> "Repository":
        git = Git(directory.absolute(), personal=True)
        found = git.attempt("rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
        if found.returncode:
            raise BadInput(f"{git.path} is not in a git repository", found.stderr.decode(errors="replace").strip())
        hashing, folder = os.fsdecode(found.stdout).removesuffix("\n").split("\n", 1)
        rows = (row.partition("\n") for row in git.text("config", "--local", "--includes", "--list", "-z").split("\0"))
        return cls(git, Path(folder), hashing, tuple((key, value) for key, _, value in rows))

    def setting(self, key: str) -> str | None:
        return dict(self.settings).get(key)

    @property
    def top(self) -> Path:
        return self.git_folder.parent if self.git_folder.name == ".git" else self.git_folder

    @property
    def origin(self) -> str | None:
        return self._address("remote.origin.url")

    @property
    def push_url(self) -> str | None:
        return self._address("remote.origin.pushurl")

    def _address(self, key: str) -> str | None:
        url = self.setting(key)
        return url if not url or ":" in url.partition("/")[0] else str((self.top / Path(url).expanduser()).resolve())

    @property
    def place(self) -> str:
        """Where the branches live, for messages."""
        return "origin" if self.origin else "this repository"

    def require_origin(self, forge: Forge) -> None:
        """A copy of the repository has the original's mandate, and must not act in the original's name."""
        path = (self.origin or "").rstrip("/").removesuffix(".git").replace(":", "/").casefold()
        # On the forge itself the whole path must fit: group/team/shop ends as another group's team/shop does.
        _, on_forge, rest = path.partition(forge.url.partition("//")[2].rstrip("/").replace(":", "/").casefold() + "/")
        is_whole = not (on_forge and path.startswith("http")) or rest == forge.project.casefold()
        if not (is_whole and path.endswith(f"/{forge.project.casefold()}")):
            raise BadInput(
                f"the mandate names the project {forge.project}, and this clone's origin is not that",
                "Run Locum in a clone of that project, or change [forge] in the mandate if the project has moved.",
            )

    @property
    def transport(self) -> list[tuple[str, str]]:
        """How this clone reaches its origin; CI checkouts keep their token here."""
        return [(key, value) for key, value in self.settings if key.startswith(_TRANSPORT)]

    @property
    def identity(self) -> str:
        """Tells this clone from every other, on any machine."""
        import platform

        return hashlib.sha256(os.fsencode(f"{platform.node()} {self.git_folder}")).hexdigest()[:16]

    def user(self) -> str:
        ident = self.git.attempt("var", "GIT_AUTHOR_IDENT").stdout.decode(errors="replace")
        if not (address := ident.partition("<")[2].partition(">")[0]):
            raise BadInput("git does not know who you are", "Run `git config user.email YOUR_ADDRESS`.")
        return address

    @property
    def notes(self) -> Path:
        return self.git_folder / "locum"

    def recall(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self.notes / name).read_text().strip()
        return None

    def remember(self, name: str, value: str) -> None:
        # A clone that is mounted read-only can still be inspected.
        if self.recall(name) != value:
            with suppress(OSError):
                self.notes.mkdir(exist_ok=True)
                folders.replace_file(self.notes / name, f"{value}\n".encode())

    def own_clone(self, name: str) -> Git:
        """A bare repository in the cache, so that nothing Locum does touches the user's work."""
        path = folders.cache("projects", self.identity) / f"{name}.git"
        if not path.exists():
            make_bare(path, self.hashing)
        return Git(path)

    def copy_into(self, clone: Git, *commits: str) -> None:
        """With the tags. They need not have been pushed, or be on any branch."""
        options = ("--quiet", "--no-write-fetch-head", "--update-shallow", "--tags", "--force")
        Git(clone.path, personal=True).run("fetch", *options, str(self.git_folder), *commits)

    def default_branch(self, tips: Mapping[str, str], announced: str | None, objects: Git) -> str:
        if chosen := self.setting("locum.branch"):
            if chosen not in tips:
                raise BadInput(f"git's setting locum.branch names {chosen}, which {self.place} does not have")
            return chosen
        if known := next((name for name in (announced, self.recall("default-branch")) if name in tips), None):
            return known
        # Git has no default branch of its own, and the one checked out may be anybody's feature.
        branches = [name for name in tips if not name.startswith("locum/")]
        likely = [name for name in branches if self._began_the_clone(name)]
        likely += [name for name in _USUAL_DEFAULTS if name in tips] or (branches if len(branches) == 1 else [])
        if not likely:
            raise BadInput("cannot tell which branch is the default", "Run `git config locum.branch NAME`.")
        for name in likely:
            if objects.read(tips[name], MANDATE_PATH) is not None:
                self.remember("default-branch", name)
                return name
        return likely[0]

    def _began_the_clone(self, branch: str) -> bool:
        with suppress(OSError), (self.git_folder / "logs/refs/heads" / branch).open("rb") as log:
            return log.readline().partition(b"\t")[2].startswith((b"commit (initial)", b"clone:"))
        return False
