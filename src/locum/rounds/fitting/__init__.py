"""Fits a first mandate to a repository."""

import os
import re
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from locum.rounds.fitting import paths, people, wording
from locum.rounds.fitting.forge import with_logins
from locum.rounds.fitting.parts import parts
from locum.rounds.fitting.tree import Tree
from locum.rounds.fitting.trial import Trial, try_parts
from locum.rounds.fitting.wording import Fitting
from locum.rules import mandate_text
from locum.rules.errors import BadInput
from locum.rules.forge import Forge
from locum.rules.mandate import MANDATE_PATH, Keys, Mandate
from locum.system import signing
from locum.system.git import Git

if TYPE_CHECKING:
    from locum.rounds.pipelines import Pipeline

TERM = timedelta(days=183)


class Pair(Struct, frozen=True):
    """Fresh keys. `table` goes into a mandate; `private` names the files that must stay secret."""

    keys: Keys
    table: str
    private: tuple[str, str]


class Written(Struct, frozen=True):
    """`found` and `pair` are None when the mandate was there already. `table` is the [forge] table that it lacks."""

    mandate: str
    found: Fitting | None
    pair: Pair | None
    trials: tuple[Trial, ...] = ()
    pipeline: "Pipeline | None" = None
    table: str | None = None

    def read(self) -> Mandate:
        return mandate_text.parse(mandate_text.decode(Path(self.mandate).read_bytes()))


def fit(git: Git, commit: str, *, steward: str, keys: Keys, today: date) -> str:
    """The text of a mandate. Only git objects are read."""
    return wording.mandate(_survey(git, commit, steward, today), keys)


def initialise(folder: Path, today: date, forge: Forge | None = None) -> Written:
    """Writes the mandate at the top of the repository, and the private keys in Locum's home."""
    git = repository_at(folder)
    if existing := mandate_in(git.path):
        raise BadInput(
            f"{existing} already exists, and is never overwritten",
            "Edit it and run `locum init --try`, or move it away to start again. `locum keys` replaces lost keys.",
        )
    found = _survey(git, "HEAD", _user(git), today)
    if forge:
        found = replace(found, forge=forge, maintainers=[with_logins(person, forge) for person in found.maintainers])
    pair = make_pair()
    with (git.path / MANDATE_PATH).open("x", encoding="utf-8") as file:
        file.write(wording.mandate(found, pair.keys))
    return Written(str(git.path / MANDATE_PATH), found, pair)


def initialise_and_try(folder: Path, today: date) -> Written:
    """A mandate that is there already is tried as it stands, so that it can be edited and tried again."""
    return tried(initialise_once(folder, today))


def initialise_once(folder: Path, today: date, forge: Forge | None = None) -> Written:
    existing = mandate_in(repository_at(folder).path)
    return Written(str(existing), None, None) if existing else initialise(folder, today, forge)


def tried(written: Written) -> Written:
    return replace(written, trials=tuple(try_parts(repository_at(Path(written.mandate).parent), written.read())))


def make_pair() -> Pair:
    keys = signing.make_keys()
    private = str(signing.key_path("ledger", keys.ledger)), str(signing.key_path("witness", keys.witness))
    return Pair(keys, wording.keys_table(keys), private)


def repository_at(folder: Path) -> Git:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    done = Git(folder, personal=True).attempt("rev-parse", "--show-toplevel")
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        hint = "Run this in a clone, or make one with `git init` and a commit." if "not a git" in cause else cause
        raise BadInput(f"{folder.absolute()} is not in a git repository with a work tree", hint)
    git = Git(Path(os.fsdecode(done.stdout.removesuffix(b"\n"))), personal=True)
    if not git.resolve("HEAD"):
        raise BadInput(f"{git.path} has no commits yet", "Commit the project first: a mandate is fitted to that.")
    return git


def mandate_in(folder: Path) -> Path | None:
    """In any letter case: on some machines they are all one file."""
    return next((path for path in folder.iterdir() if path.name.casefold() == MANDATE_PATH.casefold()), None)


def _user(git: Git) -> str | None:
    """The address that this person's commits get, unless git would have to make one up."""
    identity = git.attempt("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", env={"GIT_AUTHOR_NAME": "x"})
    found = re.search(r"<(.*)>", identity.stdout.decode(errors="replace"))
    return found[1] if found else None


def _survey(git: Git, commit: str, steward: str | None, today: date) -> Fitting:
    maintainers = people.maintainers(git, commit, steward if steward and people.is_address(steward) else None)
    if not maintainers:
        raise BadInput(
            "nobody can be named as steward: git does not know your address, and no commit is by a person",
            "Run `git config user.email YOUR_ADDRESS`.",
        )
    tree = Tree.of(git, commit)
    return Fitting(maintainers=maintainers, until=today + TERM, never=paths.forbidden(tree), parts=parts(tree))
