"""`locum demo`, `locum try` and `locum check`, which need no set-up."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from locum.cli.evidence import dated, show_checks, show_flaws
from locum.cli.options import Argument, Option
from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.cli.rounds import show_round
from locum.cli.verify import show_verification
from locum.rules.powers import Power
from locum.rules.text import count, some

if TYPE_CHECKING:
    from locum.rounds.checking import Checked
    from locum.rounds.demo import Demo
    from locum.rounds.status import Status
    from locum.rounds.trial import Trial


def demo(
    folder: Annotated[Path | None, Argument(help="Where to build it. Default: a new temporary folder.")] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Watch real rounds on a small example service."""
    from locum.rounds.demo import demo as play

    def tell(news: "str | Status") -> None:
        if not as_json:
            say(f"\n== {news}\n", "strong") if isinstance(news, str) else show_round(news)

    perform(lambda: play(folder and directory / folder, tell), _show_demo, as_json, lambda result: int(not result.ok))


def try_(
    place: Annotated[str, Argument(metavar="[PATH or URL]")] = ".", directory: Directory = HERE, as_json: Json = False
) -> None:
    """Gate the most urgent upgrade in a scratch clone."""
    from locum.rounds.trial import try_out

    perform(lambda: try_out(place, directory), _show_trial, as_json, lambda result: int(not result.passed))


def check(
    base: str,
    head: str,
    power: Annotated[
        Power | None, Option(metavar="CLASS", help="The class that the change claims. Default: from the diff.")
    ] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Run key 1 on anybody's change."""
    from locum.rounds import checking

    perform(
        lambda: checking.check(directory, base, head, power),
        _show_checked,
        as_json,
        lambda result: int(not result.passed),
    )


def _show_demo(result: "Demo") -> None:
    say("\n== The service is stopped again.\n", "strong")
    sent = count(result.requests, "request")
    say(f"While the first fix shipped, the visitor made {sent}, and {result.failed_requests} failed.")
    show_verification(result.ledger)
    if not result.ok:
        say("That is not how the demo should have gone.", "bad")
    say(f"\nThe Logbook:  {Path(result.logbook).as_uri()}")
    say(f"Look around:  locum -C {shlex.quote(result.repository)} explain pyjwt-1")
    say("Your turn:    locum try PATH")


def _show_trial(trial: "Trial") -> None:
    scan = trial.scan
    say(f"{count(len(scan.findings), 'flaw')} in {some(scan.locks)} at {trial.commit[:10]}, by {dated(scan.dates)}.")
    if trial.passed_over:
        say("\nPassed over", "strong")
        table([(each.title, f"{each.clause}: {each.reason}") for each in trial.passed_over])
    if not trial.title:
        return
    say(f"\n{trial.title} ({' and '.join(trial.powers)})", "strong")
    show_flaws(trial.fixes)
    say()
    for line in trial.patch.splitlines():
        say(line, {"+": "good", "-": "bad"}.get(line[:1], "faint"))
    say(f"\nEvidence, from {some([f'`{test}`' for test in trial.test]) or 'the build'}", "strong")
    show_checks(trial.checks)
    verdict = "This change would get both keys." if trial.passed else "This change would be parked."
    say(f"\n{verdict} Your repository is untouched; `locum init` is the next step.", "good" if trial.passed else "bad")


def _show_checked(result: "Checked") -> None:
    show_checks(result.checks)
    say(
        f"\n{result.head[:10]} {'passes' if result.passed else 'does not pass'} key 1.",
        "good" if result.passed else "bad",
    )
