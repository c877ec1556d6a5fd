"""A scan of a folder or file, with what a person needs in order to act on it."""

from collections.abc import Sequence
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


def report(path: Path, groups: Sequence[str] = (), vex: Sequence[Path] = ()) -> Report:
    tree, advisories = Folder.around(path), Advisories()
    deployment, priority = _stated(tree)
    deployment = replace(deployment, groups=(*deployment.groups, *groups))
    scan = scan_path(path, advisories, deployment.groups, vex, tree)
    findings = sorted(scan.findings, key=lambda finding: urgency([finding], priority))
    locked = {
        (file, package.ecosystem, package.name, package.version): package
        for file in {finding.file for finding in findings}
        for package in tree.lock(file, deployment.groups).packages
    }
    remedies = [_remedy(key[0], locked[key], advisories) for key in dict.fromkeys(map(subject, findings))]
    return Report(**asdict(replace(scan, findings=tuple(findings))), remedies=tuple(remedies))


def subject(one: Finding | Remedy) -> tuple[str, str, str, str]:
    return one.file, one.ecosystem, one.package, one.version


def _remedy(file: str, package: Package, advisories: Advisories) -> Remedy:
    through = () if package.direct else package.parents
    return Remedy(file, package.ecosystem, package.name, package.version, advisories.remedy(package), through)


def _stated(tree: Folder) -> tuple[Deployment, Priority]:
    content = tree.read(MANDATE_PATH)
    if content is None:
        return Deployment(), Priority()
    from locum.rules import mandate_text

    mandate = mandate_text.parse(mandate_text.decode(content))
    return mandate.deployment, mandate.priority
