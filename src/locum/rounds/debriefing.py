"""Gathers what happened while the maintainers were away."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from locum.evidence import debrief as wording
from locum.evidence import figures
from locum.evidence.chronicle import Chronicle
from locum.evidence.debrief import Debrief, Item
from locum.rounds import community, explaining, narration, needs, status
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import authority, levels
from locum.rules import events as ev
from locum.rules.errors import BadInput
from locum.rules.text import one_line, some


def debrief(directory: Path, since: str | None = None) -> Debrief:
    start = _moment(since) if since is not None else None
    journal = Journal(Site.open(directory), writes=False).refresh()
    if start and start > journal.now:
        raise BadInput(f"--since {start:%Y-%m-%d %H:%M} UTC is in the future")
    told = gather(journal, start)
    if not journal.state.mandate.agents.scribe:
        return told
    from locum.rounds import scribe

    return scribe.introduce(journal, told)


def markdown(journal: Journal, since: datetime | None = None) -> str:
    """For the forge. It runs no agent, so a stage that holds the token can call it."""
    return wording.markdown(gather(journal, since))


def gather(journal: Journal, since: datetime | None) -> Debrief:
    state, now, chronicle = journal.state, journal.now, explaining.chronicle_of(journal)
    since = since or wording.absence_began(state, chronicle, now)
    views = status.views(journal, list(state.cases.values()))
    needed, stance = needs.of(journal, views), authority.stance(state, now)
    listed = {item.case for item in needed}
    releases = [release for release in reversed(chronicle.releases) if release.at >= since]
    real = [release for release in releases if release.intent.purpose == "release"]
    return Debrief(
        since=since,
        as_of=now,
        state=stance.stance,
        reason=stance.reason,
        until=state.mandate.until,
        flaws_fixed=sum(fix.at >= since for fix in figures.fixes(state, chronicle)),
        releases=sum(release.result.verdict == "promote" for release in real),
        needs_you=needed,
        landed=_landed(journal, views, since),
        rollbacks=[
            Item(None, f"{each.at:%Y-%m-%d} {some(each.result.blamed or each.intent.cases)}", each.result.reason)
            for each in real
            if each.result.verdict == "roll-back"
        ],
        under_way=[Item(v.id, v.title, v.reason) for v in views if v.state == "open" and v.id not in listed],
        closed=_closed(chronicle, views, since),
        open_flaws=figures.open_flaws(state, now),
        drills=[
            Item(None, f"{each.at:%Y-%m-%d} {'passed' if each.passed_as_drill else 'failed'}", each.result.reason)
            for each in releases
            if each.intent.purpose == "drill"
        ],
        human_actions=[
            Item(getattr(entry.event, "case", None), f"{entry.at:%Y-%m-%d} {narration.sentence(entry.event)}")
            for entry in reversed(chronicle.acts)
            if entry.at >= since
        ],
        successors=[
            Item(None, f"{who.name} ({who.address})", f"{who.what}, last on {who.last:%Y-%m-%d}")
            for who in community.successors(journal)
        ],
        levels={power: levels.of_class(state, power, now) for power in state.mandate.powers},
    )


def _landed(journal: Journal, views: Sequence[status.CaseView], since: datetime) -> list[Item]:
    """Newest first."""
    cases = journal.state.cases
    found = [
        (landing.at, Item(view.id, view.title, f"{case.phase}, {landing.step.commit[:10]}"))
        for view in reversed(views)
        if (case := cases[view.id]).phase in ("merged", "live") and (landing := case.landing) and landing.at >= since
    ]
    return [item for _, item in sorted(found, key=lambda pair: pair[0], reverse=True)]


def _closed(chronicle: Chronicle, views: Sequence[status.CaseView], since: datetime) -> list[Item]:
    return [
        Item(view.id, view.title, view.reason)
        for view in reversed(views)
        if view.state == "closed"
        and any(
            isinstance(one.event, ev.Closed | ev.Declined | ev.Resumed) and one.at >= since
            for one in chronicle.stories[view.id]
        )
    ]


def _moment(text: str) -> datetime:
    try:
        given = datetime.fromisoformat(text.strip())
        return given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise BadInput(
            f"--since {one_line(text, 40)!r} is not a date", "Give one like 2030-01-31, or 2030-01-31T09:00+01:00."
        ) from error
