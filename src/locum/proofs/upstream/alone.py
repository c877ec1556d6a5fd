"""A proof for someone who has no project and no mandate."""

import re
from datetime import date

from msgspec.structs import replace
from packageurl import PackageURL

from locum.advisories import Advisories
from locum.proofs.upstream import Proof, attempt, opened
from locum.rules.dependencies import Finding, Move, Package, normalised
from locum.rules.errors import BadInput
from locum.rules.mandate import Keys, Mandate
from locum.rules.versions import order
from locum.system import clock, folders
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop

_ECOSYSTEMS = {"pypi": "PyPI", "golang": "Go"}
_VERSION = {"PyPI": r"v?\d[\w.!+-]*", "Go": r"v?\d+\.\d+\.\d+[\w.+-]*"}
_NOBODY = "nobody@example.org"


def prove_release(purl: str, old: str, new: str, advisory: str, upstream: str | None) -> Proof:
    move = _move(purl, old, new)
    if not re.fullmatch(r"[A-Za-z]+-[\w:-]+", advisory):
        raise BadInput(f"{advisory!r} is not an advisory's id", "Give one like CVE-2024-3651 or GHSA-jjg7-2v4v-x38h.")
    prefix, _, rest = advisory.partition("-")
    advisory = f"GHSA-{rest.lower()}" if prefix.upper() == "GHSA" else advisory.upper()
    advisories = Advisories()
    records = advisories.records(advisory, move.ecosystem)
    ids = {advisory, *(name for record in records for name in (record.id, *record.aliases))}
    if records and not any(move.package in record.packages for record in records):
        return Proof(id=advisory, proof="none", reason=f"{advisory} is not about {move.package}")
    affecting = advisories.findings(Package(move.ecosystem, move.package, str(move.old)))
    if records and all(ids.isdisjoint(one.ids) for one in affecting):
        return Proof(id=advisory, proof="none", reason=f"{advisory} does not affect {move.package} {old}")
    flaw = Finding(
        ecosystem=move.ecosystem,
        package=move.package,
        version=old,
        ids=(advisory, *sorted(ids - {advisory})),
        fixed=new,
    )
    with opened(upstream) as repository, folders.scratch("prove") as folder:
        mandate = Mandate(version=1, steward=_NOBODY, maintainers=(), until=date.max, keys=Keys(ledger="", witness="-"))
        sandbox = Sandbox(mandate.project, cache=folders.cache("packages", "prove"))
        (proof,) = attempt(Workshop(Git(folder), mandate, sandbox, clock.now()), advisories, move, [flaw], repository)
    remarks = [
        *([] if records else [f"no record of {advisory} is known"]),
        *(["a linked fix commit could not be read"] if repository.missed else []),
    ]
    return proof if proof.proof == "advisory" else replace(proof, reason="; ".join([proof.reason, *remarks]))


def _move(purl: str, old: str, new: str) -> Move:
    hint = "Give one like pkg:pypi/urllib3 or pkg:golang/golang.org/x/text."
    try:
        parsed = PackageURL.from_string(purl)
    except ValueError as error:
        raise BadInput(f"{purl!r} is not a package URL", hint) from error
    ecosystem, name = _ECOSYSTEMS.get(parsed.type), "/".join(filter(None, (parsed.namespace, parsed.name)))
    if not ecosystem or parsed.version or not re.fullmatch(r"\w[\w.~/-]*" if ecosystem == "Go" else r"\w[\w.-]*", name):
        raise BadInput(f"{purl} does not name a Python package or a Go module without a version", hint)
    for version in (old, new):
        if not re.fullmatch(_VERSION[ecosystem], version):
            raise BadInput(f"{version!r} is not a version of a {ecosystem} package")
    if order(ecosystem, old) >= order(ecosystem, new):
        raise BadInput(f"{new} is not newer than {old}", "Give the affected version first, then the fixed one.")
    return Move(ecosystem, normalised(ecosystem, name), old.removeprefix("v"), new.removeprefix("v"))
