"""Tables of checks and flaws, as several commands show them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from locum.cli.output import say, table
from locum.rules.text import one_line

if TYPE_CHECKING:
    from locum.rules.changes import Check
    from locum.rules.dependencies import Finding


def show_checks(checks: Sequence["Check"]) -> None:
    rows = [("pass" if check.passed else "FAIL", check.name, one_line(check.reason, 600)) for check in checks]
    table(rows, ["" if check.passed else "bad" for check in checks])
    for check in checks:
        if check.detail and not check.passed:
            show_output(f"Output of {check.name}", check.detail)


def show_flaws(flaws: Sequence["Finding"]) -> None:
    table([(flaw.ids[0], flaw.severity, f"reach {flaw.reach}", one_line(flaw.summary, 80)) for flaw in flaws])


def show_output(heading: str, text: str) -> None:
    say(f"\n{heading}", "strong")
    for line in text.strip().splitlines():
        say(f"  | {line}", "faint")


def dated(dates: dict[str, str | None]) -> str:
    return ", ".join(f"{source} of {day}" for source, day in dates.items() if day)
