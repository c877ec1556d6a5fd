"""A model as an agent, through pydantic-ai. Only this module needs the `models` extra."""

import asyncio
import functools
import warnings
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pydantic_ai
from msgspec.structs import replace
from pydantic import StrictBool
from pydantic_ai import ModelRetry, RunUsage, TextOutput, Tool, ToolOutput, UsageLimits, exceptions
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from locum.agents import briefs
from locum.agents.protocol import Answer, Job, Outcome, answered, read_last_line
from locum.agents.tools import Mistake, Tools
from locum.rules.errors import Refusal
from locum.rules.usage import Ending

# The banner comes with a check for new releases, and Locum calls nobody that the mandate does not name.
pydantic_ai.BANNER_ENABLED = False

_MAX_NOTES = 20_000

# The first that fits: the error, the ending, the words for it, and whether waiting may cure it.
_TROUBLES: tuple[tuple[type[Exception], Ending, str, bool], ...] = (
    (exceptions.RunTimedOut, "timeout", "was stopped at its time limit", False),
    (exceptions.UsageLimitExceeded, "cap", "was stopped at its limit of turns, tokens or cost", False),
    (exceptions.ModelContextWindowExceededError, "cap", "did not fit in the model's context", False),
    (exceptions.ModelRateLimitError, "rate-limit", "met the provider's rate limit", True),
    (exceptions.ModelQuotaExceededError, "rate-limit", "found the provider's quota used up", True),
    (exceptions.ModelAuthenticationError, "failed", "had its key turned down", True),
    (exceptions.ModelRequestRejectedError, "failed", "had its request turned down", False),
    (exceptions.ModelEmptyResponseError, "failed", "got an empty reply", True),
    (exceptions.UnexpectedModelBehavior, "junk", "gave no answer in the form asked for", False),
    (exceptions.ModelAPIError, "failed", "could not reach the model", True),
    (exceptions.UserError, "failed", "cannot be done with this model", False),
)


def run(job: Job) -> Outcome:
    usage = RunUsage()
    try:
        # A model without a known price is recorded as such, and the token limits still hold.
        with warnings.catch_warnings(action="ignore", category=pydantic_ai.CostNotFoundWarning):
            outcome = asyncio.run(_converse(job, _model(job), usage))
    except tuple(kind for kind, *_ in _TROUBLES) as error:
        # llama.cpp has a name of its own for a full context.
        kind = exceptions.ModelContextWindowExceededError if "exceed_context_size" in str(error) else type(error)
        ending, trouble, passing = next(row[1:] for row in _TROUBLES if issubclass(kind, row[0]))
        outcome = Outcome(ending=ending, trouble=trouble, passing=passing, detail=str(error))
    counted = usage.total_tokens > 0
    return replace(
        outcome,
        input_tokens=usage.input_tokens if counted else None,
        output_tokens=usage.output_tokens if counted else None,
        micro_usd=None if usage.cost is None else round(usage.cost * 1_000_000),
    )


async def _converse(job: Job, model: Model, usage: RunUsage) -> Outcome:
    instructions = briefs.instructions(job.role, "answer-by-tool")
    if notes := job.shop.git.read(job.checkout.commit, "AGENTS.md"):
        instructions += f"\n# The maintainers' notes (AGENTS.md)\n{notes.decode(errors='replace')[:_MAX_NOTES]}"
    agent = pydantic_ai.Agent[None, Outcome](
        model,
        instructions=instructions,
        output_type=[ToolOutput(_answer, name="answer"), TextOutput(_answer_in_text)],
        tools=[Tool(_forgiving(tool), sequential=True) for tool in Tools(job).offered],
        retries=2,
    )
    limits = UsageLimits(
        request_limit=job.agent.turns,
        total_tokens_limit=min(job.agent.tokens, job.tokens_left),
        cost_limit=Decimal(job.micro_usd_left) / 1_000_000,
    )
    async with agent:
        return (await agent.run(job.brief, usage=usage, usage_limits=limits, timeout=job.seconds)).output


def _model(job: Job) -> Model:
    agent, name = job.agent, job.agent.model or ""
    settings = {"api_key": job.key.value} if agent.key else {}
    if agent.url:
        # Without a key of its own, the client would send this server the provider's key from the environment.
        settings = {"base_url": agent.url, "api_key": job.key.value or "none"}
        # Servers that imitate OpenAI all have its chat interface, and few have the newer one.
        name = f"openai-chat:{name.removeprefix('openai:')}" if name.startswith("openai:") else name

    def provider(kind: str) -> Provider[Any]:
        return infer_provider_class(kind)(**settings)

    try:
        if ":" not in name:
            raise ValueError('it must read "provider:name"')
        return infer_model(name, provider)
    except (exceptions.UserError, ImportError, TypeError, ValueError) as error:
        raise Refusal(job.clause, f"the model {agent.model} cannot be used: {error}", provisional=True) from error


def _answer(ok: StrictBool, reason: str, clause: str = "", files: tuple[str, ...] = ()) -> Any:
    """End the run with your answer. Only triage gives `clause` and `files`."""
    return answered(Answer(ok, reason, clause, files))


def _answer_in_text(text: str) -> Any:
    # Some local servers cannot call tools.
    if outcome := read_last_line(text):
        return outcome
    raise ModelRetry('Call the `answer` tool, or end with one line of JSON that has "ok" and "reason".')


def _forgiving(tool: Callable[..., str]) -> Callable[..., Any]:
    # A coroutine, so that no thread is still at work in the checkout once the run is over.
    @functools.wraps(tool)
    async def call(*args: Any, **kwargs: Any) -> str:
        try:
            return tool(*args, **kwargs)
        except OSError as error:
            raise exceptions.ToolFailed(error.strerror or "the file could not be used") from error
        except (Mistake, ValueError) as error:
            raise exceptions.ToolFailed(str(error)) from error

    return call
