"""The people around a project: what they left waiting, and who among them might take it over."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from locum.rounds.handoff import Setback
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import authority
from locum.rules.commits import LOCUM, Identity
from locum.rules.community import Origin, Source, Upstream
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Mandate, duration
from locum.rules.state import State
from locum.rules.text import count, one_line

LATELY = timedelta(days=90)
# Not by date: git stops at the first old commit, and dates need not be in order.
MOST_COMMITS = 1000
_NAMES: dict[Source, str] = {"upstream": "upstream", "here": "contributions"}


class Successor(Struct, frozen=True):
    """Name and address are what their commits claim. `what` is like "2 commits and 1 contribution"."""

    name: str
    address: str
    what: str
    last: datetime


def may_look(journal: Journal) -> bool:
    """Until the build has been examined and any repair tried, every change would fail for the same reason."""
    state = journal.state
    repairing = any(case.lead.kind == "build-repair" and case.phase == "open" for case in state.cases.values())
    return bool(state.origins.examined) and not repairing and authority.may_act(state, journal.now)


def look(journal: Journal) -> list[Setback]:
    """Takes up a few stranded reports and requests, if it is time to. Once a round, by the holder of the ledger key."""
    setbacks = []
    for source in sources(journal):
        if _is_due(journal, source):
            from locum.rounds import community_intake, community_survey

            try:
                setbacks += community_intake.take_up(journal, community_survey.of(journal, source))
            except (Outage, BadInput) as outage:
                setbacks.append(Setback(_NAMES[source], outage.message, outage.hint))
    return setbacks


def sources(journal: Journal) -> list[Source]:
    mandate = journal.state.mandate
    found: dict[Source, object] = {
        "upstream": mandate.upstream,
        "here": mandate.forge and "contribution" in mandate.powers and journal.site.host,
    }
    return [source for source, there in found.items() if there]


def settings(mandate: Mandate) -> Upstream:
    """The pace is the same for the project's own requests, and the default one where there is no upstream."""
    return mandate.upstream or Upstream(url=".")


def terms(mandate: Mandate, source: Source) -> str:
    """What decides the result of a look, apart from the source itself."""
    upstream = settings(mandate)
    chosen = (upstream.url, upstream.kind or "", *upstream.reports, "unlabelled" * upstream.unlabelled)
    return " ".join(filter(None, chosen)) if source == "upstream" else mandate.silence


def room(state: State, kind: str) -> int:
    """How many more cases of this kind may be taken up now."""
    in_hand = sum(
        case.lead.kind == kind and bool(case.lead.origin) and case.phase in ("open", "keyed")
        for case in state.cases.values()
    )
    return max(0, min(settings(state.mandate).per_round, state.mandate.priority.open_cases - in_hand))


def _is_due(journal: Journal, source: Source) -> bool:
    state = journal.state
    last, at = state.origins.surveys.get(source, (None, None))
    if not (last and at) or last.terms != terms(state.mandate, source):
        return True
    if (last.reports and room(state, "bug")) or (last.requests and room(state, "contribution")):
        return True
    # A look that finds nothing appends nothing, so only this clone knows of it.
    looked = journal.site.repository.recall(f"looked-{source}") or ""
    latest = max(at.timestamp(), int(looked) if looked.isdecimal() else 0)
    return journal.now.timestamp() - latest >= duration(settings(state.mandate).every).total_seconds()


def fetch(site: Site, mandate: Mandate, origin: Origin | None) -> None:
    """A contribution's commits, which the clone of another stage or machine has never had."""
    if not (origin and origin.head):
        return
    if origin.source == "here":
        site.forge.fetch({origin.head})
    elif mandate.upstream:
        from locum.forges.upstream import Original

        Original(mandate.upstream.url, site.git, site.repository.top).fetch(origin.head)
    else:
        raise Refusal("upstream", "the mandate no longer names the upstream that it came from")


def successors(journal: Journal) -> list[Successor]:
    """People outside the mandate who have lately worked on the project, busiest first. Naming them grants nothing."""
    from locum.rounds.fitting.people import is_bot

    state, now = journal.state, journal.now
    recent = journal.site.git.log(journal.branches.tips.values(), f"-{MOST_COMMITS}")
    deeds = [(commit.author, "commit", commit.at) for commit in recent if commit.committer != LOCUM.address]
    deeds += [
        (origin.authors[0], "contribution", origin.at)
        for case in state.cases.values()
        if (origin := case.lead.origin) and origin.authors and case.phase not in ("parked", "rolled-back")
    ]
    deeds += [(one.who, "upstream", one.at) for last, _ in state.origins.surveys.values() for one in last.active]
    people: defaultdict[str, list[tuple[Identity, str, datetime]]] = defaultdict(list)
    for who, kind, at in deeds:
        if now - at <= LATELY and not (state.mandate.may_steer(who.address) or is_bot(who.name, who.address)):
            people[who.address.casefold()].append((who, kind, min(at, now)))
    return [_successor(theirs) for theirs in sorted(people.values(), key=len, reverse=True)]


def _successor(deeds: list[tuple[Identity, str, datetime]]) -> Successor:
    who, _, last = max(deeds, key=lambda deed: deed[2])
    kinds = [kind for _, kind, _ in deeds]
    what = [count(kinds.count(kind), kind) for kind in ("commit", "contribution") if kind in kinds]
    what += ["new work on the upstream"] if "upstream" in kinds else []
    return Successor(one_line(who.name, 100), one_line(who.address), " and ".join(what), last)
