"""An OpenVEX document. Scanners hide what it calls `not_affected` or `fixed`, so it says those only on firm ground."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from locum import __version__
from locum.evidence.product import Product, as_json, identifier, purl
from locum.exposure.scan import Scan
from locum.rules.changes import Step
from locum.rules.dependencies import Finding, Package
from locum.rules.text import one_line

_GRAVITY = ("fixed", "not_affected", "under_investigation", "affected")
# The schema allows no document without a statement. This one names no flaw, and hides none.
_NOTHING_KNOWN = {"name": "NOASSERTION", "description": "Locum has no flaw to speak of in what it checked."}

Statement = dict[str, Any]


def of_path(path: Path, scan: Scan) -> bytes:
    return openvex(Product.in_folder(path), scan)


def openvex(product: Product, scan: Scan, landed: Sequence[Step] = (), ships: Iterable[Package] = ()) -> bytes:
    """`landed` are Locum's changes in this version. What the project's own VEX suppresses is left to that."""
    # Some readers match on a flaw's name alone, and would hide it in every package.
    uncleared = {name for finding in scan.findings if finding.reach != "cleared" for name in finding.ids}
    flaws = [flaw for flaw in scan.findings if flaw.reach != "cleared" or uncleared.isdisjoint(flaw.ids)]
    said = [*_fixed(product, scan, landed, ships), *(_open(product, flaw) for flaw in flaws)]
    # Where one version is in several locks, the gravest statement stands.
    said.sort(key=lambda statement: _GRAVITY.index(statement["status"]))
    statements = {str((one["vulnerability"]["name"], one["products"])): one for one in said}
    nothing = {"vulnerability": _NOTHING_KNOWN, "products": [{"@id": product.purl}], "status": "under_investigation"}
    content = {
        "author": product.author,
        "timestamp": product.timestamp,
        "version": 1,
        "tooling": f"Locum {__version__}",
        "statements": list(statements.values()) or [nothing],
    }
    return as_json({"@context": "https://openvex.dev/ns/v0.2.0", "@id": identifier(content)} | content)


def _fixed(product: Product, scan: Scan, landed: Sequence[Step], ships: Iterable[Package]) -> Iterator[Statement]:
    """Only while the package is still there, and no package has the flaw again."""
    present = (*scan.findings, *(one.finding for one in scan.suppressed))
    still = {name for finding in present for name in finding.ids}
    locked: dict[tuple[str, str], list[str]] = {}
    for package in ships:
        locked.setdefault((package.ecosystem, package.name), []).append(package.version)
    for step in landed:
        for flaw in step.fixes:
            versions = locked.get((flaw.ecosystem, flaw.package), [])
            for version in versions if still.isdisjoint(flaw.ids) and flaw.version not in versions else ():
                notes = f"Commit {step.commit} moved {flaw.package} on from {flaw.version}."
                yield _about(product, flaw, version) | {"status": "fixed", "status_notes": notes}


def _open(product: Product, flaw: Finding) -> Statement:
    """It never gives the path to a flaw, nor why one is thought to be reached."""
    about = _about(product, flaw, flaw.version)
    if flaw.reach == "cleared":
        return about | {
            "status": "not_affected",
            "justification": "vulnerable_code_not_in_execute_path" if flaw.ships else "component_not_present",
            "impact_statement": "; ".join((flaw.reach_reason, *flaw.reach_evidence)),
        }
    remedy = f"{flaw.package} {flaw.fixed} fixes it." if flaw.fixed else "No fixed release is known."
    if flaw.malware:
        advice = f"Remove {flaw.package} {flaw.version}, and change the secrets of every machine that installed it."
        return about | {"status": "affected", "action_statement": advice}
    if flaw.reach == "reached":
        return about | {"status": "affected", "action_statement": f"Update the product when you can. {remedy}"}
    return about | {"status": "under_investigation", "status_notes": f"It is not known whether it can run. {remedy}"}


def _about(product: Product, flaw: Finding, version: str) -> Statement:
    names = {"name": flaw.ids[0]} | ({"description": one_line(flaw.summary)} if flaw.summary else {})
    package = {"@id": purl(flaw.ecosystem, flaw.package, version)}
    return {
        "vulnerability": names | {"aliases": list(flaw.ids[1:])},
        "products": [{"@id": product.purl, "subcomponents": [package]}],
    }
