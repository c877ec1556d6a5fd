"""`locum cra`, and the display of its drill."""

import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from locum.cli.evidence import show_checks, show_output
from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.errors import BadInput
from locum.rules.text import one_line, some

if TYPE_CHECKING:
    from locum.rounds.cra_desk import Deadline, Desk, Matter
    from locum.rounds.cra_drill import Drill

_ACTIONS = (
    "status shows the clocks; aware starts them; dismiss closes an assessment with no report; remedy records a "
    "workaround or a fix; draft writes the reports; submitted records that one was sent."
)
_STATES = {
    "to-assess": ("waits for a person's decision", "warn"),
    "reporting": ("is to be reported", "bad"),
    "reported": ("has been reported", "good"),
    "dismissed": ("was dismissed", "faint"),
}
_REDRAW_SECONDS = 30


def cra(
    action: Annotated[
        Literal["status", "aware", "dismiss", "remedy", "draft", "submitted"], Argument(help=_ACTIONS)
    ] = "status",
    flaw: Annotated[str | None, Argument(help="Any id of the flaw.")] = None,
    report: Annotated[
        Literal["early-warning", "notification", "final-report"] | None,
        Argument(help="Which was submitted: early-warning, notification or final-report."),
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When, if not now, like 2027-01-04T09:30+01:00.")] = None,
    role: Annotated[str, Option(metavar="TEXT", help="With aware: your role at the manufacturer.")] = "",
    note: Annotated[
        str, Option("--note", "--reason", metavar="TEXT", help="The evidence, reason, measure or reference.")
    ] = "",
    out: Annotated[Path | None, Option(metavar="DIR", help="With draft: a folder outside the repository.")] = None,
    watch: Annotated[bool, Option("--watch", help="Keep the clocks on the screen.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Assess and report exploited flaws, under the Cyber Resilience Act.

    Locum drafts and keeps time. A person decides and submits. This is not legal advice.
    """
    from locum.rounds import cra_desk
    from locum.rounds.cra_acts import Entry

    def work() -> "Desk":
        given = {"FLAW": flaw, "REPORT": report, "--at": at, "--note": note, "--role": role, "--out": out}
        _check(action, given | {"--watch": watch})
        if action == "status":
            while watch and not as_json:
                _redraw(cra_desk.look(directory))
            return cra_desk.look(directory)
        if action == "draft":
            return cra_desk.draft(directory, flaw or "", out and directory / out)
        return cra_desk.record(
            directory, Entry(deed=action, flaw=flaw or "", report=report, at=at, role=role, note=note)
        )

    perform(work, _show, as_json)


def _check(action: str, given: dict[str, object]) -> None:
    """A time or a note that went unrecorded without a word could cost a deadline."""
    deed = {"FLAW", "--at", "--note"}
    special = {"status": {"--watch"}, "draft": {"FLAW", "--out"}, "aware": deed | {"--role"}}
    takes = (special | {"submitted": deed | {"REPORT"}}).get(action, deed)
    if unused := [name for name, value in given.items() if value and name not in takes]:
        raise BadInput(f"`locum cra {action}` takes no {some(unused)}")
    if "FLAW" in takes and not given["FLAW"]:
        raise BadInput(f"`locum cra {action}` needs the id of a flaw", "`locum cra` lists the assessments.")


def _redraw(desk: "Desk") -> None:
    print("\x1b[H\x1b[2J" if sys.stdout.isatty() else "", end="")
    _show(desk)
    time.sleep(_REDRAW_SECONDS)


def _show(desk: "Desk") -> None:
    say(f"{one_line(desk.manufacturer)}, at {_time(desk.now)}", "strong")
    if not desk.assessments:
        say("No assessment is open." if desk.warnings else "No flaw in what ships is listed as exploited.")
    for matter in desk.assessments:
        _show_matter(matter)
    if desk.drafts:
        say("\nDrafts, which only you can read", "strong")
        table([(path,) for path in desk.drafts])
    for warning in desk.warnings:
        say(warning, "warn")


def _show_matter(matter: "Matter") -> None:
    words, tone = _STATES[matter.state]
    packages = some(list(dict.fromkeys(f"{one.package} {one.version}" for one in matter.findings)))
    say("\n" + one_line(f"{matter.flaw} in {packages} {words}"), tone)
    rows = [("opened", _time(matter.opened), f"it shipped in {matter.commit[:10]}")]
    if aware := matter.aware:
        rows.append(("aware", _time(aware.at), f"{aware.by} ({aware.role})"))
    rows += [("remedy", _time(remedy.at), one_line(remedy.note, 120)) for remedy in matter.remedies]
    if dismissed := matter.dismissed:
        rows.append(("dismissed", _time(dismissed.at), f"{dismissed.by}: {one_line(dismissed.note, 120)}"))
    tones = [""] * len(rows) + ["bad" if (each.seconds_left or 0) < 0 else "" for each in matter.deadlines]
    rows += [(each.report, _time(each.due) if each.due else "not started", _clock(each)) for each in matter.deadlines]
    table(rows, tones)
    if matter.state == "to-assess":
        say(f"  If it is exploited in your product:  locum cra aware {matter.flaw}")
        say(f"  If not:                              locum cra dismiss {matter.flaw} --note WHY")
    elif waiting := next((each for each in matter.deadlines if each.seconds_left is not None), None):
        say(f"  Once you have sent it:  locum cra submitted {matter.flaw} {waiting.report}")


def _clock(deadline: "Deadline") -> str:
    from locum.rules.cra import span

    if sent := deadline.submitted:
        late = f", {span(sent.at - deadline.due)} late" if deadline.due and sent.at > deadline.due else ""
        return f"submitted by {sent.by} at {_time(sent.at)}{late}"
    if deadline.seconds_left is None:
        return "due 14 days after a fix or a workaround is available"
    left = span(timedelta(seconds=deadline.seconds_left))
    return f"OVERDUE by {left}" if deadline.seconds_left < 0 else f"{left} left"


def _time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC"


def show_drill(drill: "Drill") -> None:
    show_checks(drill.checks)
    show_output("The early warning would read", drill.drafts["early-warning"])
    for warning in drill.warnings:
        say(warning, "warn")
    say(
        f"\nThe drill {'passed' if drill.ok else 'failed'}. Nothing was recorded or saved.",
        "good" if drill.ok else "bad",
    )
