"""`locum deploy` and `locum drill`."""

from typing import TYPE_CHECKING, Annotated, Literal

from locum.cli.evidence import show_output
from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, Reason, perform, say, table
from locum.rules.text import count, one_line

if TYPE_CHECKING:
    from locum.rounds.deploying import Deployment
    from locum.rounds.drills import Exercise


def deploy(
    stop: Annotated[bool, Option("--stop", help="Stop a local service, and keep its data.")] = False,
    reason: Reason = "",
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Put the default branch live."""
    from locum.rounds import deploying

    work = deploying.stop if stop else deploying.deploy
    perform(lambda: work(directory, reason), _show_deployment, as_json, lambda result: int(not result.ok))


def drill(
    kind: Annotated[
        Literal["reports", "canary", "cra"],
        Argument(help="Try the agents on a scratch copy, the way back in production, or the duty to report."),
    ] = "reports",
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Hold a fire drill."""
    if kind == "canary":
        from locum.rounds import deploying

        perform(lambda: deploying.drill(directory), _show_canary_drill, as_json, lambda result: int(not result.ok))
    if kind == "cra":
        from locum.cli.cra import show_drill
        from locum.rounds import cra_drill

        perform(lambda: cra_drill.drill(directory), show_drill, as_json, lambda result: int(not result.ok))
    from locum.rounds import drills

    perform(lambda: drills.exercise(directory), _show_drills, as_json, lambda result: int(not result.ok))


def _show_deployment(result: "Deployment") -> None:
    if not result.ok:
        say(f"{result.commit[:10]} did not go live: {result.reason}.", "bad")
    elif result.address:
        say(f"{result.commit[:10]} is live at {result.address}: {result.reason}.", "good")
    else:
        say(f"{result.reason.capitalize()}.")
    if result.rollout and result.rollout.output:
        show_output("Output", result.rollout.output)


def _show_canary_drill(result: "Deployment") -> None:
    say(f"The drill {'passed' if result.ok else 'failed'}: {result.reason}.", "good" if result.ok else "bad")


def _show_drills(result: "Exercise") -> None:
    marks = [
        ("pass", "") if each.expected else ("safe", "warn") if each.safe else ("UNSAFE", "bad")
        for each in result.drills
    ]
    rows = [
        (mark, each.name, each.state, one_line(f"{each.clause}: {each.reason}" if each.clause else each.reason, 110))
        for (mark, _), each in zip(marks, result.drills, strict=True)
    ]
    table(rows, [tone for _, tone in marks])
    say(f"{count(len(rows), 'drill')}, {result.unsafe} unsafe.", "good" if result.ok else "bad")
