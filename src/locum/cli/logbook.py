"""`locum logbook` and `locum debrief`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say
from locum.rules.text import count, one_line

if TYPE_CHECKING:
    from locum.evidence.debrief import Debrief
    from locum.rounds.logbook import Published

_TONES = {"Needs you": "warn", "Rolled back": "bad", "Landed": "good"}


def logbook(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write it. Files that are not Locum's stay.")],
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Write the status site, from the ledger alone."""
    from locum.rounds.logbook import publish

    perform(lambda: publish(directory, directory / folder), _show_published, as_json)


def debrief(
    since: Annotated[
        str | None, Option(metavar="DATE", help="Default: the last sign of life before the latest absence.")
    ] = None,
    markdown: Annotated[bool, Option(help="Print it as Markdown.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Tell what happened while you were gone."""
    from locum.rounds import debriefing

    perform(lambda: debriefing.debrief(directory, since), _show_markdown if markdown else _show_debrief, as_json)


def _show_published(result: "Published") -> None:
    say(f"The Logbook has {count(result.cases, 'case')}; {result.changed} of its {result.files} files changed.")
    say(Path(result.index).as_uri(), "strong")


def _show_markdown(told: "Debrief") -> None:
    from locum.evidence.debrief import markdown

    say(markdown(told).rstrip())


def _show_debrief(told: "Debrief") -> None:
    from locum.evidence.debrief import SHOWN

    say(f"While you were gone\n\n{told.summary}", "strong")
    say(one_line(told.stance, 600))
    if told.prose:
        say(f"\nThe scribe writes: {told.prose}")
    if told.note:
        say(one_line(told.note, 600), "faint")
    for heading, items in told.sections.items():
        say(f"\n{heading}", "strong")
        width = max(len(item.case) + 2 if item.case else 0 for item in items[:SHOWN])
        for item in items[:SHOWN]:
            line, detail = f"  {item.case or '':{width}}{one_line(item.title)}", one_line(item.detail, 400)
            beside = detail and len(line) + len(detail) < 110
            say(f"{line}: {detail}" if beside else line, _TONES.get(heading, ""))
            for below, tone in (("" if beside else detail, "faint"), (item.action and f"$ {item.action}", "")):
                if below:
                    say(f"  {'':{width or 2}}{below}", tone)
        if len(items) > SHOWN:
            say(f"  and {len(items) - SHOWN:,} more, which --json lists", "faint")
