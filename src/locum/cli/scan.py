"""`locum scan`."""

import atexit
import gc
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say
from locum.rules.text import count, one_line, some

if TYPE_CHECKING:
    from locum.exposure.report import Remedy, Report
    from locum.rules.dependencies import Finding

_TONES = {"critical": "bad", "high": "warn"}


def scan(
    path: Annotated[Path, Argument(help="A folder, a lock file or a CycloneDX SBOM.")] = HERE,
    form: Annotated[
        Literal["table", "json", "sarif", "cyclonedx", "openvex"], Option("--format", help="How to print the result.")
    ] = "table",
    vex: Annotated[list[Path] | None, Option(metavar="FILE", help="Also honour this OpenVEX document.")] = None,
    groups: Annotated[
        list[str] | None, Option("--group", metavar="NAME", help="A dependency group that production installs.")
    ] = None,
    reach: Annotated[
        bool, Option("--reach", help="Also read the dependencies' code, to tell which flaws can be reached.")
    ] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """List the known flaws in a folder or a lock file."""
    if reach:
        from locum.rounds.reaching import judge
    else:
        # A scan is over in a tenth of a second, and looking for cycles would take a fifth of that.
        gc.disable()
        atexit.register(gc.freeze)
    from locum.exposure.report import report

    path, documents = directory / path, [directory / file for file in vex or ()]
    work = partial(report, path, groups or (), documents, judge if reach else None)
    if form in ("table", "json"):
        perform(work, partial(_show, reasons=reach), as_json or form == "json", lambda found: int(bool(found.findings)))
    perform(
        lambda: (found := work(), _document(form, found, path, groups or ())),
        lambda made: say(made[1]),
        False,
        lambda made: int(bool(made[0].findings)),
    )


def _document(form: str, report: "Report", path: Path, groups: Sequence[str]) -> str:
    if form != "sarif":
        from locum.evidence import openvex, sbom

        made = sbom.of_path(path, report, groups) if form == "cyclonedx" else openvex.of_path(path, report)
        return made.decode().rstrip()
    import json

    from locum.exposure.sarif import sarif
    from locum.exposure.trees import Folder

    return json.dumps(sarif(report, Folder.around(path).read), indent=2)


def _show(report: "Report", *, reasons: bool) -> None:
    from locum.exposure.report import subject

    flaws: dict[object, list[Finding]] = {}
    for finding in report.findings:
        flaws.setdefault(subject(finding), []).append(finding)
    for file in dict.fromkeys(remedy.file for remedy in report.remedies):
        say(file, "strong")
        for remedy in report.remedies:
            if remedy.file == file:
                _show_package(remedy, flaws[subject(remedy)], reasons=reasons)
        say()
    _show_the_rest(report)
    _show_totals(report)


def _show_package(remedy: "Remedy", flaws: "list[Finding]", *, reasons: bool) -> None:
    left = sum(not flaw.fixed or flaw.doubtful for flaw in flaws)
    malware = any(flaw.malware for flaw in flaws)
    if malware:
        instead = f" or upgrade to {remedy.to}" if remedy.to and not left else ""
        advice = f"MALWARE. Remove it{instead}, and change the secrets of every machine that installed it"
    elif remedy.to:
        advice = f"upgrade to {remedy.to}" + (f", which leaves {count(left, 'flaw')}" if left else "")
    else:
        advice = "check by hand" if any(flaw.doubtful for flaw in flaws) else "no fix yet"
    notes = [f"through {some(remedy.through, 3)}"] if remedy.through else []
    if not flaws[0].ships:
        doubted = any(flaw.reach != "cleared" and flaw.reach_reason and not flaw.malware for flaw in flaws)
        notes.append("for development, but may ship" if doubted else "development only")
    aside = f" ({'; '.join(notes)})" if notes else ""
    say("  " + one_line(f"{remedy.package} {remedy.version}: {advice}{aside}", 400), "bad" if malware else "strong")
    # A terminal gets what fits. A pipe gets everything, so that grep finds any id.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for flaw in flaws:
        fixed = f"fixed in {flaw.fixed}" if flaw.fixed else "no fix"
        aliases = f" [{' '.join(flaw.ids[1:])}]" if flaw.ids[1:] else ""
        line = f"    {flaw.severity:8}  {flaw.ids[0]:19}  {fixed:17}  {_marks(flaw)}{flaw.summary}{aliases}"
        tone = "faint" if flaw.reach == "cleared" else "bad" if flaw.kev else _TONES.get(flaw.severity, "")
        say(line[:width], tone)
        if reasons and flaw.reach_reason:
            path = f": {' > '.join(flaw.reach_evidence)}" if flaw.reach == "reached" and flaw.reach_evidence else ""
            say(f"{'':14}{flaw.reach_reason}{path}", "faint")


def _marks(flaw: "Finding") -> str:
    marks = (
        flaw.kev and "EXPLOITED",
        flaw.epss and flaw.epss >= 0.01 and f"EPSS {flaw.epss:.0%}",
        flaw.reach != "unknown" and flaw.reach,
        flaw.doubtful and "doubtful: this commit is newer than the fix",
    )
    return "".join(f"({mark}) " for mark in marks if mark)


def _show_the_rest(report: "Report") -> None:
    from locum.rules.dependencies import WHOLE_FILE

    if report.suppressed:
        say("Suppressed by VEX", "strong")
        for one in report.suppressed:
            flaw, why = one.finding, one.reason or one.status
            say(f"  {flaw.file}: {flaw.package} {flaw.version}  {flaw.ids[0]}  {why} ({one.file})")
        say()
    if report.unchecked:
        say("Not checked", "strong")
        alike: dict[tuple[str, str], list[str]] = {}
        for entry in report.unchecked:
            alike.setdefault((entry.file, entry.reason), []).append(one_line(entry.package))
        for (file, reason), names in alike.items():
            say(f"  {file}: {reason}" if names == [WHOLE_FILE] else f"  {file}: {some(names, 12)}: {reason}")
        say()


def _show_totals(report: "Report") -> None:
    checked = f"{count(report.packages, 'package')} checked in {some(report.locks, 3)}"
    if report.findings:
        shipping = sum(flaw.ships for flaw in report.findings)
        found = f"{count(len(report.findings), 'flaw')} in {count(len(report.remedies), 'package')}"
        say(f"{found}, {shipping} in what ships. {checked}.", "bad")
    else:
        rest = f"; {len(report.unchecked)} could not be" if report.unchecked else ""
        say(f"No known flaws. {checked}{rest}.", "warn" if rest else "good")
    for warning in report.warnings:
        say(warning, "warn")
    dates = ", ".join(f"{source} {day or 'absent, so unknown'}" for source, day in report.dates.items())
    say(f"Data: {dates or 'none was needed'}", "faint")
