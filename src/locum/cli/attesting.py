"""`locum evidence`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import count, one_line

if TYPE_CHECKING:
    from locum.rounds.attesting import Charge, Written

_WARNINGS_SHOWN = 5


def evidence(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the documents.")],
    commit: Annotated[
        str | None, Option(metavar="REV", help="A commit, tag or merged case, in place of the latest change.")
    ] = None,
    unsigned: Annotated[bool, Option("--unsigned", help="Leave out the provenance, which needs the key.")] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Write the SBOM, VEX, provenance and carbon bill of the latest change."""
    from locum.rounds import attesting

    perform(lambda: attesting.write(directory, directory / folder, commit, signed=not unsigned), _show, as_json)


def _show(written: "Written") -> None:
    say(f"Evidence for {written.commit[:10]}{', which was released' if written.released else ''}", "strong")
    table([(str(Path(written.folder, name)),) for name in written.files])
    if written.bill:
        say("\nCarbon", "strong")
        table([(charge.case, str(charge.grams), _saved(charge)) for charge in written.bill])
    for warning in written.warnings[:_WARNINGS_SHOWN]:
        say(one_line(warning, 300), "warn")
    if more := written.warnings[_WARNINGS_SHOWN:]:
        say(f"--json shows {count(len(more), 'more warning')}.", "warn")


def _saved(charge: "Charge") -> str:
    runs = (("suite", charge.suite_runs_saved), ("model", charge.model_runs_saved))
    skipped = " and ".join(f"{round(many, 1):g} {kind} run{'s' * (many != 1)}" for kind, many in runs if many)
    return skipped and f"saved {skipped} ({charge.saved_grams})"
