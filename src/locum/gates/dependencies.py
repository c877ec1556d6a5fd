"""What a change does to the locked dependencies, read from its diff alone."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems import tools
from locum.ecosystems.tools.files import Folder, at
from locum.exposure.scan import is_scanned, is_vex, scan_commit
from locum.rules.changes import Check, FileChange
from locum.rules.dependencies import Finding, Lock, Move, Package
from locum.rules.errors import BadInput, Refusal
from locum.rules.mandate import Mandate, Power
from locum.rules.moves import is_among, persists
from locum.rules.sources import source_changes
from locum.rules.text import count, one_line, some
from locum.rules.versions import largest
from locum.system.git import Git

if TYPE_CHECKING:
    from locum.ecosystems.tools.registries import Objection

_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", "pip.conf", "pyproject.toml", "pnpm-workspace.yaml")


class Judgement(Struct, frozen=True):
    """`files` are the changed locks and manifests that hold nothing but these moves."""

    moves: tuple[Move, ...]
    power: Power | None
    files: tuple[str, ...]
    checks: tuple[Check, ...]


def judge(
    git: Git, mandate: Mandate, advisories: Advisories, base: str, head: str, fixes: Sequence[Finding]
) -> Judgement:
    """Runs no project code and asks no registry."""
    changes = {change.path: change for change in git.diff(base, head)}
    moves: list[Move] = []
    files: list[str] = []
    strays: list[str] = []
    flaws: list[str] = []
    try:
        strays += _changed_settings(git, base, head, [*changes])
        paths = {re.sub(r"(^|/)go\.sum$", r"\1go.mod", path) for path in changes} | {fix.file for fix in fixes}
        for path in sorted(filter(is_scanned, paths)):
            old, new = Folder(git, base, path), Folder(git, head, path)
            claimed = [fix for fix in fixes if fix.file == path]
            if new.read(path) is None:
                flaws += [f"{path} is gone, so no fix in it can be shown"] * bool(claimed)
                continue
            if old.read(path) is None:
                before, own = _other_locks(git, base, path), tools.moves(None, new)
            else:
                before, own = old.locked, tools.moves(old, new)
                files += _pure(old, new, own, changes)
                strays += _changed_sums(old, new)
            moves += own
            strays += source_changes(before, new.locked)
            flaws += _rescan(advisories, before, new.locked, own, claimed)
        if any(map(is_vex, changes)):
            flaws += _silenced(git, advisories, base, head)
    except BadInput as error:
        unread = [Check(name, False, one_line(error.message, 400)) for name in ("sources", "rescan")]
        return Judgement((), None, (), tuple(unread))
    flaws += [f"{fix.ids[0]} is in no lock file" for fix in fixes if not is_scanned(fix.file)]

    fixed = f"{count(len(fixes), 'flaw')} gone and none added" if fixes else "no flaw added"
    checks = _check("sources", strays, "no source, host or hash moves"), _check("rescan", flaws, fixed)
    return Judgement(tuple(dict.fromkeys(moves)), largest(moves) if moves else None, tuple(files), checks)


def releases(mandate: Mandate, git: Git, head: str, moves: Sequence[Move], now: datetime) -> Check:
    """That nothing which arrives is yanked, a pre-release or too young. Raises Outage if a registry cannot say."""
    arriving = {(move.ecosystem, move.package, move.new) for move in moves if move.new}
    if not arriving:
        return Check("releases", True, "no release arrives")
    from locum.ecosystems.tools.registries import Registries, concurrently

    objections: list[Objection] = []
    asked = set()
    for path in filter(is_scanned, git.files(head)):
        folder = Folder(git, head, path)
        registries = Registries(mandate, folder, now)
        try:
            packages = [one for one in folder.locked.packages if (one.ecosystem, one.name, one.version) in arriving]
        except BadInput:
            continue  # It is none of those that the moves were read from.
        try:
            objections += filter(None, concurrently(registries.objection, packages))
        except Refusal as refusal:
            return Check("releases", False, refusal.message, refusal.clause, provisional=True)
        asked |= {(one.name, one.version) for one in packages}
    if not objections:
        return Check("releases", True, f"{count(len(asked), 'release')} final, not yanked and old enough")
    first = min(objections, key=lambda objection: objection.until is not None)
    reason = some(list(dict.fromkeys(one.reason for one in objections)), 3)
    return Check("releases", False, one_line(reason, 600), first.clause, provisional=first.clause == "minimum_age")


def _check(name: str, faults: list[str], otherwise: str) -> Check:
    return Check(name, not faults, one_line(some(faults, 3), 600) if faults else otherwise)


def _rescan(
    advisories: Advisories, before: Lock, after: Lock, moves: list[Move], claimed: list[Finding]
) -> Iterator[str]:
    """Only what has moved can have gained or lost a flaw. What VEX documents say makes no difference."""
    names = {move.package for move in moves} | {fix.package for fix in claimed}

    def findings(lock: Lock) -> list[Finding]:
        packages = {Package(one.ecosystem, one.name, one.version): 0 for one in lock.packages if one.name in names}
        return [finding for package in packages for finding in advisories.findings(package)]

    had, has = findings(before), findings(after)
    for fix in claimed:
        if not is_among(fix, had):
            yield f"{fix.package} does not have {fix.ids[0]} before the change"
        elif persists(fix, has, moves):
            yield f"{fix.package} still has {fix.ids[0]}"
    yield from (f"{one.package} {one.version} brings {one.ids[0]}" for one in has if not is_among(one, had))


def _silenced(git: Git, advisories: Advisories, base: str, head: str) -> Iterator[str]:
    """No later scan would report these. Only a maintainer's own commit may say that a flaw does not matter."""
    before, after = (scan_commit(git, side, advisories).suppressed for side in (base, head))
    for one in after:
        if not is_among(one.finding, [known.finding for known in before]):
            yield f"{one.file} would silence {one.finding.ids[0]} in {one.finding.package}"


def _pure(old: Folder, new: Folder, moves: list[Move], changes: dict[str, FileChange]) -> Iterator[str]:
    tool = tools.tool_for(old)
    for name in (old.lock, *(tool.manifests(old) if tool else ())):
        change = changes.get(old.path(name))
        if not change or change.new_mode != ("100644" if change.added else change.old_mode):
            continue
        if not tool or tool.residue(name, old.text(name), moves) == tool.residue(name, new.text(name), moves):
            yield change.path


def _other_locks(git: Git, base: str, path: str) -> Lock:
    """A new lock file is held to the registries and flaws that the repository has already."""
    others = [Folder(git, base, other).locked for other in git.files(base) if is_scanned(other)]
    packages = (replace(one, downloads=()) for lock in others for one in lock.packages)
    return Lock(path, tuple(packages), tuple(one for lock in others for one in lock.unchecked))


def _changed_sums(old: Folder, new: Folder) -> Iterator[str]:
    if old.lock == "go.mod":
        was, now = ({(*line.split(),) for line in one.text("go.sum").splitlines()} for one in (old, new))
        known = {line[:2] for line in was}
        yield from (f"{' '.join(line[:2])} would get another hash" for line in sorted(now - was) if line[:2] in known)


def _changed_settings(git: Git, base: str, head: str, paths: list[str]) -> Iterator[str]:
    """A lock need not record its registry, and then the tool's settings decide."""
    for path in paths:
        if (name := posixpath.basename(path)) in _SETTINGS:
            was, now = (_registries(name, Folder(git, side, path).text(name)) for side in (base, head))
            if was != now:
                yield f"{path} would change the registry {min(was ^ now)}"


def _registries(name: str, text: str) -> set[str]:
    if name == "pyproject.toml":
        from locum.ecosystems.tools.python import document

        tool = document(text, name).get("tool")
        keys = ("index", "index-url", "extra-index-url", "find-links")
        text = repr([at(tool, "poetry", "source"), *(at(tool, "uv", key) for key in keys)])
    found = re.findall(r"(?m)^[^#;\n]*", text)
    return {"".join(parts) for line in found for parts in re.findall(r"(\w+://)(?:[^/\s]*@)?([^\s\"'?]+)", line)}
