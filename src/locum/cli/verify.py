"""`locum verify`."""

from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, perform, say
from locum.rules.text import count

if TYPE_CHECKING:
    from locum.rounds.verifying import Verification


def verify(
    head: Annotated[str | None, Option(metavar="N:DIGEST", help="A head that an earlier run printed.")] = None,
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Check the ledger against its keys and the default branch."""
    from locum.rounds import verifying

    perform(lambda: verifying.verify(directory, head), show_verification, as_json, lambda result: int(not result.ok))


def show_verification(result: "Verification") -> None:
    if result.problem:
        say(f"The ledger does not verify: {result.problem}.", "bad")
    elif result.head:
        landed = count(result.landed, "landed commit")
        say(f"The ledger verifies: {count(result.entries, 'entry', 'entries')}, and both keys for {landed}.", "good")
        say(f"Its head is {result.head}", "faint")
    else:
        say("There is no ledger yet, and no commit that should be in one.")
