"""Reading the branches: which mandate holds, who is alive, and what trips the wire.

Each commit is judged by the last mandate accepted before it, so nobody can write themselves in.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from locum.rules import events as ev
from locum.rules import forge, mandate_text
from locum.rules.authority import term_end
from locum.rules.commits import LOCUM, Commit
from locum.rules.errors import BadInput
from locum.rules.mandate import MANDATE_PATH, Mandate, duration
from locum.rules.state import State
from locum.rules.text import count, one_line


class Version(Struct, frozen=True):
    """A commit that changed the mandate. `content` is None if it removed it; `alone` if it changed nothing else."""

    commit: Commit
    content: bytes | None
    alone: bool


class Succession(Struct):
    """`problem` is what is wrong with the newest rightful version, if it cannot be used."""

    rightful: dict[str, tuple[str, Mandate | None]] = {}
    accepted: ev.MandateAccepted | None = None
    problem: BadInput | None = None


def people_behind(commit: Commit) -> tuple[str, ...]:
    """Work that Locum lands in somebody's name is not their act."""
    return () if commit.committer == LOCUM.address else (commit.committer, commit.author.address)


def maintainer_behind(mandate: Mandate, commit: Commit) -> str | None:
    return next((address for address in people_behind(commit) if mandate.is_maintainer(address)), None)


def succeed(mandate: Mandate | None, versions: Sequence[Version], vouched: Collection[str] = ()) -> Succession:
    """Follows the mandate through `versions`, oldest first. With none to start from, the first valid one founds it."""
    result = Succession()
    # Before there is a ledger, the founder may still correct their own address.
    founders = people_behind(versions[0].commit) if versions and mandate is None else ()
    for version in versions:
        people = people_behind(version.commit)
        entitled = mandate is None or any(mandate.may_steer(person) or person in founders for person in people)
        if not (entitled or version.commit.id in vouched):
            continue
        text, result.problem = "", None
        try:
            if version.content is None:
                raise BadInput(f"{MANDATE_PATH} was removed by {version.commit.id[:10]}, so Locum has no authority")
            text = mandate_text.decode(version.content)
            mandate = mandate_text.parse(text)
            result.accepted = ev.MandateAccepted(commit=version.commit.id, text=text)
        except BadInput as error:
            result.problem = error
        result.rightful[version.commit.id] = (text, mandate)
    return result


def unfinished_term(state: State, succession: Succession, now: datetime) -> BadInput | None:
    """A copy of the repository continues the ledger only if that shows the original at rest."""
    new = mandate_text.parse(succession.accepted.text).forge if succession.accepted else None
    old = state.mandate.forge
    if not (old and new) or forge.place(old) == forge.place(new) or state.held or now > term_end(state.mandate):
        return None
    return BadInput(
        f"the mandate now names {new.project}, but this ledger serves {old.project} until {state.mandate.until}",
        "If the project was only renamed, run `locum hold`, then `locum resume`. "
        "If this is a copy, end the term or hold Locum in the original, and copy the branch locum/ledger again.",
    )


class Arrivals(Struct, frozen=True):
    """What is new on the default branch's first-parent line, oldest first."""

    commits: Sequence[Commit]
    versions: Sequence[Version]
    rewritten: bool


def has_both_keys(state: State, keyed: ev.Keyed) -> bool:
    """Where nothing else could witness a change, a person's approval is its second key."""
    return bool(keyed.key2) or all(step.fingerprint in state.cases[step.case].approved for step in keyed.change.steps)


def unaccounted(state: State, arrivals: Arrivals, succession: Succession) -> list[Commit]:
    """Commits with neither both keys nor a maintainer behind them, while Locum acts. Some count at any time."""
    arrived = {commit.id for commit in arrivals.commits}
    changes = [state.keyed[head] for head in arrived & state.keyed.keys()]
    keyed = {step.commit for each in changes if has_both_keys(state, each) for step in each.change.steps}
    versions = {version.commit.id: version for version in arrivals.versions}
    mandate, guarding, found = state.mandate, state.stance == "acting" or bool(state.tripped), []
    for commit in arrivals.commits:
        rightful = commit.id in succession.rightful
        if maintainer_behind(mandate, commit):
            # With a maintainer back, Locum is no longer acting, and what follows is theirs to watch.
            guarding = guarding and duration(mandate.silence) == timedelta()
        elif commit.id not in keyed and commit.id not in state.vouched:
            usurps = commit.id in versions and not rightful
            # One of Locum's that the ledger lacks means a cut ledger or an impostor.
            if (
                usurps
                or commit.committer == LOCUM.address
                or (guarding and not (rightful and versions[commit.id].alone))
            ):
                found.append(commit)
        if rightful:
            mandate = succession.rightful[commit.id][1] or mandate
    return found


def tripwire(state: State, arrivals: Arrivals, succession: Succession, head: str) -> ev.Tripped | None:
    case = state.new_id("tripwire")
    if strays := unaccounted(state, arrivals, succession):
        first = strays[0]
        what = f"{first.id[:10]} by {one_line(first.author.address, 80)}"
        if len(strays) > 1:
            what += f" and {count(len(strays) - 1, 'more commit')}"
        if any(version.commit in strays for version in arrivals.versions):
            what += f" changed {MANDATE_PATH} and"
        reason = f"{what} reached the default branch with neither both keys nor a maintainer"
        return ev.Tripped(case=case, commits=tuple(commit.id for commit in strays), reason=reason)
    by_maintainer = any(maintainer_behind(state.mandate, commit) for commit in arrivals.commits)
    if arrivals.rewritten and not by_maintainer and (state.stance == "acting" or arrivals.versions):
        reason = f"the default branch was rewritten, and {state.head[:10]} is no longer on it"
        return ev.Tripped(case=case, commits=(head,), reason=reason)
    return None


def sign_of_life(
    mandates: Sequence[Mandate], commits: Sequence[Commit], now: datetime, *, first_round: bool
) -> tuple[datetime, str] | None:
    """A commit's own date is believed only in the first round. After that it is dated when first seen."""
    signs = [
        (min(commit.at, now) if first_round else now, who)
        for commit in commits
        for mandate in mandates
        if (who := maintainer_behind(mandate, commit))
    ]
    return max(signs, default=None)


def reverts(state: State, commits: Sequence[Commit]) -> list[ev.Reverted]:
    return [
        ev.Reverted(case=case.id, commit=commit.id)
        for commit in commits
        if people_behind(commit)
        for named in commit.reverts
        for case in state.cases.values()
        if case.landing and not case.undone_by and case.landing.step.commit.startswith(named)
    ]


def dropped(state: State, history: Sequence[Commit], head: str) -> list[ev.Reverted]:
    """Merged changes that a rewritten branch has lost. One that was only rebased or squashed keeps its trailer."""
    kept = {case for commit in history for case in commit.cases}
    return [
        ev.Reverted(case=case.id, commit=head)
        for case in state.cases.values()
        # The scan tells whether an upgrade's flaws are back.
        if case.landing and not case.undone_by and case.id not in kept and case.lead.kind not in ("upgrade", "release")
    ]
