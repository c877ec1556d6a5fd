"""A reporting drill: an invented flaw goes from listing to final report, under the real mandate and key.

Its journal does not write and its drafts are never saved, so nothing is left that could be taken for real.
"""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from msgspec import Struct

from locum.advisories import Advisories
from locum.rounds import cra as watching
from locum.rounds import cra_desk
from locum.rounds.cra_acts import Entry, manufacturer, take_down
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import cra
from locum.rules.changes import Check, all_passed
from locum.rules.cra import Manufacturer, Report
from locum.rules.dependencies import Finding
from locum.rules.errors import LocumError
from locum.rules.mandate import Mandate
from locum.rules.state import State

_FLAW = "DRILL-0000"
_FINDING = Finding(
    ecosystem="none",
    package="drill-package",
    version="0.0.0",
    ids=(_FLAW,),
    fixed="0.0.1",
    summary="An invented flaw, for a drill",
    kev=True,
)


class Drill(Struct, frozen=True):
    ok: bool
    checks: list[Check]
    drafts: dict[Report, str]
    warnings: list[str]


def drill(directory: Path) -> Drill:
    journal = Journal(Site.open(directory), writes=False).refresh()
    warnings = list(_gaps(journal.state.mandate, manufacturer(journal)))
    checks = [_term(journal.state), _catalogue()]
    watching.watch(journal, [_FINDING])
    opened = watching.assessments(journal)[_FLAW]
    told = any(cra.reminders(opened, journal.now)) and not opened.clocks
    checks.append(Check("listing", told, "a listing opens an assessment and calls for a person, and starts no clock"))

    aware = take_down(journal, Entry(deed="aware", flaw=_FLAW, role="in a drill"), None)
    remedied = take_down(journal, Entry(deed="remedy", flaw=_FLAW, note="An invented workaround was published"), None)
    began, drafts = journal.now, cra_desk.texts(journal, remedied, drill=True)
    checks.append(Check("awareness", bool(aware.clocks), f"{journal.site.repository.user()} can start the clocks"))
    for clock in remedied.clocks:
        journal.now = (clock.due or began) - timedelta(minutes=30)
        before = watching.due(journal)
        take_down(journal, Entry(deed="submitted", flaw=_FLAW, report=clock.report), None)
        stopped = len(watching.due(journal)) == len(before) - 1
        reason = f"drafted, due in {cra.span((clock.due or began) - began)}, with reminders until it is submitted"
        checks.append(Check(clock.report, stopped and clock.report in drafts, reason))
    return Drill(all_passed(checks), checks, drafts, warnings)


def _gaps(mandate: Mandate, maker: Manufacturer) -> Iterator[str]:
    """What would cost time on the day, for want of a setting."""
    if missing := [name for name in ("contact", "csirt", "member_states") if not getattr(maker, name)]:
        yield f"[manufacturer] has no {', '.join(missing)}, so the drafts leave that to be completed."
    if not mandate.notify:
        yield "The mandate has no [notify], so reminders reach nobody."


def _term(state: State) -> Check:
    if state.stance == "stood-down":
        return Check("term", False, f"it ended on {state.mandate.until}, so no round watches")
    return Check("term", True, f"rounds watch until {state.mandate.until}")


def _catalogue() -> Check:
    try:
        day = Advisories().catalogue_day()
    except LocumError as error:
        return Check("catalogue", False, error.message)
    return Check("catalogue", True, f"the KEV catalogue is that of {day}")
