"""`locum fleet`."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from locum.cli.options import Argument, Option
from locum.cli.output import Json, perform, say, table
from locum.rules.errors import BadInput
from locum.rules.text import count, one_line, some

if TYPE_CHECKING:
    from datetime import timedelta

    from locum.fleet.answers import Row, Where
    from locum.fleet.members import Roster
    from locum.fleet.reports import Report
    from locum.fleet.temporal.schedules import Scheduled

Addresses = Annotated[
    list[str] | None,
    Argument(metavar="REPOSITORY", help="A path, a git URL, or a group like gitlab:https://gitlab.example/acme."),
]
Lists = Annotated[list[Path] | None, Option("--list", metavar="FILE", help="A file with one of those on each line.")]
Name = Annotated[str, Option("--fleet", metavar="NAME", help="Keeps several fleets apart.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Rounds at a time. Default: the cores, and two more.")]
Limit = Annotated[str, Option(metavar="TIME", help="A round that takes longer is ended.")]
Server = Annotated[str, Option(metavar="HOST:PORT", help="The Temporal server.")]
Source = Annotated[str | None, Option(metavar="HOST:PORT", help="Ask this Temporal server, and not this machine.")]


class fleet:  # noqa: N801
    """Do rounds for many repositories, and see them together."""

    @staticmethod
    def run(
        addresses: Addresses = None,
        lists: Lists = None,
        touched: Annotated[
            bool, Option(help="Only new repositories, and those that advisories have news for.")
        ] = False,
        jobs: Jobs = None,
        timeout: Limit = "2h",
        name: Name = "default",
        as_json: Json = False,
    ) -> None:
        """Do a round for each repository, on this machine."""

        def work() -> dict[str, Any]:
            from locum.fleet import answers, local

            began, slots, limit = time.monotonic(), _jobs(jobs), _span("--timeout", timeout)
            fleet, roster = _checked(name), _roster(addresses, lists)
            tell = _Teller(quiet=as_json, idle=False)
            reports, busy = local.run(fleet, roster, jobs=slots, limit=limit, only_touched=touched, tell=tell)
            return {
                "ok": not (roster.unlisted or any(report.failed for report in reports)),
                "repositories": list(map(answers.row, reports)),
                "busy": busy,
                "unlisted": roster.unlisted,
                "seconds": round(time.monotonic() - began, 2),
            }

        perform(work, _show_pass, as_json, lambda result: 0 if result["ok"] else 2)

    @staticmethod
    def status(temporal: Source = None, name: Name = "default", as_json: Json = False) -> None:
        """Show what each repository's latest round found."""
        from locum.fleet import answers

        perform(lambda: {"repositories": answers.rows(_reports(name, temporal))}, _show_rows, as_json)

    @staticmethod
    def where(
        package: Annotated[str, Argument(help="Like jinja2, jinja2@3.1.3 or pkg:npm/lodash.")],
        temporal: Source = None,
        name: Name = "default",
        as_json: Json = False,
    ) -> None:
        """Show which repositories hold a package, and whether they ship it."""
        from locum.fleet import answers

        perform(
            lambda: answers.where(_reports(name, temporal), package),
            _show_where,
            as_json,
            lambda found: 0 if found.searched else 2,
        )

    @staticmethod
    def page(
        folder: Annotated[Path, Argument(metavar="DIR")],
        temporal: Source = None,
        name: Name = "default",
        as_json: Json = False,
    ) -> None:
        """Write the whole fleet as one page, with a search for packages."""
        from locum.fleet import page

        perform(
            lambda: {"page": str(page.write(folder, name, _reports(name, temporal)))},
            lambda result: say(f"Wrote {result['page']}"),
            as_json,
        )

    @staticmethod
    def schedule(
        temporal: Server,
        addresses: Addresses = None,
        lists: Lists = None,
        every: Annotated[str, Option(metavar="TIME", help="Between a repository's rounds.")] = "1h",
        watch: Annotated[str, Option(metavar="TIME", help="Between looks at the advisories.")] = "10m",
        timeout: Limit = "2h",
        patience: Annotated[
            str, Option(metavar="TIME", help="A worker that is silent so long loses its rounds.")
        ] = "1m",
        name: Name = "default",
        as_json: Json = False,
    ) -> None:
        """Give each repository a schedule on Temporal, and remove the fleet's others."""

        def work() -> "Scheduled":
            from locum.fleet.temporal import connected, schedules

            times = {"--every": every, "--watch": watch, "--timeout": timeout, "--patience": patience}
            pace = schedules.Pace(*map(_span, times, times.values()))
            fleet, roster = _checked(name), _roster(addresses, lists)
            return connected(temporal, lambda client: schedules.apply(client, fleet, roster, pace))

        perform(work, _show_scheduled, as_json, lambda result: 2 if result.unlisted else 0)

    @staticmethod
    def work(
        temporal: Server,
        addresses: Addresses = None,
        lists: Lists = None,
        jobs: Jobs = None,
        name: Name = "default",
        as_json: Json = False,
    ) -> None:
        """Do the rounds that Temporal hands out, until stopped."""

        def work() -> dict[str, int]:
            from locum.fleet.temporal import connected, worker

            slots, tell = _jobs(jobs), _Teller(quiet=as_json, idle=True)
            shift = worker.Shift(_checked(name), lambda: _roster(addresses, lists), tell, tell.note)
            return {"rounds": connected(temporal, lambda client: shift.work(client, slots))}

        perform(work, lambda result: say(f"Stopped after {count(result['rounds'], 'round')}."), as_json)

    @staticmethod
    def unschedule(temporal: Server, name: Name = "default", as_json: Json = False) -> None:
        """Remove all of the fleet's schedules from Temporal."""

        def work() -> "Scheduled":
            from locum.fleet.temporal import connected, schedules

            return connected(temporal, lambda client: schedules.remove(client, _checked(name)))

        perform(work, _show_scheduled, as_json)


def _checked(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII):
        raise BadInput("--fleet takes up to 40 letters, digits, dashes and underscores")
    return name


def _jobs(given: int | None) -> int:
    from locum.fleet.apart import default_jobs

    if given is not None and given < 1:
        raise BadInput("--jobs must be 1 or more")
    return given or default_jobs()


def _span(option: str, text: str) -> "timedelta":
    from locum.rules.sections import duration

    try:
        span = duration(text)
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from error
    if not span:
        raise BadInput(f"{option} must be more than nothing")
    return span


def _roster(addresses: list[str] | None, lists: list[Path] | None) -> "Roster":
    from locum.fleet import members

    return members.read(addresses or (), lists or ())


def _reports(name: str, temporal: str | None) -> "list[Report]":
    if temporal is None:
        from locum.fleet import local

        return local.reports(_checked(name))
    from locum.fleet.temporal import connected, schedules

    return connected(temporal, lambda client: schedules.reports(client, _checked(name)))


class _Teller:
    """Says what each round came to, as it ends. With --json, standard output is left to the result."""

    def __init__(self, *, quiet: bool, idle: bool) -> None:
        self._err, self._idle = quiet, idle

    def note(self, text: str, tone: str = "") -> None:
        say(text, tone, err=self._err)

    def __call__(self, report: "Report") -> None:
        if report.failed or report.did or self._idle:
            self.note(f"{report.name}: {report.outcome} in {report.seconds:.1f} s", "bad" if report.failed else "")
        for line in (*(one_line(each, 400) for each in report.did), report.error, *report.hint.splitlines()):
            if line:
                self.note(f"  {line}", "faint")


def _show_pass(result: dict[str, Any]) -> None:
    rows: list[Row] = result["repositories"]
    _show_unlisted(result["unlisted"])
    if result["busy"]:
        say(f"An earlier pass still works on {some(result['busy'])}.", "warn")
    tally = {
        "failed": sum(bool(row.error) for row in rows),
        "did something": sum(bool(row.did) for row in rows),
        "waiting for a person": sum(bool(row.needs) for row in rows),
        "without a mandate": sum(row.outcome == "no-mandate" for row in rows),
    }
    said = ", ".join(f"{number} {what}" for what, number in tally.items() if number) or "nothing to do"
    say(f"{count(len(rows), 'repository', 'repositories')} in {result['seconds']:.1f} s: {said}.", "strong")


def _show_unlisted(unlisted: dict[str, str]) -> None:
    for group, error in unlisted.items():
        say(f"{group} could not be listed: {error}", "bad")


def _show_rows(result: "dict[str, list[Row]]") -> None:
    rows = result["repositories"]
    cells = [
        (
            row.name,
            row.state or "?",
            "?" if row.flaws is None else str(row.flaws),
            f"{row.at:%Y-%m-%d %H:%M}" if row.at else "",
            row.outcome,
        )
        for row in rows
    ]
    tones = ["bad" if row.error else "warn" if row.needs else "" for row in rows]
    table([("Repository", "Locum", "Flaws", "Last round (UTC)", ""), *cells], ["faint", *tones], indent="")
    if failed := [(row.name, row.error) for row in rows if row.error]:
        say("\nWhat went wrong", "strong")
        table(failed)
    if needs := [(row.name, one.state, one.action or f"locum explain {one.case}") for row in rows for one in row.needs]:
        say("\nFor a person", "strong")
        table(needs)


def _show_where(found: "Where") -> None:
    cells = [
        (one.repository, f"{one.package} {one.version or '(not pinned)'}", one.use, one.lock, ", ".join(one.flaws))
        for one in found.places
    ]
    table([tuple(one_line(cell, 300) for cell in row) for row in cells], indent="")
    holding = len({place.repository for place in found.places})
    say(f"{found.package} is in {holding} of {count(found.searched, 'repository', 'repositories')}.", "strong")
    if found.unknown:
        say("\nIt may also be in", "warn")
        table([(name, one_line(why)) for name, why in found.unknown.items()])


def _show_scheduled(result: "Scheduled") -> None:
    _show_unlisted(result.unlisted)
    for verb, names in (("Added", result.added), ("Removed", result.removed)):
        if names:
            say(f"{verb} {some(names)}.")
    say(f"{count(len(result.added) + len(result.kept), 'repository is', 'repositories are')} scheduled.", "strong")
