"""A scan of a folder or file, with what a person needs in order to act on it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from locum.advisories import Advisories
from locum.exposure.scan import Scan, scan_path
from locum.exposure.trees import Folder
from locum.rules.dependencies import Finding, Package
from locum.rules.mandate import MANDATE_PATH, Deployment, Priority
from locum.rules.priority import urgency


class Remedy(Struct, frozen=True):
    """`to` is the lowest version with no flaw left that has a fix. `through` is empty for a direct dependency."""

    file: str
    ecosystem: str
    package: str
    version: str
    to: str | None
    through: tuple[str, ...]


class Report(Scan, frozen=True, kw_only=True):
    """Findings and remedies come most urgent first."""

    remedies: tuple[Remedy, ...]


# Gives the same findings in the same order, with their reach. Their files are named from the top of the project.
Judge = Callable[[Path, Advisories, Sequence[Finding], Deployment], Sequence[Finding]]


def report(path: Path, groups: Sequence[str] = (), vex: Sequence[Path] = (), judge: Judge | None = None) -> Report:
    """With no `judge`, a folder's findings are judged by the project's own files, and one file's are not judged."""
    tree, advisories = Folder.around(path), Advisories()
    deployment, priority = stated(Folder(tree.top))
    deployment = replace(deployment, groups=(*deployment.groups, *groups))
    scan = scan_path(path, advisories, deployment.groups, vex, tree)
    findings = list(scan.findings)
    if findings and (judge := judge or (_by_own_files if path.is_dir() else None)):
        # A Dockerfile at the top may decide what a folder further down ships.
        whole = [replace(finding, file=tree.from_top(finding.file)) for finding in findings]
        judged = judge(tree.top, advisories, whole, deployment)
        findings = [replace(new, file=old.file) for old, new in zip(findings, judged, strict=True)]
    findings.sort(key=lambda finding: urgency([finding], priority))
    locked = {
        (file, package.ecosystem, package.name, package.version): package
        for file in {finding.file for finding in findings}
        for package in tree.lock(file, deployment.groups).packages
    }
    remedies = [_remedy(key[0], locked[key], advisories) for key in dict.fromkeys(map(subject, findings))]
    return Report(**asdict(replace(scan, findings=tuple(findings))), remedies=tuple(remedies))


def subject(one: Finding | Remedy) -> tuple[str, str, str, str]:
    return one.file, one.ecosystem, one.package, one.version


def _by_own_files(top: Path, _: Advisories, findings: Sequence[Finding], deployment: Deployment) -> Sequence[Finding]:
    if all(finding.ships for finding in findings):
        return findings
    from locum.exposure import shipped

    tree = Folder(top)
    return shipped.in_tree(tree, sorted(tree.paths()), findings, deployment)


def _remedy(file: str, package: Package, advisories: Advisories) -> Remedy:
    through = () if package.direct else package.parents
    return Remedy(file, package.ecosystem, package.name, package.version, advisories.remedy(package), through)


def stated(tree: Folder) -> tuple[Deployment, Priority]:
    content = tree.read(MANDATE_PATH)
    if content is None:
        return Deployment(), Priority()
    from locum.rules import mandate_text

    mandate = mandate_text.parse(mandate_text.decode(content))
    return mandate.deployment, mandate.priority
