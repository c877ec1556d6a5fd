"""Checks the ledger against its keys and the default branch. It needs no private key."""

from pathlib import Path

from msgspec import Struct

from locum.forges.protocol import LEDGER, Branches
from locum.gates import verdicts
from locum.ledger import branch
from locum.ledger.chain import Broken, Chain
from locum.rounds import mainline, observing
from locum.rounds.journal import open_ledger
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules import watch
from locum.rules.commits import LOCUM, Commit, Mark
from locum.rules.errors import BadInput
from locum.rules.state import State


class Verification(Struct, frozen=True, kw_only=True):
    """`entries` counts those that are sound. Keep `head` somewhere else, and a later cut cannot be hidden."""

    ok: bool
    entries: int
    head: str | None = None
    landed: int = 0
    bad_entry: int | None = None
    problem: str | None = None


def verify(directory: Path, head: str | None = None) -> Verification:
    known = Mark.parse(head) if head else None
    if head and not known:
        raise BadInput("--head must be NUMBER:DIGEST, as `locum verify` printed it")
    site = Site.open(directory)
    branches = site.forge.look()
    try:
        chain = open_ledger(site, branches, thorough=True)
        if known:
            chain.require(known, "--head")
        _check_local_copy(site, branches, chain)
        landed = _check_landings(site, branches, chain, _replay(chain))
    except Broken as broken:
        return Verification(ok=False, entries=broken.number - 1, bad_entry=broken.number, problem=broken.message)
    return Verification(
        ok=True, entries=len(chain.entries), head=str(chain.head) if chain.head else None, landed=landed
    )


def _check_local_copy(site: Site, branches: Branches, chain: Chain) -> None:
    """A clone's own copy of the branch may be behind origin's, but never different."""
    git = site.repository.git
    for ref in (f"refs/heads/{LEDGER}", f"refs/remotes/origin/{LEDGER}") if site.repository.origin else ():
        if (tip := git.resolve(ref)) and tip != branches.ledger and (mark := Chain(branch.read(git, tip)).head):
            chain.require(mark, f"this clone's {ref.split('/', 2)[2]}")


def _replay(chain: Chain) -> State | None:
    state = None
    for entry in chain.entries:
        event = entry.event
        if state is None:
            state = State.opened_by(event) if isinstance(event, ev.MandateAccepted) else None
            continue
        if isinstance(event, ev.Keyed) and not (
            event.change.mandate == state.digest and verdicts.are_turned(event, state.mandate.keys)
        ):
            raise Broken(entry.number, "its verdicts are not signed by the mandate's keys for this change")
        if isinstance(event, ev.Merged) and not (
            event.head in state.keyed and watch.has_both_keys(state, state.keyed[event.head])
        ):
            raise Broken(entry.number, f"it records the merge of {event.head[:10]}, which never had both keys")
        state.apply(event, entry.at)
    return state


def _check_landings(site: Site, branches: Branches, chain: Chain, state: State | None) -> int:
    merged = {
        step.commit
        for entry in chain.entries
        if state and isinstance(entry.event, ev.Merged)
        for step in state.keyed[entry.event.head].change.steps
    }
    commits = [
        commit for commit in _by_locum(site, branches, chain, state) if not state or commit.id not in state.vouched
    ]
    for commit in commits:
        if commit.mark:
            chain.require(commit.mark, f"commit {commit.id[:10]}")
        if commit.id not in merged:
            cause = f"it is missing: {commit.id[:10]} landed on {branches.default}, and no entry records that"
            dying = ", which `locum run` mends if a round was killed while merging" if state and state.merging else ""
            raise Broken(len(chain.entries) + 1, cause + dying)
    return len(commits)


def _by_locum(site: Site, branches: Branches, chain: Chain, state: State | None) -> list[Commit]:
    """Oldest first, since this ledger's first key came into the mandate. Earlier ones are another ledger's."""
    rightful = watch.succeed(
        None, observing.versions(site.git, [branches.head]), state.vouched if state else ()
    ).rightful
    keys = {commit: mandate.keys.ledger for commit, (_, mandate) in rightful.items() if mandate}
    if not keys:
        observing.founding_mandate(site.git, branches, site.repository.place)
    first = chain.keys[0] if chain.keys else list(keys.values())[-1]
    since = next(commit for commit, key in keys.items() if key == first)
    commits = mainline.between(site.git, since, branches.head).commits
    return [commit for commit in commits if commit.committer == LOCUM.address]
