"""Who holds the wheel."""

from datetime import UTC, datetime, time, timedelta

from locum.rules.events import Turned
from locum.rules.mandate import Mandate, duration
from locum.rules.state import State


def term_end(mandate: Mandate) -> datetime:
    """`until` is the last day of the term, in UTC."""
    return datetime.combine(mandate.until, time.max, UTC)


def has_time_for(mandate: Mandate, now: datetime, longest: timedelta) -> bool:
    """Nothing is started that might not finish before the term ends."""
    return now + longest <= term_end(mandate)


def stance(state: State, now: datetime) -> Turned:
    mandate = state.mandate
    silence = duration(mandate.silence)
    if now > term_end(mandate):
        return Turned(stance="stood-down", reason=f"the term ended on {mandate.until}")
    if state.ended:
        reason = "it stood down when a clock showed the term as over; only a changed mandate starts it again"
        return Turned(stance="stood-down", reason=reason)
    if state.held:
        return Turned(stance="held", reason=f"held by {state.held}")
    if silence == timedelta():
        return Turned(stance="acting", reason="the mandate has it work beside the maintainers")
    if state.left:
        return Turned(stance="acting", reason="a maintainer handed over with `locum leave`")
    if state.life is None:
        return Turned(stance="watching", reason="the maintainers' pulse has not been read")
    last = f"last sign of life: {state.life_by} on {state.life:%Y-%m-%d}"
    if now >= state.life + silence:
        return Turned(stance="acting", reason=f"the maintainers have been silent for over {mandate.silence} ({last})")
    due = f"{state.life + silence:%Y-%m-%d %H:%M} UTC"
    return Turned(stance="watching", reason=f"it acts from {due} if the maintainers stay silent ({last})")


def may_act(state: State, now: datetime, *, approved: bool = False) -> bool:
    """A step that a person approved may also go ahead while Locum is only watching."""
    return stance(state, now).stance in (("acting", "watching") if approved else ("acting",))
