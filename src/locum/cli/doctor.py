"""`locum doctor`."""

from typing import TYPE_CHECKING

from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import one_line

if TYPE_CHECKING:
    from locum.rounds.doctor import Diagnosis


def doctor(directory: Directory = HERE, as_json: Json = False) -> None:
    """Say what is missing, and what would wait for a person."""
    from locum.rounds.doctor import examine

    perform(lambda: examine(directory), show_diagnosis, as_json, lambda result: int(not result.ok))


def show_diagnosis(result: "Diagnosis") -> None:
    rows, tones = [], list[str]()
    for sign in result.checks:
        rows.append(("ok" if sign.passed else "FAIL", sign.name, one_line(sign.reason, 600)))
        rows += [("", "", line) for line in sign.hint.splitlines()]
        tones += ["" if sign.passed else "bad"] * (len(rows) - len(tones))
    table(rows, tones)
    if result.waits:
        say("\nThese cannot go all the way unattended", "strong")
        table(
            [row for wait in result.waits for row in ((wait.power, wait.step, wait.reason), ("", "", wait.remedy))],
            ["warn", "faint"] * len(result.waits),
        )
