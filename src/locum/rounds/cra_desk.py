"""`locum cra`: the clocks as they stand, and the private drafts."""

import os
from datetime import datetime
from itertools import count
from pathlib import Path

from msgspec import Struct

from locum.advisories import Advisories
from locum.evidence import drafts
from locum.evidence.product import Product
from locum.exposure.scan import scan_commit
from locum.rounds import cra as watching
from locum.rounds.confidences import recall
from locum.rounds.cra_acts import Entry, find, manufacturer, require_awareness, take_down
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import cra
from locum.rules.cra import Assessment, Report
from locum.rules.dependencies import Finding
from locum.rules.errors import BadInput, LocumError, Refusal
from locum.system import folders


class Deadline(Struct, frozen=True):
    """`seconds_left` is negative once it is overdue, and None while the clock is not running."""

    report: Report
    due: datetime | None
    seconds_left: int | None
    submitted: cra.Submitted | None


class Matter(Struct, frozen=True, kw_only=True):
    flaw: str
    state: str
    opened: datetime
    commit: str
    findings: tuple[Finding, ...]
    aware: cra.Aware | None
    dismissed: cra.Dismissed | None
    remedies: list[cra.Remedied]
    deadlines: list[Deadline]


class Desk(Struct, frozen=True, kw_only=True):
    manufacturer: str
    now: datetime
    assessments: list[Matter]
    drafts: list[str]
    warnings: list[str]


def look(directory: Path) -> Desk:
    """It writes nothing, so it works after the term, and shows a listing that no round has met yet."""
    journal, warnings = _looked_at(directory)
    return _desk(journal, [], warnings)


def draft(directory: Path, flaw: str, folder: Path | None) -> Desk:
    journal, warnings = _looked_at(directory)
    assessment = find(journal, flaw)
    require_awareness(assessment)
    if folder and folder.resolve().is_relative_to(journal.site.repository.top.resolve()):
        raise BadInput(f"{folder} is inside the repository, where a draft could be committed", "Name a folder outside.")
    return _desk(journal, _write_drafts(journal, assessment, folder), warnings)


def record(directory: Path, entry: Entry) -> Desk:
    journal = _opened(directory, writes=True)

    def decide() -> tuple[Assessment, list[str]]:
        if journal.state.stance == "stood-down":
            raise Refusal(
                "until",
                f"the term ended on {journal.state.mandate.until}, and the ledger takes no more entries",
                "The deadlines still run. A new `until` in the mandate opens the ledger again.",
            )
        findings, warnings = _scanned(journal)
        return take_down(journal, entry, findings), warnings

    assessment, warnings = journal.update(decide)
    return _desk(journal, _write_drafts(journal, assessment, None) if assessment.state == "reporting" else [], warnings)


def texts(journal: Journal, assessment: Assessment, *, drill: bool = False) -> dict[Report, str]:
    repository = journal.site.repository
    product = Product.of(journal.state.mandate, [repository.origin or "", str(repository.top)], "", journal.now)
    return drafts.drafts(assessment, manufacturer(journal), product.name, drill=drill)


def _scanned(journal: Journal) -> tuple[list[Finding] | None, list[str]]:
    """A legal clock must not wait for a feed, so an outage gives None and a warning."""
    try:
        scan = scan_commit(journal.site.git, watching.shipped(journal), Advisories(), journal.state.mandate.deployment)
    except LocumError as error:
        return None, [f"New listings are unknown: {error.message}"]
    blind = any(finding.kev is None for finding in scan.findings)
    return list(scan.findings), [*scan.warnings, *["New listings are unknown: there is no KEV catalogue."] * blind]


def _opened(directory: Path, *, writes: bool) -> Journal:
    journal = Journal(Site.open(directory), writes=writes).refresh()
    manufacturer(journal)
    return journal


def _looked_at(directory: Path) -> tuple[Journal, list[str]]:
    journal = _opened(directory, writes=False)
    findings, warnings = _scanned(journal)
    if findings is not None:
        watching.watch(journal, findings)
    return journal, warnings


def _write_drafts(journal: Journal, assessment: Assessment, folder: Path | None) -> list[str]:
    """A person may have edited a draft, so a newer one goes beside it."""
    folder = folder or folders.state("cra", journal.site.repository.identity)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    stem, written = "".join(each if each.isalnum() else "-" for each in assessment.flaw), []
    for report, text in texts(journal, assessment).items():
        if report in assessment.submitted:
            continue
        paths = (folder / f"{stem}-{report}-{number}.txt" for number in count(1))
        path = next(path for path in paths if not os.path.lexists(path) or path.read_bytes() == text.encode())
        folders.replace_file(path, text.encode())
        written.append(str(path))
    return written


def _desk(journal: Journal, written: list[str], warnings: list[str]) -> Desk:
    opened = recall(journal, watching.TOPIC, cra.Record)
    if opened.lost:
        warnings.append(f"Confidential entries sealed with an earlier ledger key, which is not here: {opened.lost}.")
    if journal.state.stance == "stood-down":
        warnings.append("The term has ended: no round watches or reminds, and nothing can be recorded.")
    matters = [_matter(assessment, journal.now) for assessment in cra.fold(opened.entries).values()]
    return Desk(
        manufacturer=manufacturer(journal).name, now=journal.now, assessments=matters, drafts=written, warnings=warnings
    )


def _matter(assessment: Assessment, now: datetime) -> Matter:
    def left(clock: cra.Clock) -> int | None:
        return int((clock.due - now).total_seconds() // 1) if clock.due and not clock.submitted else None

    return Matter(
        flaw=assessment.flaw,
        state=assessment.state,
        opened=assessment.opened,
        commit=assessment.listed.commit,
        findings=assessment.listed.findings,
        aware=assessment.aware,
        dismissed=assessment.dismissed,
        remedies=assessment.remedies,
        deadlines=[Deadline(clock.report, clock.due, left(clock), clock.submitted) for clock in assessment.clocks],
    )
