"""What every back end is given, and what it gives back."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from locum.agents.keys import Key
from locum.rules.changes import FileChange
from locum.rules.errors import Refusal
from locum.rules.mandate import Agent, duration
from locum.rules.usage import Ending, Role
from locum.system.checkout import Checkout
from locum.system.workshop import Workshop

EDITORS: tuple[Role, ...] = ("reproduce", "fix", "medic", "port")

_Tokens = Annotated[int, Meta(ge=0, le=10**12)]


class Answer(Struct, frozen=True):
    """`ok` false is a no, or giving up. All of it is the agent's claim, except `edits`, which Locum saw.

    Only triage fills in `clause` and `files`.
    """

    ok: bool
    reason: str
    clause: str = ""
    files: tuple[str, ...] = ()
    edits: tuple[FileChange, ...] = ()


class CutShort(Refusal):
    """The run met a limit. `edits` is what it had written by then."""

    def __init__(self, clause: str, message: str, hint: str, edits: tuple[FileChange, ...]) -> None:
        super().__init__(clause, message, hint)
        self.edits = edits


@dataclass(frozen=True)
class Job:
    shop: Workshop
    agent: Agent
    role: Role
    clause: str
    brief: str
    checkout: Checkout
    key: Key
    tokens_left: int
    micro_usd_left: int

    @property
    def seconds(self) -> float:
        return duration(self.agent.timeout).total_seconds()


class Outcome(Struct, frozen=True, kw_only=True):
    """`trouble` ends a sentence about the run, in Locum's words; `passing` says that waiting may cure it."""

    ending: Ending
    answer: Answer | None = None
    trouble: str = ""
    detail: str = ""
    passing: bool = False
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    micro_usd: int | None = None
    session: str | None = None
    tool_calls: int | None = None


Backend = Callable[[Job], Outcome]


class _Line(Struct, forbid_unknown_fields=True):
    ok: bool
    reason: str
    clause: str = ""
    files: tuple[str, ...] = ()
    model: str | None = None
    input_tokens: _Tokens | None = None
    output_tokens: _Tokens | None = None
    usd: Annotated[float, Meta(ge=0, le=10**6)] | None = None


def answered(answer: Answer) -> Outcome:
    return Outcome(ending="answered" if answer.ok else "gave-up", answer=answer)


def read_last_line(output: str) -> Outcome | None:
    """None unless the output ends with exactly one answer."""
    return read_answer(last_object(output))


def last_object(output: str) -> dict[str, Any]:
    """Empty unless the last line is one JSON object."""
    try:
        fields = json.loads(output.rstrip().rpartition("\n")[2].removeprefix("\ufeff"), object_pairs_hook=_once_each)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def read_answer(fields: dict[str, Any]) -> Outcome | None:
    try:
        line = msgspec.json.decode(msgspec.json.encode(fields), type=_Line)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None
    return msgspec.structs.replace(
        answered(Answer(line.ok, line.reason, line.clause, line.files)),
        model=line.model,
        input_tokens=line.input_tokens,
        output_tokens=line.output_tokens,
        micro_usd=None if line.usd is None else round(line.usd * 1_000_000),
    )


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A script that pastes a quotation into its reason unescaped must not let a second "ok" overrule the first.
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields
