"""Each workflow is one activity. The ledger holds a round's progress, so a second attempt takes over by itself."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ROUND, WATCH = "locum-round", "locum-watch"
ATTEMPTS = 5

_MARGIN = timedelta(minutes=5)


@dataclass(frozen=True)
class Order:
    """`key` means something only to a worker that has the member on its own list. The times are in seconds."""

    key: str
    timeout: float
    patience: float


async def _carry_out(activity: str, order: Order) -> bytes:
    patience = timedelta(seconds=order.patience)
    # A round that has lost its worker ends itself within `patience`. The pause keeps the next attempt clear of it.
    retry = RetryPolicy(initial_interval=patience / 2, maximum_interval=patience * 2, maximum_attempts=ATTEMPTS)
    result: bytes = await workflow.execute_activity(
        activity,
        order,
        result_type=bytes,
        start_to_close_timeout=timedelta(seconds=order.timeout) + _MARGIN,
        heartbeat_timeout=patience,
        retry_policy=retry,
    )
    return result


@workflow.defn(name=ROUND)
class RoundWorkflow:
    @workflow.run
    async def run(self, order: Order) -> bytes:
        return await _carry_out(ROUND, order)


@workflow.defn(name=WATCH)
class WatchWorkflow:
    @workflow.run
    async def run(self, order: Order) -> bytes:
        return await _carry_out(WATCH, order)
