"""The known flaws in the lock files of a commit, a folder or one file."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field, json
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.ecosystems.locks import format_of, is_lock
from locum.ecosystems.locks.graph import as_text
from locum.exposure.trees import NOT_OURS, Commit, Folder
from locum.rules.dependencies import WHOLE_FILE, Finding, Lock, Package, Suppressed, Unchecked
from locum.rules.errors import BadInput, LocumError
from locum.rules.mandate import Deployment

if TYPE_CHECKING:
    from locum.system.git import Git

_FIXTURES = frozenset({"__fixtures__", "fixtures", "test-data", "test-fixtures", "test_data", "testdata"})
_OTHER_LOCKS = frozenset(
    {"Cargo.lock", "Gemfile.lock", "bun.lock", "bun.lockb", "composer.lock", "deno.lock", "gradle.lockfile"}
    | {"mix.lock", "packages.lock.json", "pdm.lock", "pixi.lock", "pubspec.lock"}
)
_VEX = re.compile(r"(?:(?:^|[/.])(?:open)?vex|(?:^|/)\.(?:open)?vex/[^/]+)\.json$")
_UNSTATED = Deployment()


class Scan(Struct, frozen=True, kw_only=True):
    """`packages` counts those that were checked. `dates` has the day of each source; None is one that is absent."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    suppressed: tuple[Suppressed, ...] = ()
    locks: tuple[str, ...] = ()
    packages: int = 0
    dates: dict[str, str | None] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def is_scanned(path: str) -> bool:
    """Whether a scan of the tree reads this file as one of the project's own locks."""
    return is_lock(path) and (_FIXTURES | NOT_OURS).isdisjoint(path.split("/"))


def is_vex(path: str) -> bool:
    return bool(_VEX.search(path))


def scan_commit(git: "Git", commit: str, advisories: Advisories, deployment: Deployment = _UNSTATED) -> Scan:
    """A commit with no lock file has empty `locks`."""
    tree = Commit(git, commit)
    scan = _scan(tree, sorted(tree.paths()), None, advisories, deployment.groups, ())
    if all(finding.ships for finding in scan.findings):
        return scan
    from locum.exposure import shipped

    return replace(scan, findings=shipped.in_commit(tree, scan.findings, deployment))


def scan_image(top: Path, sbom: str, advisories: Advisories) -> Scan:
    """The SBOM that a build left in the repository's folder. Without a sound one, `locks` is empty."""
    try:
        scan = _scan(Folder(top), [], sbom, advisories, (), ())
    except LocumError as error:
        return Scan(warnings=(f"The image was not scanned: {error.message}",))
    if not scan.packages:
        return Scan(warnings=(f"The image was not scanned: {sbom} lists no package that can be checked",))
    return scan


def scan_path(
    path: Path,
    advisories: Advisories,
    groups: Collection[str] = (),
    vex: Sequence[Path] = (),
    tree: Folder | None = None,
) -> Scan:
    """`vex` are OpenVEX documents besides those in the folder. Pass `tree` to keep the locks that were read."""
    if not path.exists():
        raise BadInput(f"{path} does not exist")
    tree = tree or Folder.around(path)
    if not path.is_dir():
        beside = sorted(file.name for file in path.parent.iterdir())
        scan = _scan(tree, beside, path.name, advisories, groups, vex)
        if not scan.packages and scan.unchecked and scan.unchecked[0].package == WHOLE_FILE:
            raise BadInput(f"{path} cannot be read: {scan.unchecked[0].reason}")
        return scan
    scan = _scan(tree, sorted(tree.paths()), None, advisories, groups, vex)
    if not scan.locks:
        raise BadInput(f"there is no lock file in {path.absolute()}", "Lock the dependencies, or name the file.")
    return scan


def _scan(
    tree: Commit | Folder,
    paths: list[str],
    only: str | None,
    advisories: Advisories,
    groups: Collection[str],
    vex: Sequence[Path],
) -> Scan:
    ours = [path for path in paths if _FIXTURES.isdisjoint(path.split("/"))]
    locks = with_includes(tree, [only] if only else own_locks(tree, ours), groups)
    scan = _match(locks, advisories)
    if not only:
        scan = replace(scan, unchecked=(*scan.unchecked, *_passed_over(paths, set(ours))))
    found = {path: tree.read(path) or b"" for path in filter(is_vex, ours)}
    documents = {path: content for path, content in found.items() if not _is_by_locum(content)}
    return _honour(scan, locks, documents, vex) if documents or vex else scan


def own_locks(tree: Commit | Folder, paths: Iterable[str]) -> list[str]:
    scanned = filter(is_scanned, paths)
    return [path for path in scanned if format_of(path) != "cyclonedx" or not _is_by_locum(tree.read(path) or b"")]


def _is_by_locum(document: bytes) -> bool:
    """Its own SBOMs and VEX documents repeat an earlier scan, and would keep that alive after it stopped being true."""
    try:
        match json.decode(as_text(document)):
            case {"tooling": str(tool)} | {"metadata": {"tools": {"components": [{"name": str(tool)}]}}}:
                return tool.partition(" ")[0] == "Locum"
    except (ValueError, RecursionError):
        pass
    return False


def _passed_over(paths: list[str], ours: set[str]) -> Iterator[Unchecked]:
    for path in paths:
        if path not in ours and is_lock(path):
            yield Unchecked(path, WHOLE_FILE, "in a folder of test fixtures")
        elif path in ours and path.rpartition("/")[2] in _OTHER_LOCKS:
            yield Unchecked(path, WHOLE_FILE, "Locum does not read this kind of lock file")


def with_includes(tree: Commit | Folder, paths: list[str], groups: Collection[str]) -> list[Lock]:
    """A requirements file that another brings in is a lock of its own, which ships if the other does."""
    locks: dict[str, Lock] = {}
    shipping: set[str] = set()
    waiting = [(path, False) for path in paths]
    for path, brought_in in waiting:
        if path in shipping or (path in locks and not brought_in):
            continue
        lock = locks[path] = locks.get(path) or tree.lock(path, groups)
        if brought_in:
            locks[path] = replace(lock, packages=tuple(replace(package, ships=True) for package in lock.packages))
            shipping.add(path)
        waiting += [(other, brought_in or lock.ships) for other in lock.includes]
    return list(locks.values())


def _match(locks: list[Lock], advisories: Advisories) -> Scan:
    findings: list[Finding] = []
    unchecked: list[Unchecked] = []
    checked = 0
    for lock in locks:
        unchecked += lock.unchecked
        # One version can be locked from two indexes. It ships if either does.
        by_use = sorted(lock.packages, key=lambda package: package.ships)
        distinct: dict[object, Package] = {(one.ecosystem, one.name, one.version): one for one in by_use}
        for package in sorted(distinct.values(), key=lambda package: (package.name, package.version)):
            if advisories.covers(package.ecosystem):
                checked += 1
                findings += [replace(finding, file=lock.path) for finding in advisories.findings(package)]
            else:
                reason = f"the advisories say nothing about {package.ecosystem}"
                unchecked.append(Unchecked(lock.path, package.name, reason, package.version))
    return Scan(
        findings=tuple(findings),
        unchecked=tuple(unchecked),
        locks=tuple(lock.path for lock in locks),
        packages=checked,
        dates=advisories.dates,
        warnings=advisories.warnings,
    )


def _honour(scan: Scan, locks: list[Lock], found: dict[str, bytes], named: Sequence[Path]) -> Scan:
    from locum.exposure import vex

    statements, warnings = [], []
    for path, content in found.items():
        try:
            statements += vex.read(path, content)
        except BadInput as error:  # passing it over can only add findings
            warnings.append(error.message)
    statements += [statement for path in named for statement in vex.read(str(path), path.read_bytes())]
    by_path = {lock.path: lock for lock in locks}
    verdicts = [(finding, vex.suppression(finding, by_path[finding.file], statements)) for finding in scan.findings]
    return replace(
        scan,
        findings=tuple(finding for finding, suppressed in verdicts if not suppressed),
        suppressed=tuple(suppressed for _, suppressed in verdicts if suppressed),
        warnings=(*scan.warnings, *warnings),
    )
