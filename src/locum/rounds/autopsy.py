"""`locum autopsy`: whether a project still builds, what is vulnerable, what is stranded, and what to do first."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from locum.advisories import Advisories
from locum.exposure.scan import Scan, scan_commit
from locum.gates.suite import Suites
from locum.lanes import upgrade
from locum.lanes.adoption import is_sensitive
from locum.lanes.autopsy import Opinion, check_notes
from locum.rounds import autopsy_round, community, community_intake, community_survey
from locum.rounds.autopsy_plan import Item, plan
from locum.rounds.community_survey import Survey
from locum.rounds.fitting import mandate_in
from locum.rounds.fitting.trial import try_suites
from locum.rounds.handoff import Note, Setback
from locum.rounds.journal import Journal
from locum.rounds.metering import metered
from locum.rounds.site import Site
from locum.rounds.stand_in import mandate_at
from locum.rules import casework, mandate_text, repairs
from locum.rules.changes import Lead
from locum.rules.community import Source, Trial, Upstream
from locum.rules.errors import BadInput, LocumError, Outage
from locum.rules.forge import TOKEN
from locum.rules.mandate import MANDATE_PATH, Mandate
from locum.rules.text import count, one_line
from locum.rules.usage import Meter
from locum.system import clock
from locum.system.signing import Signer


class Stranded(Struct, frozen=True):
    """`reports` is None where none were asked for. `withheld` of them read as security matters."""

    source: str
    kind: str
    reports: int | None
    withheld: int
    requests: int


class Autopsy(Struct, kw_only=True):
    """`scan` is None, and `unknown` says why, if the flaws could not be looked up. `unfiled` says why no case was."""

    commit: str
    builds: bool
    parts: list[Trial]
    scan: Scan | None = None
    stranded: list[Stranded] = []
    notes: Opinion | None = None
    plan: list[Item] = []
    unfiled: str = ""
    unknown: list[Setback] = []


@dataclass(frozen=True)
class _Patient:
    """With no `journal`, it is not under a mandate yet, and `text` is that of one that lies ready, if any."""

    site: Site
    head: str
    mandate: Mandate
    text: str
    journal: Journal | None = None


def autopsy(directory: Path, upstream: str | None = None) -> Autopsy:
    site = Site.open(directory)
    with site.turn():
        patient = _admit(site)
        if upstream and patient.journal:
            raise BadInput("--upstream is for a project that has no mandate yet", "Name it under [upstream] there.")
        address = _upstream(patient, upstream)
        parts = try_suites(Suites(site.workshop(patient.mandate)), patient.head)
        builds = all(part.outcome == "works" and not part.step for part in parts)
        found = Autopsy(commit=patient.head, builds=builds, parts=parts)
        leads = _flaws(patient, found)
        surveys = list(_surveys(patient, address, found))
        runs = _check_notes(patient, found)
        found.unfiled = _why_unfiled(patient.journal)
        if patient.journal and not found.unfiled:
            _file(patient.journal, found, leads, surveys, runs)
        state = patient.journal.state if patient.journal else None
        found.plan = plan(patient.mandate if patient.text else None, state, parts, leads or [], surveys)
        return found


def _admit(site: Site) -> _Patient:
    repository = site.repository
    if not (head := repository.git.resolve("HEAD")):
        raise BadInput(f"{repository.top} has no commits yet", "Commit the project first.")
    if repository.git.read(head, MANDATE_PATH) is not None:
        branches = site.forge.look()
        if branches.ledger or site.git.read(branches.head, MANDATE_PATH) is not None:
            journal = Journal(site, writes=False).refresh()
            journal.require_sound_mandate()
            state = journal.state
            if os.environ.get(TOKEN):
                site.connect(state.mandate.forge)
            return _Patient(site, state.head, state.mandate, state.accepted.text, journal)
    repository.copy_into(site.git, head)
    if written := mandate_in(repository.top):
        text = mandate_text.decode(written.read_bytes())
        return _Patient(site, head, mandate_text.parse(text), text)
    return _Patient(site, head, mandate_at(site.git, head, ()), "")


def _upstream(patient: _Patient, given: str | None) -> Upstream | None:
    """Before there is a mandate, the project that was cloned is the one that was left."""
    if patient.journal or (patient.mandate.upstream and not given):
        return patient.mandate.upstream
    repository = patient.site.repository
    try:
        url = given or repository.setting("remote.upstream.url") or repository.origin
        return msgspec.convert({"url": url}, Upstream)
    except msgspec.ValidationError:
        if given:
            raise BadInput("--upstream must be a git address with no password or token") from None
        return None


def _flaws(patient: _Patient, found: Autopsy) -> list[Lead] | None:
    mandate = patient.mandate
    try:
        found.scan = scan_commit(patient.site.git, patient.head, Advisories(), mandate.deployment)
    except (Outage, BadInput) as error:
        found.unknown.append(Setback("flaws", error.message, error.hint))
        return None
    return upgrade.to_file(found.scan.findings, mandate.priority)


def _surveys(patient: _Patient, upstream: Upstream | None, found: Autopsy) -> Iterator[Survey]:
    site, journal = patient.site, patient.journal
    sources: list[Source] = community.sources(journal) if journal else ["upstream"] if upstream else []
    for source in sources:
        try:
            if journal:
                survey = community_survey.of(journal, source, thorough=True)
            elif upstream:
                survey = community_survey.of_upstream(site.repository, site.git, upstream, patient.head, clock.now())
        except (Outage, BadInput) as error:
            found.unknown.append(Setback("stranded work", error.message, error.hint))
            continue
        place = one_line(upstream.url) if upstream and source == "upstream" else "this project"
        reports = None if survey.kind == "git" or source == "here" else len(survey.reports)
        withheld = sum(map(is_sensitive, survey.reports.values()))
        found.stranded.append(Stranded(place, survey.kind, reports, withheld, len(survey.requests)))
        yield survey


def _check_notes(patient: _Patient, found: Autopsy) -> list[Note]:
    """Gives the agent's runs, for the ledger."""
    facts = [f"{count(len(found.scan.findings), 'known flaw')} in the locked dependencies"] if found.scan else []
    facts += [f"{one.source}: {count(one.requests, 'stranded merge request')}" for one in found.stranded]
    facts += [f"{one.source}: {count(one.reports, 'open bug report')}" for one in found.stranded if one.reports]
    shop, journal = patient.site.workshop(patient.mandate, builds=False), patient.journal
    runs: list[Note] = []

    def ask(meter: Meter) -> None:
        found.notes = check_notes(shop, meter, patient.text, patient.head, found.parts, facts)

    try:
        if journal:
            with metered(journal.state, "", journal.now, runs) as meter:
                ask(meter)
        else:
            ask(Meter(patient.mandate.agents))
    except LocumError as error:
        found.unknown.append(Setback("the steward's notes", error.message, error.hint))
    return runs


def _why_unfiled(journal: Journal | None) -> str:
    if not journal:
        return "the default branch has no mandate yet"
    if journal.state.stance == "stood-down":
        return "Locum has stood down"
    try:
        Signer.load("ledger", journal.state.mandate.keys.ledger)
    except BadInput:
        return "the ledger key is not here"
    return ""


def _file(journal: Journal, found: Autopsy, leads: list[Lead] | None, surveys: list[Survey], runs: list[Note]) -> None:
    examined = autopsy_round.record_of(journal.state, found.commit, found.parts, found.notes)
    journal.writes = True

    def decide() -> None:
        journal.note([*runs, examined])
        journal.note(repairs.reconcile(journal.state))
        if leads is not None and journal.state.head == found.commit:
            journal.note(casework.reconcile(journal.state, leads))

    journal.update(decide)
    for survey in surveys:
        found.unknown += community_intake.take_up(journal, survey)
