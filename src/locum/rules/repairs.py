"""When the build is examined, and when that opens or closes a repair."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from locum.rules import authority
from locum.rules import events as ev
from locum.rules.changes import Lead
from locum.rules.community import Examined, Trial
from locum.rules.state import State
from locum.rules.text import one_line

_VERBS = {"setup": "does not install", "build": "does not build", "test": "does not pass its tests"}


def is_autopsy_due(state: State, now: datetime) -> bool:
    """On first waking; daily while it cannot be finished; and after a change to a build that Locum may repair."""
    examined, at = state.origins.examined, state.origins.examined_at
    if not authority.may_act(state, now):
        return False
    if not (examined and at):
        return True
    if any(part.outcome == "unknown" for part in examined.parts) and now - at >= timedelta(days=1):
        return True
    return bool(examined.broken) and "build-repair" in state.mandate.powers and not _holds(state, examined)


def is_in_doubt(state: State, part: str, now: datetime) -> bool:
    """Whether this part is still to be examined, or did not work when it was."""
    return is_autopsy_due(state, now) or was_dead(state, part)


def was_dead(state: State, part: str | None) -> bool:
    trials = state.origins.examined.parts if state.origins.examined else ()
    return any(one.part == part and one.outcome != "works" for one in trials)


def _holds(state: State, examined: Examined) -> bool:
    return (examined.mandate, examined.under) == (state.digest, state.last_by_people)


def reconcile(state: State) -> Iterator[ev.Event]:
    """What follows from the autopsy that has just been recorded."""
    examined = state.origins.examined
    if not (examined and _holds(state, examined)):
        return
    latest = next((case for case in reversed(state.cases.values()) if case.lead.kind == "build-repair"), None)
    if latest and latest.is_pending:
        if all(part.outcome == "works" and not part.needs_repair for part in examined.parts):
            yield ev.Closed(case=latest.id, reason="the default branch builds and passes its tests again")
    elif examined.broken and "build-repair" in state.mandate.powers and not (latest and latest.declined):
        yield ev.Opened(case=state.new_id("build"), lead=lead_for(examined.broken))


def lead_for(broken: Sequence[Trial]) -> Lead:
    first = broken[0]
    name = "the project" if first.part == "project" else first.part
    body = "\n\n".join(f"[{part.part}] {part.reason}\n\n{part.output}".strip() for part in broken)
    title = one_line(f"Repair the build: {name} {_VERBS[str(first.step)]}")
    return Lead(kind="build-repair", subject="build", name="build", title=title, body=body)
