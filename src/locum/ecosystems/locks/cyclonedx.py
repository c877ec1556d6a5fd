"""A CycloneDX SBOM in JSON, such as Syft or Trivy makes of a container."""

import re
from collections.abc import Hashable, Iterator

import msgspec
from msgspec import Struct, field
from packageurl import PackageURL

from locum.ecosystems.locks.graph import Entry, Graph, LockFile
from locum.rules.dependencies import PURL_TYPES, WHOLE_FILE, normalised

_DEBIAN = {"buster": "10", "bullseye": "11", "bookworm": "12", "trixie": "13", "forky": "14"}


class _Property(Struct):
    name: str
    value: str = ""


class _Component(Struct):
    name: str
    type: str = "library"
    version: str = ""
    purl: str = ""
    scope: str = ""
    ref: str = field(name="bom-ref", default="")
    properties: list[_Property] | None = None
    components: "list[_Component] | None" = None


class _Edge(Struct, rename="camel"):
    ref: str
    depends_on: list[str] | None = None


class _Document(Struct, rename="camel"):
    components: list[_Component] | None = None
    dependencies: list[_Edge] | None = None


def read(file: LockFile) -> Graph:
    whole = msgspec.json.decode(file.text)
    if not isinstance(whole, dict) or whole.get("bomFormat") != "CycloneDX":
        # Other formats are saved as sbom.json too, and must not stop the scan of a whole repository.
        return Graph("", {0: Entry(WHOLE_FILE, unchecked="it is not a CycloneDX document")})
    document = msgspec.convert(whole, _Document)
    components = list(_all(document.components))
    system = next((one.version for one in components if one.type == "operating-system"), "")
    graph = Graph("")
    refs: dict[str, Hashable] = {}
    for at, component in enumerate(components):
        if component.purl or component.type in ("library", "framework"):
            graph.entries[at] = _entry(component, system)
            refs[component.ref] = at
    for edge in document.dependencies or ():
        if edge.ref in refs:
            graph.entries[refs[edge.ref]].needs += [refs[ref] for ref in edge.depends_on or () if ref in refs]
    return graph


def _all(components: list[_Component] | None) -> Iterator[_Component]:
    for component in components or ():
        yield component
        yield from _all(component.components)


def _entry(component: _Component, system: str) -> Entry:
    try:
        purl = PackageURL.from_string(component.purl)
    except ValueError:
        return Entry(component.name, component.version, unchecked="it has no valid package URL")
    told = {one.name.rpartition(":")[2]: one.value for one in component.properties or ()}
    told |= purl.qualifiers if isinstance(purl.qualifiers, dict) else {}
    ecosystem, version = PURL_TYPES.get(purl.type, ""), purl.version or component.version
    name = f"{purl.namespace}/{purl.name}" if purl.namespace else purl.name
    if ecosystem in ("Debian", "Alpine") and (purl.namespace or "").lower() == ecosystem.lower():
        entry = _of_a_system(ecosystem, purl.name, version, told, system)
    elif ecosystem == "Go":
        # A package URL may be in lower case, and a module's path is not.
        module = component.name if component.name.lower() == name.lower() else name
        entry = Entry(module, re.sub(r"^(v|go)", "", version), ecosystem=ecosystem)
    elif ecosystem in ("PyPI", "npm"):
        entry = Entry(normalised(ecosystem, name), version, ecosystem=ecosystem)
    else:
        entry = Entry(name, version, unchecked=f"Locum has no advisories for this kind of package ({purl.type})")
    entry.ships = component.scope != "excluded" and told.get("development") != "true"
    return entry


def _of_a_system(family: str, name: str, version: str, told: dict[str, str], system: str) -> Entry:
    """Advisories name the source package, like openssl for libssl3, in one release of the distribution."""
    if told.get("epoch", "0") != "0" and ":" not in version:
        version = f"{told['epoch']}:{version}"
    source, _, source_version = told.get("upstream", "").partition("@")
    if "SrcVersion" in told:
        source_version = "-".join(filter(None, (told["SrcVersion"], told.get("SrcRelease"))))
        source_version = f"{told['SrcEpoch']}:{source_version}" if "SrcEpoch" in told else source_version
    name, version = source or told.get("SrcName") or name, source_version or version
    distro = told.get("distro") or told.get("os_version") or system
    release = re.search(r"[0-9]+" if family == "Debian" else r"[0-9]+\.[0-9]+", _DEBIAN.get(distro, distro))
    if not release:
        return Entry(name, version, unchecked=f"the SBOM does not say which release of {family} it is from")
    return Entry(name, version, ecosystem=f"Debian:{release[0]}" if family == "Debian" else f"Alpine:v{release[0]}")
