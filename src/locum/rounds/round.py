"""One round: pulse, cases, author, key 1, key 2, merge, release."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from locum.advisories import Advisories
from locum.exposure.scan import Scan, scan_commit, scan_image
from locum.lanes import upgrade
from locum.rounds import community, handoff, inventory, landing, notifying, status
from locum.rounds.handoff import Proposals, Setback
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import casework, merging, repairs
from locum.rules import events as ev
from locum.rules.errors import BadInput, Outage
from locum.rules.forge import TOKEN
from locum.rules.state import Case
from locum.system import custody, progress
from locum.system.git import GitFailed

if TYPE_CHECKING:
    from locum.rounds.bench import Bench

Stage = Literal["test", "witness", "land", "release"]

# A busy default branch could otherwise keep one round remaking its changes for ever.
_PASSES = 50


def run(directory: Path, stage: Stage | None = None, folder: Path | None = None) -> status.Status:
    return perform(directory, stage, folder).report()


def perform(directory: Path, stage: Stage | None = None, folder: Path | None = None) -> "Round":
    if stage:
        custody.require_apart(stage)
    site = Site.open(directory, for_witness=stage == "witness")
    trusted = stage not in ("test", "witness")
    round_ = Round(
        Journal(site, writes=trusted, listens=trusted, may_abridge=stage != "witness"), folder or site.handoff
    )
    if stage == "witness":
        round_.witness()
    else:
        with site.turn(), round_.telling(releasing=stage == "release") if trusted else nullcontext():
            {None: round_.whole, "test": round_.test, "land": round_.land, "release": round_.release}[stage]()
    return round_


class Round:
    def __init__(self, journal: Journal, folder: Path) -> None:
        self.journal = journal
        self._folder = folder
        self._looked = False
        self._advisories = Advisories()
        self._scans: dict[str, Scan] = {}
        self._bench: Bench | None = None
        self._setbacks: list[Setback] = []

    def whole(self) -> None:
        self._watch()
        self.merge_all()
        while self._ship():
            self.merge_all()
        self._show()

    def merge_all(self, *, scanning: bool = True) -> None:
        """The three stages on one machine, again and again while they get somewhere."""
        journal = self.journal
        for _ in range(_PASSES):
            before = (len(journal.written), len(self._setbacks))
            landing.merge(journal)
            if scanning:
                journal.update(self._find_cases)
                self._look_around()
            if (cases := self._work()) or (scanning and repairs.is_autopsy_due(journal.state, journal.now)):
                proposals = self._propose(cases, examining=scanning)
                if proposals.changes:
                    self._call_witness()
                self._setbacks += landing.receive(journal, self._advisories, self._folder, shared_machine=True)
            elif not merging.next_merge(journal.state, journal.now):
                break
            if before == (len(journal.written), len(self._setbacks)):
                break

    def test(self) -> None:
        self.journal.update(self._find_cases)
        self._setbacks += self._propose(self._work()).setbacks

    def witness(self) -> None:
        from locum.rounds import timing, witnessing

        proposals = handoff.proposals(self._folder)
        self.journal.refresh()
        if proposals and any(
            step.case not in self.journal.state.cases for change in proposals.changes for step in change.steps
        ):
            self._find_cases()
        with timing.Stopwatch() as stopwatch:
            testimony = witnessing.testify(self.journal, self._folder)
        testimony.notes += stopwatch.of_witness(proposals, testimony)
        handoff.send_testimony(self._folder, testimony)
        self._setbacks += testimony.setbacks

    def land(self) -> None:
        journal = self.journal
        if proposals := handoff.proposals(self._folder):
            journal.round, journal.began = proposals.round, proposals.began
        self._watch()
        journal.update(self._find_cases)
        self._setbacks += landing.receive(journal, self._advisories, self._folder, shared_machine=False)
        landing.merge(journal)
        journal.update(self._find_cases)
        self._look_around()
        self._show()

    def _look_around(self) -> None:
        if not self._looked and community.may_look(self.journal):
            self._looked = True
            self._setbacks += community.look(self.journal)

    def release(self) -> None:
        self.journal.refresh().require_sound_mandate()
        self._ship()
        self._show()

    def _watch(self) -> None:
        """A manufacturer's duty holds whatever Locum may do, and even while the mandate on the branch is broken."""
        journal = self.journal

        def decide() -> None:
            if journal.state.mandate.manufacturer and journal.state.stance != "stood-down":
                from locum.rounds import cra

                cra.watch(journal, self._scan(cra.shipped(journal)).findings)

        journal.update(decide)

    def _show(self) -> None:
        journal = self.journal
        if journal.written:
            self._watch()
        if host := journal.site.host:
            from locum.rounds import upkeep

            with self._bearing("the forge"):
                upkeep.show(journal, host)
            with self._bearing("the schedules"):
                upkeep.keep_awake(journal, host)
        landing.tidy(journal)
        if any(
            GitFailed(setback.message).is_damage for setback in self._setbacks if setback.message.startswith("git ")
        ):
            journal.site.clone_afresh()
            journal.listen()
        elif journal.written and journal.branches.ledger:
            journal.site.git.compact({*journal.branches.tips.values(), journal.branches.ledger})

    @contextmanager
    def _bearing(self, what: str) -> Iterator[None]:
        """An outage here waits for the next round, and stops nothing else in this one."""
        try:
            yield
        except (Outage, BadInput) as outage:
            self._setbacks.append(Setback(what, outage.message, outage.hint))

    @contextmanager
    def telling(self, *, releasing: bool) -> Iterator[None]:
        """Only `run` enters it, so a drill on a scratch copy tells nobody."""
        try:
            yield
        except (Outage, BadInput):
            notifying.after_failure(self.journal, releasing=releasing)
            raise
        self._setbacks += notifying.after_round(self.journal, self._setbacks, releasing=releasing)

    def report(self) -> status.Status:
        state = self.journal.state
        scan = self._scans.get(state.head)
        live = self._scan(state.live) if scan and state.live else None
        sbom = state.mandate.deployment.sbom
        image = scan_image(self.journal.site.repository.top, sbom, self._advisories) if scan and sbom else None
        return status.of(self.journal, scan=scan, live=live, image=image, setbacks=self._setbacks)

    def take_inventory(self) -> inventory.Inventory:
        """By the very advisories that this round acted on."""
        return inventory.take(self.journal, self._scan)

    def _find_cases(self) -> None:
        journal, state = self.journal, self.journal.state
        journal.require_sound_mandate()
        if state.stance == "stood-down":
            return
        leads = upgrade.to_file(self._scan(state.head).findings, state.mandate.priority)
        journal.note(casework.reconcile(state, leads))

    def _scan(self, commit: str) -> Scan:
        if commit not in self._scans:
            deployment = self.journal.state.mandate.deployment
            self._scans[commit] = scan_commit(self.journal.site.git, commit, self._advisories, deployment)
        return self._scans[commit]

    def _work(self) -> list[Case]:
        state, now = self.journal.state, self.journal.now
        if merging.next_merge(state, now):
            return []
        if self.journal.abridged and merging.work_list(state, now):
            self.journal.unabridge()
            return self._work()
        stuck = {setback.case for setback in self._setbacks}
        return [case for case in merging.work_list(state, now) if case.id not in stuck]

    def _propose(self, cases: Sequence[Case], *, examining: bool = True) -> Proposals:
        journal, state = self.journal, self.journal.state
        proposals = Proposals(round=journal.round, began=journal.began, base=state.head, mandate=state.digest)
        if cases or (examining and repairs.is_autopsy_due(state, journal.now)):
            from locum.rounds import autopsy_round, timing
            from locum.rounds.bench import Bench
            from locum.rounds.proposing import Proposer

            # Kept between passes, so that a tree that has just landed is not tested again as the next base.
            if self._bench is None or self._bench.digest != state.digest:
                self._bench = Bench(journal.site.workshop(state.mandate), self._advisories, state.digest)
            self._bench.mark = journal.mark
            with timing.Stopwatch() as stopwatch:
                Proposer(journal, self._bench, proposals).propose(cases)
            proposals.notes += stopwatch.of_test(proposals, state.mandate)
            if examining:
                autopsy_round.examine(journal, self._bench, proposals)
        handoff.send_proposals(self._folder, journal.site.git, proposals)
        return proposals

    def _call_witness(self) -> None:
        """Another process, so that neither key's holder has the other's key in memory."""
        place = ("-C", str(self.journal.site.repository.git.path), "--handoff", str(self._folder))
        with progress.step("Asking the witness"):
            # -P keeps the folder that Locum was started in, which is the project's, off the module path.
            done = subprocess.run(
                [sys.executable, "-P", "-m", "locum", "run", "--stage", "witness", *place],
                env={name: value for name, value in custody.environment_for("witness").items() if name != TOKEN},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
        proposals = handoff.proposals(self._folder)
        if not (proposals and handoff.testimony(self._folder, proposals)):
            raise Outage("the witness could not run", done.stderr.strip()[-2000:])

    def _ship(self) -> bool:
        """Whether a release left new work behind."""
        journal = self.journal
        if not (journal.state.mandate.release or journal.state.releasing):
            return False
        from locum.rounds import shipping

        before = len(journal.written)
        setbacks = len(self._setbacks)
        with self._bearing("release"):
            shipping.advance(journal)
        return setbacks == len(self._setbacks) and any(
            isinstance(event, ev.Opened) for event in journal.written[before:]
        )
