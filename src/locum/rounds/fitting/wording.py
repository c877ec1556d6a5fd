"""Writes a mandate out for people to read."""

import json
from collections.abc import Sequence
from datetime import date

from msgspec import Struct, structs

from locum.rounds.fitting.people import Maintainer
from locum.rules.forge import Forge
from locum.rules.mandate import Keys, Project
from locum.rules.text import count, one_line

_WIDTH = 110
_PROSE = """\
# Mandate

This file lets Locum stand in for this project's maintainers while they are away. Locum upgrades vulnerable
dependencies and fixes reported bugs, proves each change, and keeps a signed record on the branch `locum/ledger`.
It may do only what the block below allows, and can never change this file or the CI configuration.

While a maintainer is active, Locum only watches. `locum leave` hands over at once, and `locum hold` stops it.
To change the rules, a maintainer edits the block and commits it to the default branch.
"""
_WHY = {
    "path": "commands and patterns start here",
    "tools": "from conda-forge",
    "setup": "may use package registries",
    "build": "must succeed",
    "test": "runs without a network",
    "tests": "where the tests are",
    "services": "started fresh for each test run",
}


class Fitting(Struct, frozen=True, kw_only=True):
    """What was found in a repository. The steward is the first maintainer; `parts` go by their tables' names."""

    maintainers: list[Maintainer]
    until: date
    never: dict[str, tuple[str, ...]]
    parts: dict[str, Project]
    forge: Forge | None = None


def mandate(fitting: Fitting, keys: Keys) -> str:
    lines = [
        "version = 1",
        "# Answers for Locum's work.",
        _entry("steward", fitting.maintainers[0].addresses[0]),
        "# A commit by any of them is a sign of life, and each may approve a change.",
        "maintainers = [",
        *map(_maintainer, fitting.maintainers),
        "]",
        "# The last day of the term.",
        f"until = {fitting.until}",
        "# Locum acts once the maintainers have been silent for this long. With 0d it works beside them.",
        'silence = "30d"',
        "# earned: each class starts at assisted and rises with clean outcomes. granted: the powers apply at once.",
        'autonomy = "earned"',
        "",
        "# The highest level for each class of change; a class that is not listed is refused.",
        "# assisted: a person approves the merge. supervised: a person approves production. hands-off: neither.",
        "[powers]",
        'dependency-patch = "hands-off"',
        'dependency-minor = "supervised"',
        'bug-fix = "supervised"',
        "",
        "# Paths that Locum must leave to people, as gitignore patterns under a name of your choice.",
        "[never]",
        *([_entry(*clause) for clause in fitting.never.items()] or ['# secrets = ["config/private/**"]']),
        "",
        *(line for name, project in fitting.parts.items() for line in _part(name, project)),
        *(["# Its token comes from LOCUM_FORGE_TOKEN.", forge_table(fitting.forge), ""] if fitting.forge else []),
        "# Public keys. The private ones stay in LOCUM_HOME on the machine that made them.",
        keys_table(keys),
    ]
    return "\n".join([_PROSE, "```toml", *lines, "```", ""])


def keys_table(keys: Keys) -> str:
    return "\n".join(["[keys]", _entry("ledger", keys.ledger), _entry("witness", keys.witness)])


def forge_table(forge: Forge) -> str:
    return "\n".join(["[forge]", *(_entry(key, getattr(forge, key)) for key in ("kind", "url", "project"))])


def _maintainer(person: Maintainer) -> str:
    about = ", ".join(filter(None, [one_line(person.name, 60), count(person.commits, "recent commit")]))
    return f"  {', '.join(map(_value, person.addresses))},  # {about}"


def _part(name: str, project: Project) -> list[str]:
    values, plain = structs.asdict(project), structs.asdict(Project())
    keys = [key for key in _WHY if values[key] != plain[key] or (key == "tests" and project.test)]
    lines = [f"[{name}]", *(f"{_entry(key, values[key])}  # {_WHY[key]}" for key in keys)]
    lines += [_entry(f"env.{variable}", value) for variable, value in project.env.items()]
    if not project.test:
        lines.append(
            "# No tests were found whose results Locum can read. If there are some, name their command as `test`."
        )
    return [*lines, ""]


def _entry(key: str, value: str | Sequence[str]) -> str:
    line = f"{key} = {_value(value)}"
    if len(line) > _WIDTH and isinstance(value, tuple):
        return "\n".join([f"{key} = [", *(f"  {_value(item)}," for item in value), "]"])
    return line


def _value(value: str | Sequence[str]) -> str:
    if not isinstance(value, str):
        return f"[{', '.join(map(_value, value))}]"
    # A JSON string is a TOML string, given that it holds only what can be printed.
    return json.dumps("".join(letter if letter.isprintable() else "?" for letter in value), ensure_ascii=False)
