"""`locum init` and `locum keys`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from locum.cli.output import HERE, Directory, Json, perform, say, table
from locum.rules.text import one_line, some

if TYPE_CHECKING:
    from locum.rounds.fitting import Pair, Written


def init(directory: Directory = HERE, as_json: Json = False) -> None:
    """Write a mandate fitted to this repository, and make the keys."""
    from locum.rounds.fitting import initialise

    perform(lambda: initialise(directory, datetime.now(UTC).date()), _show_written, as_json)


def keys(directory: Directory = HERE, as_json: Json = False) -> None:
    """Make a fresh pair of keys and print the mandate's [keys] table."""
    from locum.rounds.fitting import make_pair

    perform(make_pair, _show_pair, as_json)


def _show_written(written: "Written") -> None:
    found = written.found
    say(f"Wrote {written.mandate}", "good")
    rows = [
        ("maintainer" if index else "steward", one_line(f"{person.name} <{some(person.addresses, 3)}>"))
        for index, person in enumerate(found.maintainers)
    ]
    rows.append(("term", f"until {found.until}"))
    rows += [(f"never.{clause}", some(patterns, 3)) for clause, patterns in found.never.items()]
    for name, part in found.parts.items():
        commands = {"setup": part.setup, "build": part.build, "test": part.test or "none found"}
        rows += [(f"{name}.{key}", command) for key, command in commands.items() if command]
    rows += [("private key", path) for path in written.pair.private]
    table(rows)
    say("\nNext", "strong")
    steps = [
        ("Read MANDATE.md", "it is a guess from the history and files, and says what Locum may do"),
        ("git add MANDATE.md && git commit", "it counts once it is on the default branch"),
        ("locum doctor", "says what is missing"),
        ("locum run", "does one round"),
    ]
    table([(f"{number}.", *step) for number, step in enumerate(steps, 1)])


def _show_pair(pair: "Pair") -> None:
    say(pair.table)
    say("# Put this table in MANDATE.md and commit it. Keep the private keys secret:", "faint")
    for path in pair.private:
        say(f"#   {path}", "faint")
