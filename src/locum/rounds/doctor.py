"""What is missing and how to get it, and what would still wait for a person."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from locum.advisories import Advisories
from locum.exposure.scan import scan_commit
from locum.rounds import forge_signs
from locum.rounds.journal import Journal
from locum.rounds.pipelines.gitlab import ENTRY
from locum.rounds.site import Site
from locum.rules import authority, levels, scope
from locum.rules.errors import BadInput, LocumError
from locum.rules.forge import place
from locum.rules.mandate import MANDATE_PATH, Agent, Mandate, Power
from locum.rules.state import State
from locum.rules.text import count, one_line, some
from locum.system import messengers, sandbox
from locum.system.signing import whereabouts


class Sign(Struct, frozen=True):
    name: str
    passed: bool
    reason: str
    hint: str = ""


class Wait(Struct, frozen=True):
    """A class that cannot go all the way unattended."""

    power: Power
    step: str
    reason: str
    remedy: str


class Diagnosis(Struct, frozen=True):
    ok: bool
    checks: list[Sign]
    waits: list[Wait]


def examine(directory: Path) -> Diagnosis:
    signs: list[Sign] = []

    def look(name: str, examination: Callable[[], str]) -> bool:
        try:
            signs.append(Sign(name, True, examination()))
        except LocumError as error:
            signs.append(Sign(name, False, error.message, error.hint))
        return signs[-1].passed

    look("sandbox", _sandbox)
    journals: list[Journal] = []
    if not look("mandate", lambda: _mandate(directory, journals)):
        return Diagnosis(False, signs, [])
    journal = journals[0]
    mandate = journal.state.mandate
    look("ledger key", partial(whereabouts, "ledger", mandate.keys.ledger))
    look("witness key", partial(whereabouts, "witness", mandate.keys.witness))
    look("term", lambda: _term(journal))
    look("advisories", lambda: _advisories(journal))
    look("tests", lambda: _tests(journal.state))
    for role in ("author", "witness", "analyst", "scribe"):
        if agent := getattr(mandate.agents, role):
            look(f"{role} agent", partial(_agent, mandate, agent, role))
    if mandate.release:
        look("release", lambda: _release(journal.state))
    if notify := mandate.notify:
        for variable in notify.urls:
            look("notify", partial(_channel, variable))
        if notify.heartbeat:
            look("heartbeat", partial(_heartbeat, notify.heartbeat))
    if mandate.forge:
        examinations: list[tuple[str, Callable[[], str]]] = []
        look("forge", lambda: _forge(journal, examinations))
        for name, examination in examinations:
            look(name, examination)
    return Diagnosis(all(sign.passed for sign in signs), signs, list(waits(journal)))


def _sandbox() -> str:
    for check in sandbox.self_test():
        if not check.passed:
            raise BadInput(check.reason, check.hint)
    return "it keeps project code from files, TCP, UDP and Unix sockets outside"


def _mandate(directory: Path, journals: list[Journal]) -> str:
    journal = Journal(Site.open(directory), writes=False).refresh()
    journal.require_sound_mandate()
    journals.append(journal)
    entries = count(len(journal.chain.entries), "entry", "entries")
    return f"{MANDATE_PATH} on {journal.branches.default} is valid, and the ledger has {entries}"


def _forge(journal: Journal, found: list[tuple[str, Callable[[], str]]]) -> str:
    mandate = journal.state.mandate
    journal.site.connect(mandate.forge)
    if host := journal.site.host:
        standing = host.standing(journal.branches.default)
        found += forge_signs.examinations(host, standing, mandate, journal.branches.default, journal.now)
        if mandate.forge and mandate.forge.kind == "gitlab" and journal.site.git.read(journal.branches.head, ENTRY):
            found.append(("forge pipeline", partial(_entry, standing.pipeline_file)))
    return f"{place(mandate.forge)} answers"


def _entry(pipeline_file: str | None) -> str:
    if pipeline_file is None:
        return f"the token cannot tell whether the project's pipelines start at {ENTRY}"
    if pipeline_file.lstrip("/") != ENTRY:
        raise BadInput(
            f"pipelines start at {one_line(pipeline_file)}, so Locum's schedule runs the project's own jobs too",
            f"Under Settings > CI/CD > General pipelines, make {ENTRY} the CI/CD configuration file.",
        )
    return f"pipelines start at {ENTRY}, which keeps the project's own jobs out of Locum's schedule"


def _term(journal: Journal) -> str:
    mandate = journal.state.mandate
    if journal.now > authority.term_end(mandate):
        raise BadInput(f"the term ended on {mandate.until}", "Commit a later `until` to start Locum again.")
    return f"{count((mandate.until - journal.now.date()).days, 'day')} left; Locum is {journal.state.stance}"


def _advisories(journal: Journal) -> str:
    scan = scan_commit(journal.site.git, journal.state.head, Advisories(), journal.state.mandate.deployment)
    if not scan.locks:
        raise BadInput(
            "the default branch has no lock file, so no flaw can be found", "Lock the dependencies and commit the lock."
        )
    dates = ", ".join(f"{source} of {day}" for source, day in scan.dates.items() if day)
    return f"{count(len(scan.findings), 'flaw')} in {some(scan.locks)}, by {dates}"


def _tests(state: State) -> str:
    parts = state.mandate.parts
    if bare := [name for name, part in parts.items() if not (part.test or part.setup or part.build)]:
        raise BadInput(
            f"[{bare[0]}] has no command that tests or builds it, so no change can pass", "Add `test` to it."
        )
    return some([f"`{part.test}`" if part.test else f"{name} only builds" for name, part in parts.items()])


def _agent(mandate: Mandate, agent: Agent, seat: str) -> str:
    from importlib.util import find_spec

    if agent.model and not find_spec("pydantic_ai"):
        raise BadInput("models need the extra `models`", 'Install Locum again, as in `pip install ".[models]"`.')
    if agent.key and not os.environ.get(agent.key):
        raise BadInput(f"{agent.key} is not set", "Put the provider's key in that variable wherever rounds run.")
    if agent.duo is None:
        return agent.model or "a command"
    from locum.agents import catalog, duo

    duo.require_settings(mandate, agent, f"agents.{seat}")
    variable = agent.key or ""
    if variable.startswith("LOCUM_"):
        raise BadInput(f"no agent gets {variable}, which is Locum's own", "Give the flow a token of its own.")
    number = catalog.Catalog(mandate.forge, os.environ[variable], variable).consumer(agent.duo)
    return f"the flow {agent.duo} is enabled, as number {number}"


def _channel(variable: str) -> str:
    return f"{variable} points to {messengers.service(variable)}"


def _heartbeat(variable: str) -> str:
    messengers.heartbeat(variable)
    return f"each round calls the URL in {variable}"


def _release(state: State) -> str:
    from locum.release.publish import secrets_for

    release = state.mandate.release
    if release and release.target != "cloud-run":
        secrets_for(release)
    if release and release.target != "publish" and not state.live:
        raise BadInput("nothing is live yet, so merged changes will not ship", "Run `locum deploy`.")
    return f"{state.live[:10]} is live" if state.live else "nothing is published yet"


def waits(journal: Journal) -> Iterator[Wait]:
    state = journal.state
    mandate = state.mandate
    for power, ceiling in mandate.powers.items():
        standing = levels.of_class(state, power, journal.now)
        earn = (
            'Earn it with `locum history` and `locum replay`, or set autonomy = "granted".'
            if mandate.autonomy == "earned"
            else "Wait for the pause to end."
        )
        if power == "bug-fix" and not mandate.agents.author:
            yield Wait(power, "author", "no agent can write its changes", "Name one as [agents] author.")
        elif power not in (*scope.DEPENDENCY_POWERS, "revert") and not mandate.agents.witness:
            yield Wait(power, "merge", "no agent can witness its changes", "Name one as [agents] witness.")
        elif standing.level == "assisted":
            yield Wait(power, "merge", standing.why, earn if ceiling != "assisted" else "Raise it under [powers].")
        elif standing.level == "supervised" and mandate.release:
            remedy = (
                'It takes real releases, or autonomy = "granted".'
                if ceiling == "hands-off"
                else "Raise it under [powers]."
            )
            yield Wait(power, "production", standing.why, remedy)
        elif mandate.release and mandate.autonomy == "earned" and power in scope.DEPENDENCY_POWERS:
            yield Wait(
                power,
                "production",
                "only where a flaw is neither proved fixed nor cleared",
                'Set autonomy = "granted".',
            )
    for power in scope.DEPENDENCY_POWERS:
        if power not in mandate.powers:
            yield Wait(
                power, "power", "the mandate does not grant it, so its cases are parked", "Add it under [powers]."
            )
