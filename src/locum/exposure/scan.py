"""The known flaws in the lock files of a commit, a folder or one file."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems.locks import is_lock
from locum.exposure.trees import Commit, Folder
from locum.rules.dependencies import Finding, Lock, Package, Unchecked
from locum.rules.errors import BadInput

if TYPE_CHECKING:
    from locum.system.git import Git

_FIXTURES = frozenset({"__fixtures__", "fixtures", "test-data", "test-fixtures", "test_data", "testdata"})


class Scan(Struct, frozen=True, kw_only=True):
    """`packages` counts those that were checked. `dates` has the day of each source; None is one that is absent."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    locks: tuple[str, ...] = ()
    packages: int = 0
    dates: dict[str, str | None] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def scan_commit(git: "Git", commit: str, advisories: Advisories, groups: Collection[str] = ()) -> Scan:
    """`groups` are development groups that ship. A commit with no lock file has empty `locks`."""
    return _scan_tree(Commit(git, commit), advisories, groups)


def scan_path(path: Path, advisories: Advisories, groups: Collection[str] = ()) -> Scan:
    if path.is_file():
        return _scan([Folder(path.parent).lock(path.name, groups)], advisories)
    if not path.is_dir():
        raise BadInput(f"{path} does not exist")
    scan = _scan_tree(Folder(path), advisories, groups)
    if not scan.locks:
        raise BadInput(f"there is no lock file in {path.absolute()}", "Lock the dependencies, or name the file.")
    return scan


def _scan_tree(tree: Commit | Folder, advisories: Advisories, groups: Collection[str]) -> Scan:
    paths = sorted(filter(is_lock, tree.paths()))
    samples = [path for path in paths if not _FIXTURES.isdisjoint(path.split("/"))]
    scan = _scan([tree.lock(path, groups) for path in paths if path not in samples], advisories)
    passed_over = (Unchecked(path, "*", "in a folder of test fixtures") for path in samples)
    return replace(scan, unchecked=(*scan.unchecked, *passed_over))


def _scan(locks: list[Lock], advisories: Advisories) -> Scan:
    findings, checked = [], 0
    for lock in locks:
        # One version can be locked from two indexes. It ships if either does.
        by_use = sorted(lock.packages, key=lambda package: package.ships)
        distinct: dict[object, Package] = {(one.ecosystem, one.name, one.version): one for one in by_use}
        checked += len(distinct)
        found = [replace(one, file=lock.path) for package in distinct.values() for one in advisories.findings(package)]
        findings += sorted(found, key=lambda finding: (finding.package, finding.version, finding.ids))
    return Scan(
        findings=tuple(findings),
        unchecked=tuple(one for lock in locks for one in lock.unchecked),
        locks=tuple(lock.path for lock in locks),
        packages=checked,
        dates=advisories.dates,
        warnings=advisories.warnings,
    )
