"""What a person can ask of production: `locum deploy`, `deploy --stop` and `drill canary`."""

from pathlib import Path

from msgspec import Struct

from locum.rounds import people, shipping
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import authority
from locum.rules import events as ev
from locum.rules.errors import BadInput, Refusal
from locum.rules.rollouts import Rollout
from locum.rules.shipping import Point


class Deployment(Struct, frozen=True):
    ok: bool
    commit: str
    address: str
    reason: str
    rollout: Rollout | None = None


def deploy(directory: Path, reason: str) -> Deployment:
    """The person who asks approves all that is on the default branch. It still takes the whole release path."""
    journal = Journal(Site.open(directory), writes=True)
    with journal.site.turn():
        _prepare(journal)
        state = journal.state
        if failed := [case.id for case in state.cases.values() if case.phase == "rolled-back" and not case.undone_by]:
            raise Refusal("rolled-back", f"nothing ships until {failed[0]} is reverted", "Run `locum run`.")
        head, target = state.head, shipping.target_of(journal)
        journal.record(ev.Deployed(by=people.steering(journal), reason=reason, commit=head))
        if state.live == head and (serving := target.serving()) and serving.commit == head:
            target.restore()
            return Deployment(True, head, target.address(), "it was live already")
        cases = tuple(case.id for case in state.cases.values() if case.landing and case.phase in ("merged", "parked"))
        rollout = shipping.carry_out(
            journal, shipping.release_of(state), Point(head, cases, True), "deploy", lambda: _may(journal)
        )
        promoted = rollout.verdict == "promote"
        return Deployment(promoted, head, target.address() if promoted else "", rollout.reason, rollout)


def stop(directory: Path, reason: str) -> Deployment:
    """Allowed in any state, like a rollback."""
    journal = Journal(Site.open(directory), writes=True)
    with journal.site.turn():
        journal.refresh()
        shipping.release_of(journal.state)
        by, commit = people.steering(journal), journal.state.live
        shipping.target_of(journal).stop()
        if journal.state.stance != "stood-down":
            interrupted = (
                [ev.Released(verdict="called-off", reason="the service was stopped")] if journal.state.releasing else []
            )
            journal.record(*interrupted, ev.Stopped(by=by, reason=reason))
        return Deployment(True, commit, "", "the service is stopped, and its data is kept")


def drill(directory: Path) -> Deployment:
    journal = Journal(Site.open(directory), writes=True)
    with journal.site.turn():
        _prepare(journal)
        if not (live := journal.state.live):
            raise BadInput("a drill needs a release that is live", "Run `locum deploy` first.")
        release = shipping.release_of(journal.state)
        rollout = shipping.carry_out(journal, release, Point(live, (), True), "drill", lambda: _may(journal))
        passed = bool(rollout.drill and rollout.drill.passed)
        return Deployment(passed, live, shipping.target_of(journal).address(), rollout.reason, rollout)


def _prepare(journal: Journal) -> None:
    journal.refresh().require_sound_mandate()
    shipping.release_of(journal.state)
    people.steering(journal)
    shipping.settle(journal)
    if not _may(journal):
        stance = authority.stance(journal.state, journal.now)
        raise Refusal("authority", f"Locum is {stance.stance}: {stance.reason}")


def _may(journal: Journal) -> bool:
    return authority.may_act(journal.state, journal.now, approved=True)
