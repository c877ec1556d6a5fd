"""Models, coding programs and GitLab Duo flows. They propose; code decides."""

import os
import time

from msgspec.structs import replace

from locum.agents import command
from locum.agents.keys import Key
from locum.agents.protocol import EDITORS, Answer, Backend, CutShort, Job, Outcome
from locum.rules.changes import FileChange
from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import Agent
from locum.rules.text import one_line
from locum.rules.usage import AgentRun, Meter, Role
from locum.system import progress, tenancy
from locum.system.checkout import Checkout
from locum.system.workshop import Workshop

__all__ = ["Answer", "CutShort", "ask"]

# What running the tests leaves behind in a project that does not ignore it.
_LITTER = {"__pycache__", ".pytest_cache", ".hypothesis", ".mypy_cache", ".ruff_cache", "node_modules", ".coverage"}
_MAX_REASON = 4000


def ask(shop: Workshop, agent: Agent, role: Role, brief: str, checkout: Checkout, meter: Meter) -> Answer:
    """One run in a fresh context. `checkout.commit` must be trusted, for the agent's instructions are read from it.

    A run that gives no answer raises Outage if waiting may help, and otherwise a Refusal.
    """
    seat = role if role in ("witness", "analyst", "scribe") else "author"
    clause = f"agents.{seat}"
    meter.admit()
    key = _key(agent, clause)
    backend = _backend(agent)
    had_whole_day = meter.untouched
    before = checkout.snapshot()
    job = Job(shop, agent, role, clause, brief, checkout, key, meter.tokens_left, meter.micro_usd_left)
    if agent.command:
        command.check_script(job, before)

    started = time.monotonic()
    with progress.step(f"Asking the {seat} ({role})"):
        outcome = backend(job)
    meter.runs.append(_record(job, outcome, time.monotonic() - started))

    edits = _edits(job, before) if role in EDITORS else ()
    if outcome.answer:
        answer = outcome.answer
        files = tuple(map(key.hidden, answer.files))
        reason = key.hidden(answer.reason)[:_MAX_REASON]
        return replace(answer, reason=reason, clause=key.hidden(answer.clause), files=files, edits=edits)

    message, detail = f"the {role} run {outcome.trouble}", key.hidden(outcome.detail)[-2000:]
    if outcome.passing:
        raise Outage(message, detail)
    if outcome.ending == "cap" and not had_whole_day:
        meter.admit()
    if outcome.ending in ("cap", "timeout"):
        raise CutShort(clause, message, detail, edits)
    # A program that crashes, or a model that is not there, is for a person to mend.
    raise Refusal(clause, message, detail, provisional=outcome.ending == "failed")


def _key(agent: Agent, clause: str) -> Key:
    if agent.key is None:
        return Key("")
    if agent.key.startswith("LOCUM_"):
        raise Refusal(clause, f"{clause}.key names {agent.key}, and no agent gets Locum's own", provisional=True)
    if not (value := (tenancy.secret(agent.key) or "").strip()):
        raise Outage(f"{agent.key} is not set, and {clause}.key names it", "Set it where Locum runs.")
    return Key(value)


def _backend(agent: Agent) -> Backend:
    if agent.command:
        return command.run
    if agent.duo is not None:
        from locum.agents import duo

        return duo.run
    try:
        from locum.agents import model
    except ImportError as error:
        raise Outage(
            f"a `model` agent needs the `models` extra ({error})", 'In Locum\'s folder: pip install ".[models]"'
        ) from error
    return model.run


def _record(job: Job, outcome: Outcome, seconds: float) -> AgentRun:
    model = job.agent.model or outcome.model
    return AgentRun(
        role=job.role,
        backend="command" if job.agent.command else "model" if job.agent.duo is None else "duo",
        model=model and one_line(job.key.hidden(model), 100),
        input_tokens=outcome.input_tokens,
        output_tokens=outcome.output_tokens,
        milliseconds=round(seconds * 1000),
        micro_usd=outcome.micro_usd,
        ending=outcome.ending,
        reason=outcome.trouble,
        session=outcome.session,
        tool_calls=outcome.tool_calls,
    )


def _edits(job: Job, before: str) -> tuple[FileChange, ...]:
    git = job.shop.git
    tracked = git.files(job.checkout.commit)
    edits = tuple(
        change
        for change in git.diff(before, job.checkout.snapshot())
        if change.path in tracked or _LITTER.isdisjoint(change.path.split("/"))
    )
    if job.key.value:
        written = git.read_many([change.new_blob for change in edits if not change.deleted])
        texts = [*(change.path for change in edits), *(os.fsdecode(blob) for blob in written if blob)]
        if any(job.key.hidden(text) != text for text in texts):
            raise Refusal(job.clause, f"the {job.role} run wrote the value of {job.agent.key} into its change")
    return edits
