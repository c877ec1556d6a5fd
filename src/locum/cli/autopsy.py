"""`locum autopsy`."""

from typing import TYPE_CHECKING, Annotated

from locum.cli.evidence import dated
from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import count, one_line, some

if TYPE_CHECKING:
    from locum.rounds.autopsy import Autopsy

_SHOWN = 25
_LINES = 12


def autopsy(
    upstream: Annotated[
        str | None, Option(metavar="URL", help="Where work is stranded, before there is a mandate. Default: origin.")
    ] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Find what is broken, vulnerable and stranded, and plan the work."""
    from locum.rounds.autopsy import autopsy as examine

    perform(lambda: examine(directory, upstream), _show, as_json, _status)


def _status(found: "Autopsy") -> int:
    return 1 if found.plan else 2 if found.unknown or not found.builds else 0


def _show(found: "Autopsy") -> None:
    say(f"The build at {found.commit[:10]}", "strong")
    for part in found.parts:
        verdict = f"fails at {part.step}" if part.outcome == "fails" and part.needs_repair else part.outcome
        say(f"  [{part.part}] {verdict}: {part.reason}", "good" if verdict == "works" and not part.step else "bad")
        for line in part.output.strip().splitlines()[-_LINES:]:
            say(f"  | {line}", "faint")
    if scan := found.scan:
        say("\nFlaws", "strong")
        flaws = f"{count(len(scan.findings), 'flaw')} in {some(scan.locks)}, by {dated(scan.dates)}."
        say(f"  {flaws}" if scan.locks else "  There is no lock file to scan.")
    say("\nStranded work", "strong")
    for one in found.stranded:
        reports = "" if one.reports is None else f" and {count(one.reports, 'open bug report')}"
        say(f"  {count(one.requests, 'merge request')}{reports} on {one.source}.")
        if one.kind == "git" and one.requests:
            say("  Git's refs do not tell which of them were declined.", "faint")
    if not found.stranded:
        say("  Not known. [upstream] in the mandate says where to look.")
    if notes := found.notes:
        say("\nThe steward's notes, as an agent read them", "strong")
        for line in (*(f"In doubt: {line}" for line in notes.doubted), *notes.said.splitlines()):
            say(f"  {line}", "" if notes.agrees else "warn")
    _show_plan(found)
    for gap in found.unknown:
        say(f"\nNot known: {gap.case}, because {gap.message}", "bad")
        if gap.hint:
            say(gap.hint)


def _show_plan(found: "Autopsy") -> None:
    if not found.plan:
        say("\nNothing was found to do.", "" if _status(found) else "good")
        return
    say("\nPlan", "strong")
    table(
        [
            (f"{number}.", item.case or item.kind, one_line(item.title, 100), item.needs and f"needs {item.needs}")
            for number, item in enumerate(found.plan[:_SHOWN], 1)
        ]
    )
    if more := found.plan[_SHOWN:]:
        say(f"  and {len(more)} more, which --json lists", "faint")
    if found.unfiled:
        say(f"\nNo case was filed, because {found.unfiled}.")
    else:
        say(f"\nFiled: {count(sum(bool(item.case) for item in found.plan), 'case')}. `locum run` takes it from here.")
