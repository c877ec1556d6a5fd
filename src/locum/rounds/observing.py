"""Gathers what has happened on the branches since the ledger's last look. `rules.watch` judges it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from locum.forges.protocol import Branches
from locum.rounds import mainline
from locum.rules import events as ev
from locum.rules import mandate_text, watch
from locum.rules.commits import Commit
from locum.rules.errors import BadInput
from locum.rules.mandate import MANDATE_PATH, Mandate
from locum.rules.state import State
from locum.system.git import Git

_RECENT = 50


def versions(git: Git, revisions: Sequence[str], *options: str) -> list[watch.Version]:
    """The commits that changed the mandate, oldest first."""
    commits = git.log(revisions, "--first-parent", *options, paths=[MANDATE_PATH])[::-1]
    contents = git.read_many([f"{commit.id}:{MANDATE_PATH}" for commit in commits]) if commits else []
    return [
        watch.Version(commit, content, bool(commit.parents) and len(git.diff(commit.parents[0], commit.id)) == 1)
        for commit, content in zip(commits, contents, strict=True)
    ]


class NoMandate(BadInput):
    pass


def founding_mandate(git: Git, branches: Branches, place: str) -> ev.MandateAccepted:
    succession = watch.succeed(None, versions(git, [branches.head]))
    if succession.problem:
        raise succession.problem
    if not succession.accepted:
        raise NoMandate(
            f"there is no {MANDATE_PATH} on {branches.default} in {place}",
            "Run `locum init`, then commit the mandate and push it. "
            "If that is not the default branch, run `git config locum.branch NAME`.",
        )
    return succession.accepted


def mandate_in_force(git: Git, state: State, head: str, now: datetime) -> watch.Succession:
    # What led up to the head that was last seen has been judged, and a long history is slow to walk.
    if head == state.accepted.commit or (head == state.head and _text_at(git, head) == state.accepted.text):
        return watch.Succession()
    found = versions(git, [head, f"^{state.accepted.commit}"])
    succession = watch.succeed(state.mandate, found, state.vouched)
    if problem := watch.unfinished_term(state, succession, now):
        return watch.Succession(succession.rightful, None, problem)
    return succession


@lru_cache(maxsize=8)
def _text_at(git: Git, commit: str) -> str | None:
    with suppress(BadInput):
        return mandate_text.decode(git.read(commit, MANDATE_PATH) or b"")
    return None


def observe(git: Git, state: State, branches: Branches, succession: watch.Succession, now: datetime) -> list[ev.Event]:
    """What to record. It is all judged by the mandate as it stood, so none of it is applied until the end."""
    events: list[ev.Event] = []
    if succession.accepted and succession.accepted.text != state.accepted.text:
        events.append(succession.accepted)
    head, carriers = state.head, state.carriers
    if branches.head != state.head:
        line = mainline.between(git, state.head, branches.head)
        arrivals = _arrivals(git, state, branches.head, line.commits)
        landed = list(_landed(state, line))
        head = (landed[-1].carrier or landed[-1].head) if landed else head
        carriers = carriers | set(line.carriers.values())
        tripped = watch.tripwire(state, arrivals, succession, branches.head)
        reverted = {each.case: each for each in watch.reverts(state, arrivals.commits)}
        if arrivals.rewritten:
            reverted |= {each.case: each for each in watch.dropped(state, git.log([branches.head]), branches.head)}
        events += [*landed, *reverted.values(), *([tripped] if tripped else [])]
    mandates = [state.mandate, *(mandate for _, mandate in succession.rightful.values() if mandate)]
    tips = {name: tip for name, tip in branches.tips.items() if state.tips.get(name) != tip and tip not in state.keyed}
    life = _pulse(git, state, mandates, set(tips.values()), carriers, now)
    if life or head != branches.head:
        at, who = life or (None, "")
        events.append(ev.Seen(head=branches.head, tips=tips, life=at, who=who))
    return events


def _arrivals(git: Git, state: State, head: str, commits: Sequence[Commit]) -> watch.Arrivals:
    changed = versions(git, [head, f"^{state.head}"])
    rewritten = not git.is_ancestor(state.head, head)
    if rewritten and git.read(head, MANDATE_PATH) != git.read(state.head, MANDATE_PATH):
        changed = changed or versions(git, [head], "-1")
    return watch.Arrivals(commits, changed, rewritten)


def _landed(state: State, line: mainline.Line) -> Iterator[ev.Merged]:
    """Keyed changes that are on the branch: a killed round's, or ones that a person merged by hand."""
    for commit in line.commits:
        keyed = state.keyed.get(commit.id)
        if (
            keyed
            and watch.has_both_keys(state, keyed)
            and any(state.cases[step.case].is_pending for step in keyed.change.steps)
        ):
            ours = state.merging and state.merging.head == commit.id
            why = state.merging.why if state.merging and ours else "somebody merged it by hand"
            yield ev.Merged(head=commit.id, why=why, carrier=line.carriers.get(commit.id, ""))


def _pulse(
    git: Git, state: State, mandates: Sequence[Mandate], tips: set[str], carriers: set[str], now: datetime
) -> tuple[datetime, str] | None:
    if state.life:
        new = tips - {state.head}
        commits = git.log([*new, f"^{state.head}", *(f"^{tip}" for tip in state.tips.values())]) if new else []
        # A forge puts the name of the token's owner on the merge commits that Locum asks for.
        return watch.sign_of_life(
            mandates, [each for each in commits if each.id not in carriers], now, first_round=False
        )
    addresses = {address for mandate in mandates for address in mandate.maintainers}
    commits = [
        commit
        for role in ("author", "committer")
        for commit in git.log(tips, f"-{_RECENT}", "-F", "-i", *(f"--{role}=<{address}>" for address in addresses))
    ]
    if found := watch.sign_of_life(mandates, commits, now, first_round=True):
        return found
    # No maintainer has ever committed, so silence is counted from the mandate itself.
    founding = git.log([state.accepted.commit], "-1")[0]
    return min(founding.at, now), founding.author.address
