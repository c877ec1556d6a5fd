"""locum canary"""

from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say

if TYPE_CHECKING:
    from locum.rules.canary import Judgement

_TONES = {"promote": "good", "roll-back": "bad", "inconclusive": "warn"}


def canary(
    stable_url: Annotated[str, Argument(help="The revision that users have now.")],
    candidate_url: Annotated[str, Argument(help="The revision that would replace it.")],
    probes: Annotated[int, Option(metavar="N", help="Probes for each revision.")] = 600,
    hold: Annotated[str, Option(metavar="TIME", help="How long to spread them over.")] = "5m",
    paths: Annotated[
        list[str] | None, Option("--path", metavar="PATH", help="Add this to both addresses. Repeat for more.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The time limit of one probe.")] = 5,
    _directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Judge a running candidate against the stable revision."""
    from locum.release.judge import judge

    perform(
        lambda: judge(stable_url, candidate_url, paths or (), probes, hold, timeout),
        _show,
        as_json,
        lambda judgement: int(judgement.verdict != "promote"),
    )


def _show(judgement: "Judgement") -> None:
    say(f"{judgement.verdict}: {judgement.reason}", _TONES[judgement.verdict])
