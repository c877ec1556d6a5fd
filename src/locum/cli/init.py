"""`locum init`, `locum keys` and `locum approvals`."""

import shlex
from typing import TYPE_CHECKING, Annotated, Literal

from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.errors import BadInput
from locum.rules.text import one_line, some
from locum.system import clock

if TYPE_CHECKING:
    from locum.rounds.fitting import Pair, Written
    from locum.rounds.fitting.wording import Fitting
    from locum.rounds.pipelines import Pipeline

_OUTCOMES = {"works": (0, "good"), "fails": (1, "bad"), "unknown": (2, "warn")}


def init(
    forge: Annotated[
        Literal["gitlab", "github", "gitea"] | None, Option(help="Also write the CI that runs Locum on this forge.")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="URL", help="Where that CI gets Locum, pinned. Default: this installation.")
    ] = None,
    and_try: Annotated[
        bool, Option("--try", help="Also run each part's setup and tests in the sandbox. Can be repeated.")
    ] = False,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Write a mandate fitted to this repository, and make the keys."""
    from locum.rounds import fitting

    def write() -> "Written":
        today = clock.now().date()
        if not forge:
            if source:
                raise BadInput("--source is for the CI, so it needs --forge")
            return (fitting.initialise_and_try if and_try else fitting.initialise)(directory, today)
        from locum.rounds.fitting.hosting import initialise_for

        written = initialise_for(directory, forge, source, today)
        return fitting.tried(written) if and_try else written

    perform(write, _show_written, as_json, _status)


def keys(directory: Directory = HERE, as_json: Json = False) -> None:
    """Make a fresh pair of keys and print the mandate's [keys] table."""
    from locum.rounds.fitting import make_pair

    perform(make_pair, _show_pair, as_json)


def approvals(directory: Directory = HERE, as_json: Json = False) -> None:
    """Print a GitLab pipeline with a job for each approval that is awaited."""
    from locum.rounds.pipelines import gitlab

    perform(lambda: {"pipeline": gitlab.approvals(directory)}, lambda made: say(made["pipeline"]), as_json)


def _status(written: "Written") -> int:
    return max((_OUTCOMES[trial.outcome][0] for trial in written.trials), default=0)


def _show_written(written: "Written") -> None:
    if written.found and written.pair:
        say(f"Wrote {written.mandate}", "good")
        _show_found(written.found, written.pair)
    for trial in written.trials:
        say(f"[{trial.part}] {trial.outcome} ({trial.seconds} s): {trial.reason}", _OUTCOMES[trial.outcome][1])
        for line in trial.output.splitlines()[-12:]:
            say(f"    {line}", "faint")
    if written.pipeline:
        _show_pipeline(written, written.pipeline)
    outcomes = {trial.outcome for trial in written.trials}
    if "unknown" in outcomes:
        say("\nWhat is unknown needs something that this machine lacks. Supply it, or name commands that do without.")
    if outcomes - {"works"}:
        say("\nNo change to a part can merge until it works. Edit MANDATE.md and run `locum init --try` again.")
    elif written.found and not written.pipeline:
        _show_next(tried=bool(written.trials))


def _show_found(found: "Fitting", pair: "Pair") -> None:
    rows = [
        ("maintainer" if index else "steward", one_line(f"{person.name} <{some(person.addresses, 3)}>"))
        for index, person in enumerate(found.maintainers)
    ]
    rows.append(("term", f"until {found.until}"))
    rows += [(f"never.{clause}", some(patterns, 3)) for clause, patterns in found.never.items()]
    for name, part in found.parts.items():
        needs = {"tools": ", ".join(part.tools), "services": ", ".join(part.services)}
        commands = needs | {"setup": part.setup, "build": part.build, "test": part.test or "none found"}
        rows += [(f"{name}.{key}", command) for key, command in commands.items() if command]
    rows += [("private key", path) for path in pair.private]
    table(rows)


def _show_pipeline(written: "Written", pipeline: "Pipeline") -> None:
    say(f"\nThe CI, which installs Locum from {pipeline.source}", "strong")
    kept = "kept: it differs from what Locum would write now. Delete it and run this again for a fresh one."
    table([(file.path, kept if file.outcome == "kept" else file.outcome) for file in pipeline.files])
    for notice in pipeline.notices:
        say(f"\n{notice}", "warn")
    if written.table:
        say(f"\nAdd this to the block in {written.mandate}, which was left as it is", "strong")
        say(written.table)
    say("\nRead MANDATE.md, then commit these to the default branch and push", "strong")
    say(shlex.join(["git", "add", "--force", "MANDATE.md", *(file.path for file in pipeline.files)]))
    if pipeline.commands:
        say("\nThen paste this into a shell. It installs the keys and the token, and shows none of them", "strong")
        say(pipeline.commands)
        say("`locum doctor` says what is still missing.")


def _show_next(tried: bool) -> None:
    say("\nNext", "strong")
    steps = [
        ("Read MANDATE.md", "it is a guess from the history and files, and says what Locum may do"),
        *([] if tried else [("locum init --try", "runs its setup and test commands in the sandbox")]),
        ("git add MANDATE.md && git commit", "it counts once it is on the default branch"),
        ("locum doctor", "says what is missing"),
        ("locum leave", "hands over now; otherwise Locum only watches until the silence has passed"),
        ("locum run", "does one round"),
    ]
    table([(f"{number}.", *step) for number, step in enumerate(steps, 1)])


def _show_pair(pair: "Pair") -> None:
    say(pair.table)
    say("# Put this table in MANDATE.md and commit it. Keep the private keys secret:", "faint")
    for path in pair.private:
        say(f"#   {path}", "faint")
