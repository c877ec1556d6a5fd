"""The one path from a commit to production. However it ends, users are left on exactly one revision."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from locum.release import checks, lease
from locum.release.prober import compare, probing
from locum.rules.canary import FEWEST, Answer, Judgement, Pair, Verdict
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Release, duration
from locum.rules.rollouts import Drill, Rollout, Step, series
from locum.rules.text import inert, one_line
from locum.system import clock, progress
from locum.targets.protocol import Artefact, Revision, Target

SHARE = 10
FIRST_HOLD = 1.0
TAIL = 1500


def roll_out(
    target: Target, release: Release, commit: str, *, permit: Callable[[], None], drill: bool = False
) -> Rollout:
    """`permit` raises Refusal once authority has gone. That, like any exception, restores the stable revision."""
    # An earlier round may have died with the traffic split.
    target.restore()
    began = clock.now()
    attempt = _Attempt(target, release, permit, target.serving())
    if drill and attempt.stable is None:
        raise BadInput("a drill needs a release that is live", "Run `locum deploy` first.")
    try:
        rollout = attempt.run(commit, drill)
    except BaseException:
        target.restore()
        raise
    # After a promotion this only retires the old revision, which can wait for the next round.
    with suppress(*((Outage,) if rollout.verdict == "promote" else ())):
        target.restore()
    # It is only for the carbon bill, and must not cost a verdict.
    with suppress(Outage, BadInput):
        rollout = replace(rollout, serving_seconds=round(target.serving_seconds(began, clock.now()) or 0))
    return rollout


@dataclass
class _Attempt:
    target: Target
    release: Release
    permit: Callable[[], None]
    stable: Revision | None
    step: Step = "build"
    digest: str = ""
    revision: str = ""
    exposed: bool = False
    withdrawn: bool = False
    pairs: list[Pair] = field(default_factory=list)

    def run(self, commit: str, drill: bool) -> Rollout:
        try:
            with self._doing("build", f"Building {commit[:8]}"):
                artefact = self.target.build(commit)
            self.digest = artefact.digest
            self._smoke_test(artefact)
            # Even with no traffic, a revision in production can touch its data.
            self._permit()
            if drill:
                return self._drill(artefact)
            candidate = self._start(artefact)
            self._check_version(candidate, artefact)
            self.step = "canary"
            judgement = self._hold(self.stable, candidate) if self.stable else self._first(candidate)
        except Refusal as fault:
            if self.withdrawn:
                raise
            # What a revision prints in production can hold secrets.
            return self._ended("roll-back", fault.message, fault.hint if self.step in ("build", "staging") else "")
        except lease.Lapsed:
            return self._ended("inconclusive", "the lease ran out, so the candidate did not keep its share all along")
        return self._ended(judgement.verdict, judgement.reason)

    def _permit(self) -> None:
        """Any other refusal is a verdict on the candidate. This one is not."""
        try:
            self.permit()
        except Refusal:
            self.withdrawn = True
            raise

    def _doing(self, step: Step, what: str) -> AbstractContextManager[object]:
        self.step = step
        return progress.step(what)

    def _smoke_test(self, artefact: Artefact) -> None:
        with self._doing("staging", "Trying it in staging"), self.target.stage(artefact) as staged:
            if fault := self._unready(staged):
                raise Refusal("release.probe", f"in staging, {fault}", self.target.output(staged))

    def _start(self, artefact: Artefact, *, sabotaged: bool = False) -> Revision:
        with self._doing("start", f"Starting {'a sabotaged revision' if sabotaged else 'it'} with no traffic"):
            revision = self.target.start(artefact, sabotaged=sabotaged)
            self.revision = revision.name
            if fault := self._unready(revision):
                raise Refusal("release.probe", f"on the revision's own address, {fault}")
        return revision

    def _unready(self, revision: Revision) -> str | None:
        with probing() as prober:
            fault = checks.unready(prober, revision.url, self.release.probe, _seconds(self.release.startup))
            if fault is None:
                return None
            path, answer = fault
            if self.stable and _unreachable(answer) and _unreachable(prober.get(self.target.address(), path)):
                raise Outage(f"neither the new revision nor {self.target.address()} can be reached from here")
        return f"{path} still gave {answer} after {self.release.startup}"

    def _check_version(self, candidate: Revision, artefact: Artefact) -> None:
        if self.release.manifest:
            with self._doing("manifest", "Checking what it serves against the build"), probing() as prober:
                if fault := checks.wrong_version(prober, candidate.url, self.release.manifest, artefact):
                    raise Refusal("release.manifest", fault)

    def _hold(self, stable: Revision, candidate: Revision) -> Judgement:
        release = self.release
        self._permit()
        with (
            progress.step(f"Holding it at {SHARE}% of traffic for {release.hold}"),
            self.target.split(candidate, SHARE) as renew,
        ):
            self.exposed = True
            with lease.held(renew, self._permit) as tick:
                hold = _seconds(release.hold)
                judgement = compare(
                    stable.url, candidate.url, release.probe, release.probes, hold, tick=tick, seen=self.pairs.append
                )
                if judgement.verdict != "promote":
                    return judgement
                self._permit()
            self.target.promote(candidate)
        return judgement

    def _first(self, candidate: Revision) -> Judgement:
        with progress.step("Checking it against the absolute limits"):
            judgement = compare(None, candidate.url, self.release.probe, FEWEST, FIRST_HOLD, seen=self.pairs.append)
        if judgement.verdict == "promote":
            self._permit()
            self.target.promote(candidate)
            self.exposed = True
        return judgement

    def _drill(self, artefact: Artefact) -> Rollout:
        with _as_a_user(self.target.address(), self.release.probe[0]) as answers:
            stopped = self._fails_to_start(artefact, sabotaged=True)
            sabotaged = self.revision
            self.target.restore()
            self._permit()
            # Only the next revision can show that it inherits nothing from the sabotaged one.
            leftover = self._fails_to_start(artefact, sabotaged=False)
            self.target.restore()
        self.revision = sabotaged
        clean = leftover is None and self.target.serving() == self.stable
        failures = sum(not answer.ok for answer in answers)
        drill = Drill(bool(stopped) and clean and not failures, len(answers), failures, clean)
        reason = "; ".join(
            (
                f"the sabotaged revision {'was stopped before any traffic' if stopped else 'started after all'}",
                f"{failures} of {len(answers)} probes of the users' address failed",
                "no setting was left behind" if clean else f"something was left behind: {leftover or 'a new revision'}",
            )
        )
        return self._ended("roll-back" if stopped else "inconclusive", reason, drill=drill)

    def _fails_to_start(self, artefact: Artefact, *, sabotaged: bool) -> str | None:
        try:
            self._start(artefact, sabotaged=sabotaged)
        except Refusal as fault:
            return fault.message
        return None

    def _ended(self, verdict: Verdict, reason: str, output: str = "", drill: Drill | None = None) -> Rollout:
        return Rollout(
            verdict=verdict,
            step=self.step,
            reason=one_line(reason, 500),
            digest=self.digest,
            revision=self.revision,
            probes=len(self.pairs),
            exposed=self.exposed,
            series=series(self.pairs),
            output=inert(output)[-TAIL:],
            drill=drill,
        )


@contextmanager
def _as_a_user(address: str, path: str) -> Iterator[list[Answer]]:
    """Keeps asking for a page. It asks often enough that a tenth of the traffic going astray would show."""
    answers: list[Answer] = []
    done = threading.Event()

    def ask() -> None:
        with probing() as prober:
            while not done.wait(0.1) or (len(answers) < FEWEST and all(answer.ok for answer in answers)):
                answers.append(prober.get(address, path))

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            yield answers
        finally:
            done.set()
        asking.result()


def _unreachable(answer: Answer) -> bool:
    return not answer.status and not answer.timed_out


def _seconds(text: str) -> float:
    return duration(text).total_seconds()
