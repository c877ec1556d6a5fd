"""A round's duties on a forge, beside its cases: releases, the debrief, the token and the schedules."""

from datetime import timedelta
from functools import partial

from locum.forges.hosts.protocol import Host
from locum.rounds import posting
from locum.rounds.journal import Journal
from locum.rules import forge
from locum.rules.errors import Outage
from locum.rules.quiet import quiet
from locum.rules.state import Shipment

_WEEK = timedelta(days=7)


def show(journal: Journal, host: Host) -> None:
    state = journal.state
    if state.stance == "stood-down":
        return
    with posting.desk(journal, host) as desk:
        desk.show_cases()
        for shipment in state.shipments:
            desk.once(shipment.key, partial(_show_release, journal, host, shipment))
        if absence := state.absence:
            text = partial(_debrief, journal)
            desk.announce(absence.key, "While you were gone", text, absence.ended)
    if any(isinstance(event, forge.Posted) for event in journal.written):
        # Past its own posts, so that the next round finds nothing new.
        journal.listen()


def _debrief(journal: Journal) -> str:
    from locum.rounds import debriefing

    return debriefing.markdown(journal, journal.state.absence.began if journal.state.absence else None)


def _show_release(journal: Journal, host: Host, shipment: Shipment) -> None:
    mandate = journal.state.mandate
    if mandate.release and mandate.release.target != "publish":
        host.record_deployment(shipment.commit, "production", succeeded=shipment.is_live)
    pattern = mandate.forge.tag if mandate.forge else None
    if shipment.is_live and (tag := shipment.tag or (pattern and pattern.replace("{commit}", shipment.commit[:10]))):
        from locum.rounds import attesting

        notes = "\n".join(f"- {title}" for title in shipment.titles)
        host.publish_release(
            tag, shipment.commit, quiet(tag), quiet(notes), attesting.documents(journal, shipment.commit)
        )


def keep_awake(journal: Journal, host: Host) -> None:
    """Weekly, since a forge may switch off the schedules of a project that has gone quiet. After the term, off."""
    state = journal.state
    if state.stance == "stood-down":
        try:
            host.switch_schedules(active=False)
        except Outage as outage:
            message = f"the term has ended, but the schedules are still on: {outage.message}"
            raise Outage(message, "Switch them off on the forge.") from outage
    elif not state.board.token_seen or journal.now >= state.board.token_seen + _WEEK:
        standing = host.standing(journal.branches.default)
        host.ensure_labels([forge.HOLD_LABEL])
        # One that a person switched off stays off.
        if (schedules := host.schedules()) and all(schedule.active for schedule in schedules):
            host.switch_schedules(active=True)
        journal.record(forge.TokenSeen(account=standing.account, expires=standing.expires))
