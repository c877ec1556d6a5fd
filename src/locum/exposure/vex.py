"""What a project has already said about its flaws, in OpenVEX."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import Struct, field
from packageurl import PackageURL

from locum.ecosystems.locks.graph import as_text
from locum.rules.dependencies import PURL_TYPES, Finding, Lock, Suppressed, normalised
from locum.rules.errors import BadInput
from locum.rules.text import one_line
from locum.rules.versions import order


class _Component(Struct):
    id: str = field(name="@id", default="")
    identifiers: dict[str, str] = field(default_factory=dict)
    subcomponents: "list[_Component | str]" = field(default_factory=list)


class _Vulnerability(Struct):
    name: str
    aliases: list[str] = field(default_factory=list)


class Statement(Struct):
    """Before version 0.2 names and products were plain strings, and subcomponents stood beside the products."""

    vulnerability: _Vulnerability | str
    status: str
    products: list[_Component | str] = field(default_factory=list)
    subcomponents: list[_Component | str] = field(default_factory=list)
    justification: str = ""
    impact_statement: str = ""
    timestamp: datetime | None = None
    last_updated: datetime | None = None
    file: str = ""

    @property
    def ids(self) -> set[str]:
        flaw = self.vulnerability
        return {flaw} if isinstance(flaw, str) else {flaw.name, *flaw.aliases}

    @property
    def made(self) -> datetime:
        time = self.last_updated or self.timestamp or datetime.fromtimestamp(0, UTC)
        return time.replace(tzinfo=time.tzinfo or UTC)


class _Document(Struct):
    context: str = field(name="@context")
    statements: list[Statement]
    timestamp: datetime | None = None


def read(path: str, content: bytes) -> list[Statement]:
    try:
        document = msgspec.json.decode(as_text(content), type=_Document)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not an OpenVEX document: {error}") from error
    if not document.context.startswith("https://openvex.dev/ns"):
        raise BadInput(f"{path} is not an OpenVEX document: its @context is {one_line(document.context)}")
    for statement in document.statements:
        statement.file, statement.timestamp = path, statement.timestamp or document.timestamp
    return document.statements


def suppression(finding: Finding, lock: Lock, statements: Sequence[Statement]) -> Suppressed | None:
    """The newest statement about this flaw in this package decides. `not_affected` needs a reason."""
    about = [one for one in statements if not one.ids.isdisjoint(finding.ids) and _covers(one, finding, lock)]
    last = max(reversed(about), key=lambda statement: statement.made, default=None)
    if last is None:
        return None
    reason = one_line(": ".join(filter(None, (last.justification, last.impact_statement))))
    if last.status == "fixed" or (last.status == "not_affected" and reason):
        return Suppressed(finding, last.status, reason, last.file)
    return None


def _covers(statement: Statement, finding: Finding, lock: Lock) -> bool:
    locked = {package.name.lower() for package in lock.packages}
    parents = {parent for package in lock.packages if package.name == finding.package for parent in package.parents}
    for product in statement.products:
        parts = [*statement.subcomponents, *(() if isinstance(product, str) else product.subcomponents)]
        named = _package(product)
        if not parts:
            # An image or a repository is the project as a whole; a package is only itself.
            if named is None or named[1] in map(str.lower, lock.members) or _is(product, finding):
                return True
        # What a dependency says of its own needs holds only if nothing else uses them.
        elif any(_is(part, finding) for part in parts) and (
            named is None or named[1] not in locked or _is(product, finding) or parents == {named[1]}
        ):
            return True
    return False


def _is(component: _Component | str, finding: Finding) -> bool:
    """A package URL without a version stands for every version."""
    named = _package(component)
    if named is None or named[:2] != (finding.ecosystem.partition(":")[0], finding.package.lower()):
        return False
    return not named[2] or order(finding.ecosystem, named[2]) == order(finding.ecosystem, finding.version)


def _package(component: _Component | str) -> tuple[str, str, str] | None:
    """Its ecosystem, name and version, unless it is something else than a package."""
    text = component if isinstance(component, str) else component.identifiers.get("purl", component.id)
    if text and not re.match("pkg:(?!oci/|docker/|github/|gitlab/|generic/)", text):
        return None
    try:
        purl = PackageURL.from_string(text)
    except ValueError:
        return "", text, ""
    ecosystem = PURL_TYPES.get(purl.type, purl.type)
    name = f"{purl.namespace}/{purl.name}" if purl.namespace and ecosystem in ("npm", "Go") else purl.name
    return ecosystem, normalised(ecosystem, name).lower(), purl.version or ""
