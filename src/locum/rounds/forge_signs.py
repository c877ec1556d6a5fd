"""What `locum doctor` asks of a forge: the token, the branch's protection and the schedules."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from locum.forges.hosts.protocol import Host, Standing
from locum.forges.protocol import LEDGER
from locum.rules.errors import BadInput
from locum.rules.mandate import Mandate
from locum.rules.text import some


def examinations(
    host: Host, standing: Standing, mandate: Mandate, branch: str, now: datetime
) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "forge token", partial(_token, standing, mandate, now)
    yield "forge people", partial(_people, host, mandate)
    yield "forge branch", partial(_branch, standing, mandate, branch)
    yield "forge schedule", partial(_schedule, host)
    for limit in standing.cannot_enforce:
        yield "forge limit", partial(str, limit)


def _token(standing: Standing, mandate: Mandate, now: datetime) -> str:
    if standing.lacks:
        raise BadInput(f"the token lacks {some(standing.lacks)}", "Make one with those rights.")
    if standing.expires and standing.expires <= mandate.until:
        ends = "ended" if standing.expires <= now.date() else "ends"
        raise BadInput(
            f"the token {ends} on {standing.expires}, and the term runs until {mandate.until}",
            "Make one that outlasts the term, or shorten the term.",
        )
    whose = f"{standing.account.login}'s" + (", an administrator's: a bot's is safer" if standing.is_admin else "")
    return f"it is {whose}, and " + (f"ends on {standing.expires}" if standing.expires else "the forge gives it no end")


def _people(host: Host, mandate: Mandate) -> str:
    if not any(mandate.is_maintainer(login) for login in mandate.logins):
        raise BadInput(
            "no maintainer has a login in the mandate, so nothing that they do on the forge counts",
            'Add each as "@login" to `maintainers`.',
        )
    if unknown := sorted(login for login in mandate.logins if not host.account(login[1:])):
        raise BadInput(f"the forge has no {some(unknown)}", "Correct the mandate.")
    return some(sorted(mandate.logins))


def _branch(standing: Standing, mandate: Mandate, branch: str) -> str:
    if standing.merge_problem:
        raise BadInput(standing.merge_problem)
    if standing.protected is False or standing.force_pushes:
        fault = "allows force pushes" if standing.protected else "is not protected"
        raise BadInput(f"{branch} {fault}", f"Protect {branch} and {LEDGER} against force pushes and deletion.")
    named = mandate.forge.checks if mandate.forge else ()
    if unnamed := [check for check in standing.required_checks or () if check not in named]:
        raise BadInput(
            f"{branch} requires {some(unnamed)}, which Locum does not wait for", "Add them to `checks` in [forge]."
        )
    protection = "is protected" if standing.protected else "may be protected: the token cannot tell"
    return f"{branch} {protection}" + (f"; {LEDGER} is not" if standing.ledger_protected is False else "")


def _schedule(host: Host) -> str:
    if not (active := [schedule.name for schedule in host.schedules() if schedule.active]):
        raise BadInput("no schedule runs Locum on the forge", "`locum init --forge KIND` sets one up.")
    return f"{some(active)} is on"
