"""What agents have used, and whether they may use more today."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from locum.rules.errors import Outage
from locum.rules.mandate import Agents

Role = Literal["triage", "reproduce", "fix", "witness", "medic", "incident", "analyst", "port", "autopsy", "scribe"]
Ending = Literal["answered", "gave-up", "junk", "timeout", "rate-limit", "cap", "failed"]


class AgentRun(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One run, as the ledger keeps it. A count or cost that the back end did not report is None.

    `reason` is written by Locum and never quotes the agent, so it gives nothing of a confidential case away.
    `session` is a Duo run's number on GitLab.
    """

    role: Role
    backend: Literal["model", "command", "duo"]
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    milliseconds: int
    micro_usd: int | None
    ending: Ending
    reason: str = ""
    session: str | None = None
    tool_calls: int | None = None


class Meter:
    """Collects one round's runs. `today` holds the runs that the ledger already has for this day."""

    def __init__(self, limits: Agents, today: Sequence[AgentRun] = ()) -> None:
        self._limits = limits
        self._earlier = tuple(today)
        self.runs: list[AgentRun] = []

    @property
    def _today(self) -> tuple[AgentRun, ...]:
        return (*self._earlier, *self.runs)

    @property
    def untouched(self) -> bool:
        return not self._today

    @property
    def tokens_left(self) -> int:
        spent = sum((run.input_tokens or 0) + (run.output_tokens or 0) for run in self._today)
        return self._limits.daily_tokens - spent

    @property
    def micro_usd_left(self) -> int:
        return self._limits.daily_usd * 1_000_000 - sum(run.micro_usd or 0 for run in self._today)

    def admit(self) -> None:
        """Raises Outage if today allows no further run."""
        for key, left in (
            ("daily_runs", self._limits.daily_runs - len(self._today)),
            ("daily_tokens", self.tokens_left),
            ("daily_usd", self.micro_usd_left),
        ):
            if left <= 0:
                raise Outage(
                    f"the agents have used today's allowance (agents.{key} = {getattr(self._limits, key)})",
                    "The work goes on tomorrow, or once the mandate allows more.",
                )
