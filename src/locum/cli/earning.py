"""`locum history`, `locum replay` and `locum leave`."""

from typing import TYPE_CHECKING, Annotated

from locum.cli.doctor import show_diagnosis
from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, Reason, perform, say, table
from locum.rules.text import count, one_line

if TYPE_CHECKING:
    from locum.rounds.earning import Departure, Measured, Replay, Replayed
    from locum.rules.powers import Level, Power

Limit = Annotated[int, Option(metavar="N", help="Replay at most this many past upgrades.")]


def history(directory: Directory = HERE, as_json: Json = False) -> None:
    """Measure how fast flaws were fixed before Locum, and credit that work."""
    from locum.rounds import earning

    perform(lambda: earning.measure(directory), _show_measured, as_json)


def replay(limit: Limit = 12, directory: Directory = HERE, as_json: Json = False) -> None:
    """Redo past upgrades through the real gates, to earn levels."""
    from locum.rounds import earning

    perform(lambda: earning.replay(directory, limit), _show_replayed, as_json)


def leave(limit: Limit = 12, reason: Reason = "", directory: Directory = HERE, as_json: Json = False) -> None:
    """Hand over now: run doctor, history and replay, and start acting."""
    from locum.rounds import earning

    perform(lambda: earning.leave(directory, reason, limit), _show_departure, as_json)


def _show_measured(result: "Measured") -> None:
    _show_history(result)
    _show_levels(result.levels)


def _show_history(result: "Measured") -> None:
    past = result.history
    if past.start is None:
        say("The history has no lock file.")
        return
    say(f"From {past.start:%Y-%m-%d} to {past.end:%Y-%m-%d}", "strong")
    median = (
        "none was fixed"
        if past.median_days is None
        else f"{past.median_days:.0f} days, the median of {count(len(past.fixed), 'flaw')}"
    )
    exposed = "unknown" if past.exposed_share is None else f"{past.exposed_share:.0%} of days"
    unknown = f"{count(past.untimed, 'flaw')} without a date, {past.unknown_days:.0f} days with an unreadable lock"
    table(
        [
            ("time to fix", median),
            ("still open", count(len(past.still_open), "fixable flaw")),
            ("fixable high-severity flaw open", exposed),
            *([("left out", unknown)] if past.untimed or past.unknown_days else []),
            ("upgrades by people", f"{len(past.upgrades)}, of which {result.credited} newly credited"),
        ]
    )


def _show_replayed(result: "Replayed") -> None:
    _show_replays(result.replays)
    _show_levels(result.levels)


def _show_replays(replays: "list[Replay]") -> None:
    say("Replays" if replays else "No past upgrade is left to replay.", "strong" if replays else "")
    table(
        [("pass" if each.passed else "fail", each.commit[:10], each.power, one_line(each.reason)) for each in replays]
    )


def _show_levels(levels: "dict[Power, Level]") -> None:
    say("\nLevels", "strong")
    table(list(levels.items()))


def _show_departure(result: "Departure") -> None:
    if result.history:
        _show_history(result.history)
        _show_replays(result.replays)
    if result.skipped:
        say(f"Nothing more could be earned: {result.skipped}", "warn")
    _show_levels(result.levels)
    say("\nDoctor", "strong")
    show_diagnosis(result.diagnosis)
    say(f"\n{result.message}", "good" if result.diagnosis.ok else "warn")
