"""What a person can tell Locum."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from locum.cli.options import Option
from locum.cli.output import HERE, Directory, Json, Reason, perform, say

if TYPE_CHECKING:
    from locum.rounds.people import Done


def approve(
    case: str,
    commit: str,
    login: Annotated[str, Option("--as", metavar="LOGIN", help="In a forge's approval job: who started it.")] = "",
    account: Annotated[int | None, Option(metavar="ID", help="Their numeric id, which is what counts.")] = None,
    reason: Reason = "",
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Approve one commit of a case, to merge or to go live."""
    from locum.rounds import people
    from locum.rules.errors import BadInput
    from locum.rules.forge import Account

    def record() -> "Done":
        if login and account is None:
            raise BadInput("--as needs --account, because a login can change hands")
        return people.approve(directory, case, commit, reason, None if account is None else Account(account, login))

    perform(record, _show, as_json)


def retry(case: str, reason: Reason = "", directory: Directory = HERE, as_json: Json = False) -> None:
    """Give a parked or rolled-back case a fresh hearing."""
    from locum.rounds import people

    perform(lambda: people.retry(directory, case, reason), _show, as_json)


def hold(reason: Reason = "", directory: Directory = HERE, as_json: Json = False) -> None:
    """Stop all merges and releases."""
    from locum.rounds import people

    perform(lambda: people.hold(directory, reason), _show, as_json)


def resume(reason: Reason = "", directory: Directory = HERE, as_json: Json = False) -> None:
    """Lift a hold, and accept what tripped the wire."""
    from locum.rounds import people

    perform(lambda: people.resume(directory, reason), _show, as_json)


def report(
    title: str,
    body_file: Annotated[Path | None, Option(metavar="FILE", help="The report's text; - reads standard input.")] = None,
    test: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A failing test: find the commit that broke it, and revert that."),
    ] = None,
    incident: Annotated[bool, Option("--incident", help="As with --test, but an agent writes the test.")] = False,
    reason: Reason = "",
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Report a bug."""
    from locum.rounds import people

    def file() -> "Done":
        content = b"" if not body_file else sys.stdin.buffer.read() if str(body_file) == "-" else body_file.read_bytes()
        body = people.read_text(content, str(body_file))
        return people.report(directory, title, body, test or (), incident=incident, reason=reason)

    perform(file, _show, as_json)


def _show(done: "Done") -> None:
    say(done.message)
