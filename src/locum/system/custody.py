"""Private keys that a CI job was given as variables. They leave the environment, so no program inherits them."""

import os
from typing import Literal

from locum.rules.errors import BadInput

Role = Literal["ledger", "witness"]

VARIABLES: dict[Role, str] = {"ledger": "LOCUM_LEDGER_KEY", "witness": "LOCUM_WITNESS_KEY"}

_taken: dict[str, str] = {}


def take() -> None:
    """Call it before any program is started."""
    _taken.update({name: os.environ.pop(name) for name in VARIABLES.values() if name in os.environ})


def given(role: Role) -> str:
    """Empty if there is none, which is also how a forge passes a secret that was never set."""
    return os.environ.get(VARIABLES[role], _taken.get(VARIABLES[role], "")).strip()


def environment_for(role: Role) -> dict[str, str]:
    """For a process of Locum's own that may hold this key and no other."""
    others = {name: value for name, value in os.environ.items() if name not in VARIABLES.values()}
    return others | {VARIABLES[role]: given(role)}


def require_apart(stage: str) -> None:
    """A stage that ran with another's key must not pass for one that was kept apart from it."""
    own = {"test": None, "witness": "witness"}.get(stage, "ledger")
    for role, name in VARIABLES.items():
        if role != own and given(role):
            raise BadInput(
                f"the {stage} stage was given {name}, which it must not hold",
                "Limit that secret to the jobs that need it. `locum init --forge KIND` prints the commands.",
            )
