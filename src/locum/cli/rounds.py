"""`locum run` and `locum status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from locum.cli.evidence import dated
from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import count, one_line, some

if TYPE_CHECKING:
    from locum.rounds.status import CaseView, Status

TONES = {"waiting": "warn", "parked": "warn", "rolled-back": "bad", "merged": "good", "live": "good", "closed": "faint"}
_SETTLED_SHOWN = 10


def run(
    stage: Annotated[
        Literal["test", "witness", "land", "release"] | None, Option(help="Do one stage only, as a CI job does.")
    ] = None,
    handoff: Annotated[
        Path | None, Option(metavar="DIR", help="Where stages pass their results. Default: .git/locum/handoff.")
    ] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Do one round: move each case as far as it can go."""
    from locum.rounds.round import run as one_round

    perform(
        lambda: one_round(directory, stage, handoff), show_round, as_json, lambda result: 2 if result.setbacks else 0
    )


def status(directory: Directory = HERE, as_json: Json = False) -> None:
    """Show who holds the wheel, and what waits for a person."""
    from locum.rounds.status import status as look

    perform(lambda: look(directory), _show_status, as_json)


def show_round(result: "Status") -> None:
    _show_stance(result)
    if scan := result.scan:
        live = "" if scan.live is None else f" ({scan.live} in production)"
        found = f"{count(scan.flaws, 'flaw')}{live} in {some(scan.locks)}, by {dated(scan.dates)}."
        say(found if scan.locks else f"There is no lock file on {result.branch} to scan.")
        if scan.image is not None:
            say(f"{count(scan.image, 'flaw')} in the built image; `locum scan` on its SBOM lists them.")
        for warning in scan.warnings:
            say(warning, "warn")
    if result.did:
        say("\nThis round", "strong")
        table([(one_line(line, 400),) for line in result.did])
    _show_cases(result.cases)
    for setback in result.setbacks:
        say(f"\n{setback.case} waits for the next round: {setback.message}", "bad")
        if setback.hint:
            say(setback.hint)


def _show_status(result: "Status") -> None:
    _show_stance(result)
    live = f" {result.live[:10]} is live." if result.live else ""
    say(f"The term runs until {result.until}.{live}")
    say(
        f"The ledger has {count(result.entries, 'entry', 'entries')} and {count(result.human_actions, 'human action')}."
    )
    say("\nLevels", "strong")
    table([(power, level, result.level_reasons[power]) for power, level in result.levels.items()] or [("no powers",)])
    _show_cases(result.cases)


def _show_stance(result: "Status") -> None:
    say(f"Locum is {result.state}: {result.reason}.", "warn" if result.state == "held" else "strong")


def _show_cases(cases: "list[CaseView]") -> None:
    settled = [case for case in cases if case.state in ("merged", "live", "closed")]
    hidden = {case.id for case in settled[:-_SETTLED_SHOWN]}
    shown = [case for case in cases if case.id not in hidden]
    if shown:
        say("\nCases", "strong")
    width = max((len(case.id) for case in shown), default=0)
    for case in shown:
        due = f" (due {case.deadline:%Y-%m-%d})" if case.deadline else ""
        say(f"  {case.id:{width}}  {case.state:11}  {one_line(case.title, 100)}{due}", TONES.get(case.state, ""))
        if case.reason:
            say(f"  {'':{width + 13}}  {f'{case.clause}: ' if case.clause else ''}{case.reason}", "faint")
    if hidden:
        say(f"  and {len(hidden)} older ones, which --json lists", "faint")
    if actions := [case.action for case in cases if case.action]:
        say("\nFor a person", "strong")
        table([(action,) for action in dict.fromkeys(actions)])
