"""What a mandate may draw on, where the operator does not trust it with everything in Locum's environment."""

import os

from locum.rules.errors import BadInput
from locum.rules.forge import TOKEN

# Set for each round of a fleet: the variables that its mandate may name, with spaces between them.
GRANTED = "LOCUM_GRANTED"
FORGE_URL = "LOCUM_FORGE_URL"


def is_shared() -> bool:
    return GRANTED in os.environ


def secret(name: str) -> str | None:
    """The value of a variable that a mandate names."""
    return os.environ.get(name) if not is_shared() or name in os.environ[GRANTED].split() else None


def is_same_forge(one: str, other: str) -> bool:
    return one.rstrip("/").casefold() == other.rstrip("/").casefold()


def forge_token(url: str) -> str:
    """For the forge that a mandate names."""
    home = os.environ.get(FORGE_URL, "").strip()
    if home and not is_same_forge(home, url):
        raise BadInput(
            f"the mandate names the forge {url}, and {TOKEN} is for {home} alone",
            f"Correct [forge] in the mandate, or give this repository a token of its own and its {FORGE_URL}.",
        )
    if is_shared() and not home:
        raise BadInput(
            f"the mandate names the forge {url}, and the fleet has no token for this repository",
            f"Set {TOKEN}, and {FORGE_URL} to the one forge that may be sent it.",
        )
    if not (token := os.environ.get(TOKEN, "").strip()):
        raise BadInput(
            f"{TOKEN} is not set, so the maintainers' pulse on {url} cannot be read",
            "Put the forge's token in that variable. The test and witness stages need none.",
        )
    return token
