"""Levels earned before the first release: from what people did, and from redoing it through the real gates."""

from collections import Counter
from pathlib import Path

from msgspec import Struct

from locum.advisories import Advisories
from locum.exposure import history
from locum.exposure.scan import scan_commit
from locum.lanes import upgrade
from locum.rounds import doctor, people
from locum.rounds.bench import Bench
from locum.rounds.journal import Journal
from locum.rounds.rehearsal import rehearse
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import levels, repairs
from locum.rules.changes import require
from locum.rules.errors import LocumError, NotYet, Refusal
from locum.rules.mandate import Level, Power
from locum.rules.scope import DEPENDENCY_POWERS
from locum.system import progress

# Replays alone never earn more than this for a class; the last step takes a real outcome.
_WORTH_REPLAYING = 2 * levels.PER_LEVEL - 1


class Measured(Struct, frozen=True):
    history: history.History
    credited: int
    levels: dict[Power, Level]


class Replay(Struct, frozen=True):
    commit: str
    power: Power
    passed: bool
    reason: str


class Replayed(Struct, frozen=True):
    replays: list[Replay]
    levels: dict[Power, Level]


class Departure(Struct, frozen=True):
    """`skipped` says why history and replay could not run, if they could not."""

    message: str
    state: ev.Stance
    levels: dict[Power, Level]
    diagnosis: doctor.Diagnosis
    history: Measured | None
    replays: list[Replay]
    skipped: str | None


def measure(directory: Path) -> Measured:
    journal = _open(directory)
    past = _past(journal, Advisories())
    before = len(journal.written)
    _credit(
        journal,
        [ev.Credited(source="history", power=each.power, commit=each.commit, when=each.at) for each in _changes(past)],
    )
    inherited = {f"{wait.flaw.package} {name}": wait.since for wait in past.still_open for name in wait.flaw.ids}
    baseline = ev.Baseline(days=tuple(round(wait.days, 2) for wait in past.fixed), inherited=inherited)
    if journal.state.baseline != baseline and journal.state.stance != "stood-down":
        journal.record(baseline)
    return Measured(past, sum(isinstance(event, ev.Credited) for event in journal.written[before:]), _levels(journal))


def replay(directory: Path, limit: int, known: history.History | None = None) -> Replayed:
    """Newest first. Nothing is merged, and a replay that fails costs nothing: old commits often no longer build."""
    journal, advisories = _open(directory), Advisories()
    state, replays = journal.state, list[Replay]()
    done = {outcome.of: outcome.power for outcome in state.outcomes if outcome.kind == "replay"}
    past = _changes(known or _past(journal, advisories))
    bench = Bench(journal.site.workshop(state.mandate), advisories)
    for each in past:
        if len(replays) >= limit or not each.fixes or each.commit in done:
            continue
        if repairs.was_dead(state, state.mandate.name_around(each.lock)):
            continue
        if each.power in state.mandate.powers and Counter(done.values())[each.power] < _WORTH_REPLAYING:
            with progress.step(f"Replaying {each.commit[:10]}"):
                replays.append(result := _redo(bench, each))
            if result.passed:
                done[each.commit] = result.power
                _credit(journal, [ev.Credited(source="replay", power=result.power, commit=each.commit, when=each.at)])
    return Replayed(replays, _levels(journal))


def _redo(bench: Bench, past: history.Upgrade) -> Replay:
    """Locum is given the flaws that the person fixed, not their answer."""
    names = {(flaw.package, name) for flaw in past.fixes for name in flaw.ids}
    findings = scan_commit(bench.shop.git, past.parent, bench.advisories).findings
    leads = upgrade.find([flaw for flaw in findings if flaw.file == past.lock and (flaw.package, flaw.ids[0]) in names])
    try:
        if not leads:
            raise Refusal("replay", "the flaws that it fixed are not in its parent")
        step, checks = rehearse(bench, leads[0], past.parent)
        require(checks)
    except (Refusal, NotYet) as refusal:
        return Replay(past.commit, past.power, False, refusal.message)
    return Replay(past.commit, step.powers[0], True, step.title)


def leave(directory: Path, reason: str, limit: int) -> Departure:
    people.steering(_open(directory))
    measured, replays, skipped = None, list[Replay](), None
    try:
        measured = measure(directory)
        if _open(directory).state.mandate.autonomy == "earned":
            replays = replay(directory, limit, measured.history).replays
    except LocumError as error:
        skipped = error.message
    done = people.leave(directory, reason)
    return Departure(
        done.message, done.state, _levels(_open(directory)), doctor.examine(directory), measured, replays, skipped
    )


def _open(directory: Path) -> Journal:
    journal = Journal(Site.open(directory), writes=True).refresh()
    journal.require_sound_mandate()
    return journal


def _past(journal: Journal, advisories: Advisories) -> history.History:
    state = journal.state
    first = min(
        (case.landing for case in state.cases.values() if case.landing), key=lambda landing: landing.at, default=None
    )
    until = state.keyed[first.batch].change.base if first else None
    with progress.step("Reading the history of the lock files"):
        return history.measure(journal.site.git, state.head, advisories, now=journal.now, until=until)


def _changes(past: history.History) -> list[history.Upgrade]:
    """Those that stood, newest first. A commit that changed several locks counts once, at its largest move."""
    by_size = sorted(past.upgrades, key=lambda each: DEPENDENCY_POWERS.index(each.power))
    return sorted(
        {each.commit: each for each in by_size if each.stood}.values(), key=lambda each: each.at, reverse=True
    )


def _credit(journal: Journal, credits_: list[ev.Credited]) -> None:
    def decide() -> None:
        state = journal.state
        known = {(outcome.kind, outcome.of) for outcome in state.outcomes}
        counted = Counter(outcome.power for outcome in state.outcomes if outcome.kind == "history")
        for credit in credits_ if state.stance != "stood-down" else ():
            # History can lift a class by one level only, so the rest of it would just lengthen the ledger.
            if (credit.source, credit.commit) not in known and (
                credit.source == "replay" or counted[credit.power] < levels.PER_LEVEL
            ):
                journal.note([credit])
                known.add((credit.source, credit.commit))
                counted[credit.power] += 1

    journal.update(decide)


def _levels(journal: Journal) -> dict[Power, Level]:
    return {power: levels.of_class(journal.state, power, journal.now).level for power in journal.state.mandate.powers}
