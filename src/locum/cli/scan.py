"""`locum scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import count

if TYPE_CHECKING:
    from locum.exposure.scan import Scan


def scan(
    path: Annotated[Path, typer.Argument(help="A folder or a lock file.", show_default=False)] = HERE,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """List the known flaws in a folder or a lock file."""
    from locum.advisories import Advisories
    from locum.exposure.scan import scan_path

    perform(lambda: scan_path(directory / path, Advisories()), _show, as_json, lambda scan: int(bool(scan.findings)))


def _show(scan: "Scan") -> None:
    table([(f"{one.package} {one.version}", one.ids[0], one.severity, one.fixed or "no fix") for one in scan.findings])
    table([(one.package, f"not checked: {one.reason}") for one in scan.unchecked])
    say(f"{count(len(scan.findings), 'flaw')} in {count(scan.packages, 'package')}.")
    say("Data: " + ", ".join(f"{source} {day or 'absent'}" for source, day in scan.dates.items()))
