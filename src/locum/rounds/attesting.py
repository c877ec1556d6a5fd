"""The evidence for one commit: what ships in it, its flaws, how it came to be, and what that cost."""

from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from msgspec import Struct

from locum.advisories import Advisories
from locum.evidence import carbon, manifest, openvex, provenance, sbom
from locum.evidence.product import Product, as_json
from locum.exposure.scan import scan_commit
from locum.exposure.trees import Commit
from locum.gates import verdicts
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.errors import BadInput
from locum.rules.text import one_line
from locum.system.signing import Signer

SBOM, VEX, PROVENANCE, CARBON, KEY = (
    "sbom.cdx.json",
    "vex.openvex.json",
    "provenance.dsse.json",
    "carbon.yml",
    "ledger.pub",
)


class Charge(Struct, frozen=True):
    """A case's bill, in grams of CO2e."""

    case: str
    grams: carbon.Range
    saved_grams: carbon.Range
    suite_runs_saved: float
    model_runs_saved: int


class Written(Struct, frozen=True, kw_only=True):
    commit: str
    released: bool
    folder: str
    files: list[str]
    bill: list[Charge]
    warnings: list[str]


class _Dossier(Struct):
    account: provenance.Account
    files: dict[str, bytes]
    bills: dict[str, carbon.Bill]
    warnings: list[str]


def documents(journal: Journal, commit: str) -> dict[str, bytes]:
    """By file name. It needs the ledger key, runs no project code and writes nothing."""
    return _gather(journal, commit, Signer.load("ledger", journal.state.mandate.keys.ledger)).files


def write(directory: Path, folder: Path, revision: str | None, *, signed: bool) -> Written:
    journal = Journal(Site.open(directory), writes=False).refresh()
    if not journal.chain.entries:
        raise BadInput(
            "there is no ledger yet, so there is no change to give evidence of",
            "Run `locum run` first. `locum scan --format cyclonedx` prints an SBOM without one.",
        )
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    commit = _named(journal, revision) if revision is not None else _latest(journal)
    try:
        signer = Signer.load("ledger", journal.state.mandate.keys.ledger) if signed else None
    except BadInput as error:
        raise BadInput(error.message, f"{error.hint}\nWith --unsigned you get all but the provenance.") from error
    dossier = _gather(journal, commit, signer)
    folder.mkdir(parents=True, exist_ok=True)
    for name in (SBOM, VEX, CARBON, PROVENANCE, KEY):
        # Neither an earlier commit's signature nor a link to somewhere else may stay.
        (folder / name).unlink(missing_ok=True)
        if name in dossier.files:
            (folder / name).write_bytes(dossier.files[name])
    return Written(
        commit=commit,
        released=dossier.account.release is not None,
        folder=str(folder),
        files=list(dossier.files),
        bill=[
            Charge(case, bill.grams, bill.saved_grams, bill.suite_runs_saved, bill.model_runs_saved)
            for case, bill in dossier.bills.items()
        ],
        warnings=dossier.warnings,
    )


def _latest(journal: Journal) -> str:
    events = (entry.event for entry in reversed(journal.chain.entries))
    return next((event.head for event in events if isinstance(event, ev.Merged)), journal.branches.head)


def _named(journal: Journal, revision: str) -> str:
    """The ledger key vouches only for what has been on the default branch."""
    site, shown = journal.site, one_line(revision, 80)
    case = journal.state.cases.get(revision)
    commit = case.landing.step.commit if case and case.landing else site.git.resolve(revision)
    if not (commit := commit or site.repository.git.resolve(revision)):
        raise BadInput(f"{shown} is not a commit, a tag or a merged case", "For a tag, run `git fetch --tags` first.")
    if not site.git.is_ancestor(commit, journal.branches.head):
        raise BadInput(f"{shown} is not on {journal.branches.default} in {site.repository.place}")
    return commit


def _gather(journal: Journal, commit: str, signer: Signer | None) -> _Dossier:
    git, repository, mandate = journal.site.git, journal.site.repository, journal.state.mandate
    account = _account(journal, commit)
    scan = scan_commit(git, commit, Advisories(), mandate.deployment)
    shipped = sbom.shipped(Commit(git, commit), scan.locks, mandate.deployment)
    places, made = [repository.origin or "", str(repository.top)], git.log([commit], "-1")[0].at
    history = set(git.text("rev-list", commit).split())
    cases = journal.state.cases.values()
    landed = [case.landing.step for case in cases if case.landing and case.landing.step.commit in history]
    packages = (package for each in shipped for package in each.packages)
    every_bill = carbon.bills(journal.chain.entries, mandate.carbon)
    bills = {case: every_bill[case] for case in account.cases if case in every_bill}
    files = {
        SBOM: sbom.sbom(Product.of(mandate, places, commit, made), shipped, scan),
        # What is known of its flaws changes from day to day, so this one is dated now.
        VEX: openvex.openvex(Product.of(mandate, places, commit, journal.now), scan, landed, packages),
        CARBON: manifest.manifest(bills),
    }
    if signer:
        payload = provenance.statement(account, git.run("cat-file", "commit", commit), files, signer.public)
        files |= {PROVENANCE: as_json(verdicts.envelope(signer, payload)), KEY: _pem(signer)}
    unchecked = [f"{entry.file}: {entry.package} was not checked: {entry.reason}" for entry in scan.unchecked]
    empty = [] if scan.locks else ["The commit has no lock file, so the SBOM lists nothing."]
    return _Dossier(account, files, bills, [*scan.warnings, *empty, *unchecked])


def _pem(signer: Signer) -> bytes:
    return signer.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def _account(journal: Journal, commit: str) -> provenance.Account:
    """A released commit brings all that came since the release before. Any other brings its own change."""
    state, git = journal.state, journal.site.git
    merged: dict[str, provenance.Landed] = {}
    live, since, number = state.first_commit, f"{commit}^", len(journal.chain.entries)
    intent = release = None
    for entry in journal.chain.entries:
        match event := entry.event:
            case ev.Merged():
                change = state.keyed[event.head].change
                steps = {step.commit for step in change.steps}
                merged |= dict.fromkeys(steps, provenance.Landed(state.keyed[event.head], event.why))
                since, number = (change.base, entry.number) if commit in steps else (since, number)
            case ev.Releasing():
                intent = event
            case ev.Released(verdict="promote") if intent and intent.purpose != "drill":
                if intent.commit == commit:
                    release, since, number = event, live, entry.number
                    break
                live = intent.commit
    start = git.resolve(since)
    brought = git.log([commit, *([f"^{start}"] if start else [])], "--first-parent")[::-1]
    line = dict.fromkeys(each.id for each in brought) or {commit: None}
    changes = {merged[each].keyed.change.head: merged[each] for each in line if each in merged}
    cases = [step.case for landed in changes.values() for step in landed.keyed.change.steps if step.commit in line]
    return provenance.Account(
        commit=commit,
        mark=journal.chain.mark(number) or journal.mark,
        changes=list(changes.values()),
        cases=list(dict.fromkeys(cases)),
        unkeyed=[each for each in line if each not in merged],
        release=release,
    )
