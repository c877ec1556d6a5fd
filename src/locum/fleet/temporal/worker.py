"""A worker: it takes rounds from the fleet's queue, for the members on its own list."""

import asyncio
import signal
import time
import traceback
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from locum.fleet import apart
from locum.fleet.members import Member, Roster
from locum.fleet.reports import Report
from locum.fleet.temporal import results, schedules
from locum.fleet.temporal.workflows import ATTEMPTS, ROUND, WATCH, Order, RoundWorkflow, WatchWorkflow
from locum.rules.errors import BadInput, LocumError, Outage
from locum.rules.text import count, some
from locum.system.sandbox.settings import without_credentials

T = TypeVar("T")

# Seconds until the list is read again: at the latest, and when a round comes for a member that is not on it.
_STALE, _RECENT = 300, 5


class Shift:
    """`tell` and `log` are given what the history is not."""

    def __init__(
        self, fleet: str, read: Callable[[], Roster], tell: Callable[[Report], None], log: Callable[[str], None]
    ) -> None:
        self._fleet, self._read, self._tell, self._log = fleet, read, tell, log
        self._members: dict[str, Member] = {}
        self._reading = asyncio.Lock()
        self._served = 0
        self._refresh()

    async def work(self, client: Client, jobs: int) -> int:
        """Until SIGINT or SIGTERM, which end the rounds under way and leave them to another worker."""
        self._client, stop = client, asyncio.Event()
        await client.count_workflows(f"WorkflowType = '{WATCH}'")  # fails plainly if the namespace is wrong
        apart.prepare()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with Worker(
            client,
            task_queue=schedules.queue_of(self._fleet),
            workflows=[RoundWorkflow, WatchWorkflow],
            activities=[self._round, self._watch],
            max_concurrent_activities=jobs,
            # The workflows have no state to guard, and none that is worth tying to a worker that may die.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            disable_eager_activity_execution=True,
        ):
            self._log(f"The worker {client.identity} serves {count(len(self._members), 'repository', 'repositories')}.")
            await stop.wait()
        return self._served

    @activity.defn(name=ROUND)
    async def _round(self, order: Order) -> bytes:
        async def serve() -> bytes:
            member = await self._beating(order, self._member(order.key))
            lease = apart.Lease(order.patience, lambda: self._beat(order))
            if not await lease.renew():
                raise Outage(f"the round of {member.name} is no longer this worker's")
            report = await apart.serve(member, timedelta(seconds=order.timeout), lease)
            self._served += 1
            self._tell(report)
            # It may have been the machine, or a lease that ran out.
            if report.outcome == "crash" and activity.info().attempt < ATTEMPTS:
                raise Outage(f"the round of {member.name} will be tried again")
            return results.pack(report, self._client.identity)

        return await self._discreetly(serve())

    @activity.defn(name=WATCH)
    async def _watch(self, order: Order) -> bytes:
        woken = await self._discreetly(self._beating(order, schedules.wake(self._client, self._fleet)))
        if woken:
            self._log(f"The advisories have news for {some(woken)}.")
        return f"woke {len(woken)}".encode()

    async def _discreetly(self, work: Awaitable[T]) -> T:
        """Temporal would record an exception's text, and that of its causes."""
        try:
            return await work
        except LocumError as error:
            self._log(without_credentials(error.message))
        except Exception:
            self._log(without_credentials(traceback.format_exc()))
        raise ApplicationError(f"the log of the worker {self._client.identity} says why")

    async def _beat(self, order: Order) -> bool:
        """Whether the server still counts on this attempt. The SDK's own heartbeat does not wait to be told."""
        handle = self._client.get_async_activity_handle(task_token=activity.info().task_token)
        try:
            await handle.heartbeat(rpc_timeout=timedelta(seconds=order.patience / 4))
        except (RPCError, AsyncActivityCancelledError):
            return False
        # The SDK keeps a timer of its own, and cancels an activity that it has not heard from.
        activity.heartbeat()
        return True

    async def _beating(self, order: Order, work: Awaitable[T]) -> T:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=order.patience / 4))[0]:
                await self._beat(order)
            return task.result()
        finally:
            task.cancel()

    async def _member(self, key: str) -> Member:
        async with self._reading:
            if time.monotonic() - self._read_at > (_STALE if key in self._members else _RECENT):
                try:
                    await asyncio.to_thread(self._refresh)
                except LocumError as error:
                    self._log(f"The list is kept as it was: {error.message}")
        if key not in self._members:
            raise BadInput(f"{key} is scheduled, and is not on this worker's list")
        return self._members[key]

    def _refresh(self) -> None:
        self._read_at = time.monotonic()
        roster = self._read()
        for group, error in roster.unlisted.items():
            self._log(f"{group} could not be listed: {error}")
        kept = {key: member for key, member in self._members.items() if member.group and roster.unlisted}
        self._members = kept | {member.key: member for member in roster.members}
