"""One member's round, in the process that is made for it."""

import traceback
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from locum.agents.keys import Key
from locum.fleet.members import Member
from locum.fleet.reports import Need, Outcome, Report, Standing
from locum.rounds import round as rounds
from locum.rounds.observing import NoMandate
from locum.rules.errors import BadInput, LocumError
from locum.rules.text import one_line
from locum.system import folders
from locum.system.git import Git, make_bare
from locum.system.sandbox.settings import without_credentials


def visit(member: Member, secrets: Sequence[str]) -> Report:
    def failure(outcome: Outcome, error: str, hint: str = "") -> Report:
        return Report(name=member.name, outcome=outcome, error=error, hint=hint)

    try:
        report = _round(member)
    except NoMandate as error:
        # A group holds all sorts. A repository that was listed by name was meant to have one.
        report = failure("no-mandate", "") if member.group else failure("bad-input", error.message, error.hint)
    except LocumError as error:
        report = failure("bad-input" if isinstance(error, BadInput) else "outage", error.message, error.hint)
    except OSError as error:
        report = failure("outage", str(error), folders.advice(str(error)))
    except Exception as error:
        report = failure("crash", f"a bug in Locum: {type(error).__name__}", traceback.format_exc())

    def hidden(text: str) -> str:
        for secret in secrets if text else ():
            text = Key(secret).hidden(text)
        return without_credentials(text)

    error_line, did = one_line(hidden(report.error), 600), tuple(map(hidden, report.did))
    return replace(report, error=error_line, hint=hidden(report.hint)[-4000:], did=did)


def _round(member: Member) -> Report:
    round_ = rounds.perform(Path(member.address) if member.is_path else _foothold(member))
    status = round_.report()
    standing = Standing(
        state=status.state,
        until=status.until,
        open=sum(case.state == "open" for case in status.cases),
        needs=tuple(
            Need(case.id, case.state, case.action)
            for case in status.cases
            if case.action or case.state in ("waiting", "parked")
        ),
        inventory=round_.take_inventory(),
    )
    return Report(
        name=member.name,
        outcome="setbacks" if status.setbacks else "done",
        error="; ".join(f"{setback.case}: {setback.message}" for setback in status.setbacks),
        hint="\n".join(setback.hint for setback in status.setbacks if setback.hint),
        did=tuple(status.did),
        standing=standing,
    )


def _foothold(member: Member) -> Path:
    """An empty repository with the member as its origin. A round fetches into a clone of its own anyway.

    It is no cache: it remembers the ledger's head, and a local target's services are filed under it.
    """
    origin = without_credentials(member.address)
    path = folders.state("fleet") / f"{member.key}.git"
    if not path.exists():
        heads = Git(path.parent, personal=True).text("ls-remote", "--heads", "--", origin)
        if not heads:
            raise NoMandate("the repository has no commits yet", "Commit the project first.")
        make_bare(path, "sha256" if len(heads.split()[0]) == 64 else "sha1")
    Git(path).run("config", "remote.origin.url", origin)
    return path
