"""The release stage: takes merged changes to production, and records how that ended."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import msgspec

from locum.rounds import unreleased
from locum.rounds.journal import Journal
from locum.rules import authority, shipping
from locum.rules import events as ev
from locum.rules.changes import Bump, Lead
from locum.rules.errors import BadInput, LocumError, Outage, Refusal
from locum.rules.mandate import Release
from locum.rules.rollouts import Rollout
from locum.rules.state import State
from locum.rules.text import one_line, some
from locum.system import folders, progress

if TYPE_CHECKING:
    from locum.targets.protocol import Target


def advance(journal: Journal) -> None:
    """Releases what may be released. A rolled-back batch is tried again in halves, until one change is to blame."""
    settle(journal)
    state = journal.state
    if state.live and not state.releasing and state.mandate.release and state.mandate.release.target == "local":
        # This is what brings the service back after a reboot.
        target_of(journal, builds=False).restore()
    while not journal.state.releasing and (release := journal.state.mandate.release):
        journal.refresh().require_sound_mandate()
        found = unreleased.plan(journal)
        if not (point := shipping.next_release(journal.state, found, journal.now)):
            return
        if release.target == "publish":
            _publish(journal, release, found, point)
            return
        if _release(journal, release, found, point).verdict == "inconclusive":
            return


def target_of(journal: Journal, *, builds: bool = True) -> "Target":
    from locum.targets import open_target

    site = journal.site
    return open_target(
        site.workshop(journal.state.mandate, builds=builds), folders.state("services", site.repository.identity)
    )


def release_of(state: State) -> Release:
    if not (release := state.mandate.release) or release.target == "publish":
        raise BadInput(
            "the mandate has no service to release", 'Add a [release] table with target "local" or "cloud-run".'
        )
    return release


def settle(journal: Journal) -> None:
    """Finishes what a dead round left. In this clone the round lock proves it dead; elsewhere only its lease can."""
    state = journal.state
    intent = state.releasing
    if not intent or (intent.holder != journal.site.repository.identity and journal.now < intent.lease):
        return
    if not state.mandate.release or state.mandate.release.target == "publish":
        reason = "the round that was publishing it died, and Locum cannot tell whether it went out"
        _conclude(journal, intent, lambda: _unpublished(state, intent, Refusal("release.publish", reason)))
        return
    target = target_of(journal)
    target.restore()
    serving = target.serving()
    if serving and serving.commit == intent.commit and intent.purpose != "drill":
        result = ev.Released(verdict="promote", reason="a round promoted it, and died before recording that")
    else:
        result = ev.Released(verdict="inconclusive", reason="the round that was releasing it died")
    _conclude(journal, intent, lambda: [result])


def _release(journal: Journal, release: Release, found: shipping.Plan, point: shipping.Point) -> Rollout:
    def still_allowed() -> bool:
        now = unreleased.plan(journal)
        return any(
            each.commit == point.commit and authority.may_act(journal.state, journal.now, approved=each.approved)
            for each in now.points
        )

    return carry_out(
        journal, release, point, "release", still_allowed, lambda: shipping.blame(journal.state, found, point)
    )


def carry_out(
    journal: Journal,
    release: Release,
    point: shipping.Point,
    purpose: Literal["release", "deploy", "drill"],
    still_allowed: Callable[[], bool],
    blame: Callable[[], tuple[str, ...]] = tuple,
) -> Rollout:
    from locum.release.rollout import roll_out

    target = target_of(journal)
    intent = journal.update(lambda: _begin(journal, release, point, purpose, still_allowed))

    def permit() -> None:
        journal.listen()
        if journal.state.releasing != intent or journal.now >= intent.lease:
            raise Refusal("release.lease", "the release outlasted its lease")
        if journal.problem or not still_allowed():
            raise Refusal(
                "authority", f"Locum may no longer release it: {authority.stance(journal.state, journal.now).reason}"
            )

    try:
        rollout = roll_out(target, release, point.commit, permit=permit, drill=purpose == "drill")
    except LocumError as error:
        called_off = ev.Released(verdict="called-off", reason=one_line(error.message, 400))
        _conclude(journal, intent, lambda: [called_off])
        raise Outage(f"the release was called off: {error.message}", error.hint) from error
    blamed = blame() if rollout.verdict == "roll-back" else ()
    evidence = msgspec.json.decode(msgspec.json.encode(rollout))
    result = ev.Released(verdict=rollout.verdict, reason=rollout.reason, blamed=blamed, evidence=evidence)
    _conclude(journal, intent, lambda: [result])
    return rollout


def _begin(
    journal: Journal,
    release: Release,
    point: shipping.Point,
    purpose: Literal["release", "deploy", "drill"],
    allowed: Callable[[], bool],
) -> ev.Releasing:
    state = journal.state
    if state.releasing:
        raise Outage(
            f"another round is releasing {state.releasing.commit[:10]}, until {state.releasing.lease:%H:%M} UTC at most"
        )
    if not allowed():
        raise Outage("things changed just before the release, so it waits for the next round")
    holder = journal.site.repository.identity
    lease = journal.now + shipping.longest(state.mandate, release)
    intent = ev.Releasing(commit=point.commit, cases=point.cases, purpose=purpose, holder=holder, lease=lease)
    journal.note([intent])
    return intent


def _conclude(journal: Journal, intent: ev.Releasing, result: Callable[[], list[ev.Event]]) -> None:
    def decide() -> None:
        if journal.state.releasing == intent:
            journal.note(result())
            journal.note(shipping.consequences(journal.state))

    journal.update(decide)


def _publish(journal: Journal, release: Release, found: shipping.Plan, point: shipping.Point) -> None:
    from locum.release import publish

    state = journal.state
    bumped = next((each for each in found.points if state.cases[each.cases[-1]].lead.kind == "release"), None)
    if not bumped:
        # The version commit goes on top of the branch, so everything on it must be cleared to ship.
        under_way = any(
            case.lead.kind == "release" and case.phase not in ("live", "rolled-back") for case in state.cases.values()
        )
        if not (found.waiting or under_way):
            name = state.new_id("release")
            lead = Lead(kind="release", subject=name, name="release", title=f"Publish {some(point.cases)}")
            journal.record(ev.Opened(case=name, lead=lead))
        return
    step = state.cases[bumped.cases[-1]].step
    version = step.recipe.version if step and isinstance(step.recipe, Bump) else ""
    tag, shop = publish.tag_for(release, version), journal.site.workshop(state.mandate)
    publish.secrets_for(release)
    if release.checks and not journal.site.host:
        raise BadInput("release.checks names jobs, and the mandate has no [forge] that could run them")
    tagged = shop.git.resolve(f"refs/tags/{tag}")

    def begin() -> ev.Releasing:
        intent = _begin(journal, release, bumped, "release", lambda: bumped in unreleased.plan(journal).points
                        and authority.may_act(journal.state, journal.now, approved=bumped.approved))  # fmt: skip
        if not tagged:
            journal.attach(f"refs/tags/{tag}", bumped.commit)
        return intent

    intent = journal.update(begin)
    try:
        if tagged not in (None, bumped.commit):
            raise Refusal("release.tag", f"the tag {tag} already names another commit")
        journal.site.forge.fetch_tags()
        with progress.step(f"Publishing {tag}"):
            outcome = _follow(journal, release, bumped.commit) or publish.publish(shop, release, bumped.commit, version)
    except Refusal as error:
        refusal = error
        _conclude(journal, intent, lambda: _unpublished(journal.state, intent, refusal))
    except Outage as error:
        called_off = ev.Released(verdict="called-off", reason=one_line(error.message, 400))
        _conclude(journal, intent, lambda: [called_off])
        raise
    else:
        published = ev.Released(verdict="promote", reason=f"published as {tag}: {outcome}", tag=tag)
        _conclude(journal, intent, lambda: [published])


def _follow(journal: Journal, release: Release, commit: str) -> str | None:
    """How the pipeline that the tag started has ended, if the mandate names its jobs."""
    if not (release.checks and (host := journal.site.host)):
        return None
    from locum.forges.hosted import await_checks

    patience = journal.state.mandate.project.timeout
    if waiting := await_checks(host, commit, release.checks, patience, "release.checks"):
        raise Refusal("release.checks", f"{some(waiting)} did not pass on {commit[:10]} within {patience}")
    return f"{some(release.checks)} passed"


def _unpublished(state: State, intent: ev.Releasing, refusal: Refusal) -> list[ev.Event]:
    """Publishing cannot be taken back, so it is never tried twice without a person."""
    parked = [ev.Parked.of(case, refusal) for case in intent.cases if state.cases[case].lead.kind == "release"]
    return [ev.Released(verdict="called-off", reason=refusal.message), *parked]
