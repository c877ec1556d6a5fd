"""A mandate for commands that work without one."""

from msgspec.structs import replace

from locum.rules import mandate_text
from locum.rules.commits import LOCUM
from locum.rules.mandate import MANDATE_PATH, Keys, Mandate
from locum.rules.powers import Power
from locum.system import clock
from locum.system.git import Git
from locum.system.signing import Signer


def mandate_at(git: Git, commit: str, powers: tuple[Power, ...]) -> Mandate:
    """The project's own if it has one, or else a fitted one that grants these powers."""
    if (content := git.read(commit, MANDATE_PATH)) is not None:
        return mandate_text.parse(mandate_text.decode(content))
    from locum.rounds.fitting import fit

    keys = Keys(ledger=Signer.generate().public, witness=Signer.generate().public)
    fitted = mandate_text.parse(fit(git, commit, steward=LOCUM.address, keys=keys, today=clock.now().date()))
    return replace(fitted, powers=dict.fromkeys(powers, "assisted"), never={})
