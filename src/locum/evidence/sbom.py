"""A CycloneDX bill of the packages that ship."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from locum import __version__
from locum.evidence.product import Product, as_json, identifier, purl
from locum.exposure.reach.project import Project
from locum.exposure.reach.shipping import Use, use_of
from locum.exposure.report import stated
from locum.exposure.scan import Scan, with_includes
from locum.exposure.trees import Commit, Folder
from locum.rules.dependencies import WHOLE_FILE, Lock, Package, Unchecked
from locum.rules.mandate import Deployment

_HEX = re.compile(
    r"sha(?:(1)[:=-](?=.{40}$)|(256)[:=-](?=.{64}$)|(384)[:=-](?=.{96}$)|(512)[:=-](?=.{128}$))([0-9a-f]+)"
)
_INTEGRITY = re.compile(r"sha(1|256|384|512)-((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)")


class Shipped(Struct, frozen=True):
    """The packages of one lock that ship or may. `doubts` says why, for each that only may."""

    lock: Lock
    packages: list[Package]
    doubts: dict[Package, str]


def of_path(path: Path, scan: Scan, groups: Sequence[str] = ()) -> bytes:
    tree = Folder.around(path)
    top = Folder(tree.top)
    deployment, _ = stated(top)
    deployment = replace(deployment, groups=(*deployment.groups, *groups))
    if path.is_dir():
        found = shipped(top, [tree.from_top(lock) for lock in scan.locks], deployment)
    else:
        locks = with_includes(tree, [path.name], deployment.groups)
        found = [Shipped(lock, [package for package in lock.packages if package.ships], {}) for lock in locks]
    return sbom(Product.in_folder(path), found, scan)


def shipped(tree: Commit | Folder, paths: Sequence[str], deployment: Deployment) -> list[Shipped]:
    """A development package counts if production imports or installs it, by the rules that clear a flaw."""
    project = Project(set(tree.paths()), tree.read_many)
    found = []
    for lock in with_includes(tree, list(paths), deployment.groups):
        aside = {package.ecosystem for package in lock.packages if not package.ships}
        uses = {ecosystem: use_of(project, ecosystem, lock.path, deployment) for ecosystem in aside}
        packages, doubts = [], {}
        for package in lock.packages:
            use = uses.get(package.ecosystem, Use({}))
            if package.ships or package.name in use.promoted:
                packages.append(package)
            elif use.doubt:
                packages.append(package)
                doubts[package] = use.doubt
        found.append(Shipped(lock, packages, doubts))
    return found


def sbom(product: Product, found: Sequence[Shipped], scan: Scan) -> bytes:
    components: dict[str, dict[str, Any]] = {}
    needs: defaultdict[str, set[str]] = defaultdict(set)
    for each in found:
        refs = {package: purl(package.ecosystem, package.name, package.version) for package in each.packages}
        for package, ref in refs.items():
            component = components.setdefault(ref, _component(package, ref))
            component["properties"].append({"name": "locum:lock", "value": each.lock.path})
            if doubt := each.doubts.get(package):
                component["properties"].append({"name": "locum:may-ship", "value": doubt})
            else:
                component["scope"] = "required"
        for parent, child in _edges(each, refs, product.purl):
            needs[parent].add(child)
        for entry in each.lock.unchecked if each.lock.ships else ():
            if entry.package != WHOLE_FILE:
                ref = f"{entry.file}#{entry.package}@{entry.version}"
                components.setdefault(ref, _unidentified(entry, ref))
    unread = [f"{entry.file}: {entry.reason}" for entry in scan.unchecked if entry.package == WHOLE_FILE]
    root = {"type": "application", "bom-ref": product.purl, "name": product.name, "purl": product.purl}
    content = {
        "metadata": {
            "timestamp": product.timestamp,
            "lifecycles": [{"phase": "pre-build"}],
            "tools": {"components": [{"type": "application", "name": "Locum", "version": __version__}]},
            "authors": [{"name": product.author}],
            "component": root | ({"version": product.version} if product.version else {}),
            "properties": [{"name": "locum:not-read", "value": note} for note in unread],
        },
        "components": [components[ref] for ref in sorted(components)],
        # What is absent here is unknown. An empty list would say that a package needs nothing.
        "dependencies": [{"ref": ref, "dependsOn": sorted(needs[ref])} for ref in sorted(needs)],
        "compositions": [{"aggregate": "incomplete" if unread else "unknown", "assemblies": [product.purl]}],
    }
    head = {"bomFormat": "CycloneDX", "specVersion": "1.7", "serialNumber": identifier(content), "version": 1}
    return as_json(head | content)


def _edges(found: Shipped, refs: dict[Package, str], root: str) -> Iterator[tuple[str, str]]:
    """A lock names a parent without its version, so one that is locked in several gets no edge."""
    versions = Counter(name for name, _ in {(package.name, package.version) for package in found.lock.packages})
    by_name = {package.name: ref for package, ref in refs.items() if versions[package.name] == 1}
    for package, ref in refs.items():
        if package.direct:
            yield root, ref
        yield from ((by_name[parent], ref) for parent in package.parents if parent in by_name)


def _component(package: Package, ref: str) -> dict[str, Any]:
    component: dict[str, Any] = {"type": "library", "bom-ref": ref, "name": package.name, "version": package.version}
    component |= {"purl": ref, "scope": "optional", "properties": []}
    hashes = [digest for text in sorted({text for _, text in package.downloads}) if (digest := _digest(text))]
    if len(hashes) == 1:
        component["hashes"] = hashes
    elif hashes:
        comment = "One of these files is installed, as suits the platform."
        component["externalReferences"] = [{"type": "distribution", "url": ref, "comment": comment, "hashes": hashes}]
    return component


def _unidentified(entry: Unchecked, ref: str) -> dict[str, Any]:
    told = {"lock": entry.file, "unchecked": entry.reason, "source": entry.source}
    properties = [{"name": f"locum:{name}", "value": value} for name, value in told.items() if value]
    version = {"version": entry.version[:1024]} if entry.version else {}
    return {"type": "library", "bom-ref": ref, "name": entry.package, **version, "properties": properties}


def _digest(text: str) -> dict[str, str] | None:
    """Go's and Yarn's own checksums are not hashes of a file, and are left out."""
    if (integrity := _INTEGRITY.fullmatch(text)) and not _HEX.fullmatch(text):
        text = f"sha{integrity[1]}:{base64.b64decode(integrity[2]).hex()}"
    if not (found := _HEX.fullmatch(text)):
        return None
    return {"alg": f"SHA-{''.join(filter(None, found.groups()[:4]))}", "content": found[5]}
