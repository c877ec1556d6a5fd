"""How much each class of change may do alone."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from locum.rules.mandate import Level, Power
from locum.rules.state import Outcome, State
from locum.rules.text import count

LEVELS: tuple[Level, ...] = ("assisted", "supervised", "hands-off")
PER_LEVEL = 3
WEEK = timedelta(days=7)


class Standing(Struct, frozen=True):
    level: Level
    why: str


def lowest(*standings: Standing) -> Standing:
    return min(standings, key=lambda standing: LEVELS.index(standing.level))


def of_change(state: State, powers: Sequence[Power], now: datetime) -> Standing:
    if not powers:
        return Standing("hands-off", "it needs no power")
    return lowest(*(of_class(state, power, now) for power in powers))


def of_class(state: State, power: Power, now: datetime) -> Standing:
    ceiling = state.mandate.powers.get(power)
    if ceiling is None:
        return Standing("assisted", f"the mandate grants no {power} power")
    outcomes = [outcome for outcome in (*state.outcomes, *stood_a_week(state, now)) if outcome.power == power]
    failed = max((outcome.at for outcome in outcomes if outcome.kind == "failure"), default=None)
    limit = Standing(ceiling, f"the mandate's ceiling for {power}")
    if state.mandate.autonomy == "earned":
        return lowest(limit, _earned(power, [each for each in outcomes if not failed or each.at > failed], failed))
    if failed and now < failed + WEEK:
        return Standing("assisted", f"{power} is paused until {failed + WEEK:%Y-%m-%d} after a rollback")
    return limit


def stood_a_week(state: State, now: datetime) -> list[Outcome]:
    if state.mandate.release:
        return []
    return [
        Outcome("real", power, case.landing.batch, case.landing.at)
        for case in state.cases.values()
        if case.landing and case.phase == "merged" and now >= case.landing.at + WEEK
        for power in case.landing.step.powers
    ]


def _earned(power: Power, clean: Sequence[Outcome], failed: datetime | None) -> Standing:
    history, replayed, real = (
        {each.of for each in clean if each.kind == kind} for kind in ("history", "replay", "real")
    )
    credited = min(len(history - replayed), PER_LEVEL)
    total = credited + len(replayed) + len(real)
    level = LEVELS[min(total // PER_LEVEL, 2 if real else 1)]
    why = f"{power} has {count(total, 'clean outcome')}"
    if credited or replayed:
        why += f" ({len(real)} real, {len(replayed)} replayed, {credited} from history)"
    if failed:
        why += f" since its rollback on {failed:%Y-%m-%d}"
    if level == "assisted":
        why += f"; supervised takes {PER_LEVEL}"
    elif level == "supervised":
        why += f"; hands-off takes {2 * PER_LEVEL}, at least one of them real"
    return Standing(level, why)
