"""Private keys and notification URLs, given as variables. They leave the environment, so no program inherits them."""

import os
from typing import Literal

from locum.rules.errors import BadInput
from locum.rules.variables import NOTIFY_PREFIX as PREFIX

Role = Literal["ledger", "witness"]

VARIABLES: dict[Role, str] = {"ledger": "LOCUM_LEDGER_KEY", "witness": "LOCUM_WITNESS_KEY"}

_taken: dict[str, str] = {}


def take() -> None:
    """Call it before any program is started."""
    _taken.update({name: os.environ.pop(name) for name in list(os.environ) if _is_guarded(name)})


def _is_guarded(name: str) -> bool:
    return name in VARIABLES.values() or name.startswith(PREFIX)


def addresses() -> dict[str, str]:
    """The notification URLs, by variable."""
    stated = {**_taken, **os.environ}
    return {name: url for name, value in stated.items() if name.startswith(PREFIX) and (url := value.strip())}


def given(role: Role) -> str:
    """Empty if there is none, which is also how a forge passes a secret that was never set."""
    return os.environ.get(VARIABLES[role], _taken.get(VARIABLES[role], "")).strip()


def environment_for(role: Role) -> dict[str, str]:
    """For a process of Locum's own that may hold this key and no other."""
    others = {name: value for name, value in os.environ.items() if not _is_guarded(name)}
    return others | {VARIABLES[role]: given(role)}


def require_apart(stage: str) -> None:
    """A stage that ran with another's key must not pass for one that was kept apart from it."""
    own = {"test": None, "witness": "witness"}.get(stage, "ledger")
    keys = [name for role, name in VARIABLES.items() if role != own and given(role)]
    if foreign := [*keys, *(addresses() if own != "ledger" else ())]:
        raise BadInput(
            f"the {stage} stage was given {foreign[0]}, which it must not hold",
            "Limit that secret to the jobs that need it. `locum init --forge KIND` prints the commands.",
        )
