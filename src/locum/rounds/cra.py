"""What a round does for a manufacturer: opens assessments, notices remedies, and says when to remind."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from locum.advisories import Advisories
from locum.rounds.confidences import confide, recall
from locum.rounds.journal import Journal
from locum.rules import cra
from locum.rules import events as ev
from locum.rules.cra import Assessment
from locum.rules.dependencies import Finding, Package
from locum.system.signing import Signer

TOPIC = "cra"


class Reminder(Struct, frozen=True):
    """Send each `key` once. It may be recorded in public; `text` is for a private channel."""

    key: str
    text: str


def assessments(journal: Journal) -> dict[str, Assessment]:
    return cra.fold(recall(journal, TOPIC, cra.Record).entries)


def shipped(journal: Journal) -> str:
    """The commit that users have. Until Locum has released one, they are taken to have the default branch."""
    return journal.state.live or journal.branches.head


def watch(journal: Journal, findings: Sequence[Finding]) -> None:
    """`findings` are all those of the `shipped` commit. It notes nothing unless something is new."""
    state = journal.state
    if not state.mandate.manufacturer or (journal.writes and state.stance == "stood-down"):
        return
    commit, present = shipped(journal), list(filter(cra.may_ship, findings))
    known = assessments(journal)
    for finding in present:
        earlier = _about(known, finding)
        # A flaw that comes back, as after a rollback, has no fix any more.
        if earlier.fix if earlier else finding.kev:
            known = list_flaw(journal, earlier.flaw if earlier else cra.name_of(finding), finding, present, commit)
    for finding, base in _published_before(journal):
        if not _about(known, finding):
            known = list_flaw(journal, cra.name_of(finding), finding, [finding], base)
    still = {name for finding in present for name in finding.ids}
    for assessment in known.values():
        if assessment.listed.commit != commit and not assessment.fix and still.isdisjoint(assessment.ids):
            confide(journal, TOPIC, _fix(journal, assessment, commit))


def list_flaw(
    journal: Journal, flaw: str, finding: Finding, among: Sequence[Finding], commit: str
) -> dict[str, Assessment]:
    same = tuple(replace(one, reach_evidence=()) for one in among if not set(one.ids).isdisjoint(finding.ids))
    confide(journal, TOPIC, cra.Listed(flaw=flaw, findings=same, commit=commit))
    return assessments(journal)


def due(journal: Journal) -> list[Reminder]:
    """What a person should be told now. It needs the ledger key, and works after the term too."""
    if not journal.state.mandate.manufacturer or not journal.state.secrets:
        return []
    signer = Signer.load("ledger", journal.state.mandate.keys.ledger)
    return [
        Reminder(
            # Through the key, so that nobody can try flaws' names against it.
            hashlib.sha256(signer.sign(f"locum reminder\n{assessment.flaw} {occasion}".encode())).hexdigest()[:24],
            f"A confidential item {words}. Run `locum cra` where the ledger key is.",
        )
        for assessment in assessments(journal).values()
        for occasion, words in cra.reminders(assessment, journal.now)
    ]


def _about(known: dict[str, Assessment], finding: Finding) -> Assessment | None:
    return next((one for one in known.values() if not one.ids.isdisjoint(finding.ids)), None)


def _published_before(journal: Journal) -> Iterator[tuple[Finding, str]]:
    """A service has one version. A published package stays with its users after Locum has fixed it."""
    release = journal.state.mandate.release
    if not release or release.target != "publish":
        return
    fixed = {
        Package(flaw.ecosystem, flaw.package, flaw.version): (flaw.file, case.keyed.change.base)
        for case in journal.state.cases.values()
        if case.phase == "live" and case.landing and case.keyed
        for flaw in case.landing.step.fixes
        if cra.may_ship(flaw)
    }
    advisories = Advisories()
    for package, (file, base) in fixed.items():
        yield from ((replace(finding, file=file), base) for finding in advisories.findings(package) if finding.kev)


def _fix(journal: Journal, assessment: Assessment, commit: str) -> cra.Remedied:
    """Dated when it reached users, which may be well before a round notices."""
    packages = {finding.package for finding in assessment.listed.findings}
    arrivals = _arrivals(journal)
    for case in reversed(journal.state.cases.values()):
        step = case.landing.step if case.landing and case.phase in ("merged", "live") else None
        if step and case.id in arrivals and any(not assessment.ids.isdisjoint(flaw.ids) for flaw in step.fixes):
            moves = ", ".join(str(move) for move in step.moves if move.package in packages)
            note = f"Commit {step.commit} shipped, with {moves}"
            return cra.Remedied(flaw=assessment.flaw, by="", at=arrivals[case.id], note=note)
    note = f"Commit {commit} shipped, and the scan no longer finds the flaw in it"
    return cra.Remedied(flaw=assessment.flaw, by="", at=arrivals.get(commit, journal.now), note=note)


def _arrivals(journal: Journal) -> dict[str, datetime]:
    """When each case, and each commit that was the newest, last became what users have."""
    times: dict[str, datetime] = {}
    state, intent = journal.state, None
    for entry in journal.chain.entries:
        match event := entry.event:
            case ev.Releasing():
                intent = event
            case ev.Released(verdict="promote") if intent and intent.purpose != "drill":
                times |= dict.fromkeys((intent.commit, *intent.cases), entry.at)
            case ev.Merged() if not state.live:
                cases = (step.case for step in state.keyed[event.head].change.steps)
                times |= dict.fromkeys((event.head, *cases), entry.at)
            case ev.Seen() if not state.live:
                times.setdefault(event.head, entry.at)
    return times
