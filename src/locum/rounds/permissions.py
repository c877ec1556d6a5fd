"""What the mandate says of a path, before any change to it exists."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import scope
from locum.rules.changes import FileChange
from locum.rules.errors import BadInput
from locum.rules.mandate import Level, Mandate, Power
from locum.rules.text import one_line


class Permission(Struct, frozen=True):
    """`path` starts at the top of the repository."""

    path: str
    allowed: bool
    clause: str | None


class Permissions(Struct, frozen=True):
    """`powers` are the classes of change that the mandate grants, with their ceilings."""

    allowed: bool
    paths: list[Permission]
    powers: dict[Power, Level]


def of_paths(directory: Path, paths: Sequence[str], power: Power | None) -> Permissions:
    """By the mandate in force, so an edit to MANDATE.md in the work tree or on a branch changes nothing."""
    journal = Journal(Site.open(directory), writes=False, may_abridge=True).refresh()
    journal.require_sound_mandate()
    mandate, prefix = journal.state.mandate, journal.site.repository.git.text("rev-parse", "--show-prefix")
    judged = [_judge(mandate, _from_top(directory, prefix, path), power) for path in paths]
    return Permissions(all(each.allowed for each in judged), judged, mandate.powers)


def _judge(mandate: Mandate, path: str, power: Power | None) -> Permission:
    if power and not (granted := scope.granted(mandate, [power])).passed:
        return Permission(path, False, granted.clause)
    objections = scope.objections(mandate, [FileChange(path, "100644", "100644", "", "")], power)
    return Permission(path, not objections, objections[0].clause if objections else None)


def _from_top(directory: Path, prefix: str, path: str) -> str:
    if "\0" in path:
        raise BadInput("a path cannot hold a NUL character")
    if path.endswith("/") or os.path.isdir(directory / path):  # noqa: PTH112 - it raises nothing
        raise BadInput(f"{one_line(path) or '.'} is a folder, whose files may differ", "Name the files.")
    # Through links too, since an edit would land where they lead.
    nearby = os.path.relpath(os.path.realpath(directory / path), directory.resolve())
    if (whole := posixpath.normpath(prefix + nearby)).startswith("../"):
        raise BadInput(f"{one_line(path)} is outside the repository")
    return whole
