"""A schedule for each member, and one that watches the advisories."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from msgspec import Struct
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
    ScheduleUpdateInput,
)
from temporalio.service import RPCError, RPCStatusCode

from locum.fleet import waking
from locum.fleet.members import Roster, key_of
from locum.fleet.reports import Report
from locum.fleet.temporal import results
from locum.fleet.temporal.workflows import ROUND, WATCH, Order
from locum.rules.errors import BadInput

T = TypeVar("T")
U = TypeVar("U")

_WATCH_KEY = "advisories"
_AT_ONCE = 8


@dataclass(frozen=True)
class Pace:
    every: timedelta
    watch: timedelta
    timeout: timedelta
    patience: timedelta


class Scheduled(Struct, frozen=True):
    added: list[str]
    kept: list[str]
    removed: list[str]
    unlisted: dict[str, str]


def queue_of(fleet: str) -> str:
    return f"locum/{fleet}"


def id_of(fleet: str, key: str) -> str:
    return f"{queue_of(fleet)}/{key}"


async def apply(client: Client, fleet: str, roster: Roster, pace: Pace) -> Scheduled:
    """Makes the schedules match the roster. A new member has its first round at once."""
    before = await _members(client, fleet)
    names = [member.name for member in roster.members]
    is_new = await _each(names, lambda name: _put(client, fleet, name, pace))
    await _put(client, fleet, None, pace)
    # A group that cannot be listed today has not lost its members.
    removed = [] if roster.unlisted else sorted(set(before) - set(names))
    await _each(removed, lambda name: client.get_schedule_handle(id_of(fleet, key_of(name))).delete())
    added = [name for name, new in zip(names, is_new, strict=True) if new]
    return Scheduled(added, sorted(set(names) - set(added)), removed, roster.unlisted)


async def remove(client: Client, fleet: str) -> Scheduled:
    """Rounds that are under way go on to their end."""
    names = await _members(client, fleet)
    keys = [_WATCH_KEY, *map(key_of, names)]
    await _each(keys, lambda key: client.get_schedule_handle(id_of(fleet, key)).delete())
    return Scheduled([], [], names, {})


async def reports(client: Client, fleet: str) -> list[Report]:
    if not (found := await _latest(client, fleet)):
        hint = "Run `locum fleet schedule` first. A new schedule takes a moment to be listed."
        raise BadInput(f"the namespace {client.namespace} has no fleet called {fleet}", hint)
    return [report for report, _ in found]


async def wake(client: Client, fleet: str) -> list[str]:
    """Starts a round for each member that the advisories have news for, or queues one behind the round under way."""
    awake = [report for report, paused in await _latest(client, fleet) if not paused]
    names = await asyncio.to_thread(waking.touched, awake)
    handles = [client.get_schedule_handle(id_of(fleet, key_of(name))) for name in names]
    await _each(handles, lambda handle: handle.trigger(overlap=ScheduleOverlapPolicy.BUFFER_ONE))
    return names


async def _latest(client: Client, fleet: str) -> list[tuple[Report, bool]]:
    async def one(name: str) -> tuple[Report, bool]:
        described = await client.get_schedule_handle(id_of(fleet, key_of(name))).describe()
        return await results.latest(client, name, described), described.schedule.state.paused

    return list(filter(None, await _each(await _members(client, fleet), one)))


async def _members(client: Client, fleet: str) -> list[str]:
    ours = [each async for each in await client.list_schedules() if each.id.startswith(id_of(fleet, ""))]
    return sorted(filter(None, [await each.memo_value("repository", "") for each in ours]))


async def _put(client: Client, fleet: str, name: str | None, pace: Pace) -> bool:
    """Whether it is new. With no name it is the watch."""
    key, kind, every = (key_of(name), ROUND, pace.every) if name else (_WATCH_KEY, WATCH, pace.watch)
    id_ = id_of(fleet, key)
    order = Order(key, pace.timeout.total_seconds(), pace.patience.total_seconds())
    # Each has a second of its own in the interval, so that a large fleet does not start all at once.
    offset = timedelta(seconds=zlib.crc32(key.encode()) % int(every.total_seconds()))
    schedule = Schedule(
        action=ScheduleActionStartWorkflow(kind, order, id=id_, task_queue=queue_of(fleet)),
        spec=ScheduleSpec(intervals=[ScheduleIntervalSpec(every, offset)]),
        policy=SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=max(every, timedelta(minutes=1))),
    )
    with suppress(ScheduleAlreadyRunningError):
        await client.create_schedule(id_, schedule, trigger_immediately=bool(name), memo={"repository": name or ""})
        return True

    def updated(old: ScheduleUpdateInput) -> ScheduleUpdate:
        # A schedule that a person has paused stays so.
        schedule.state = old.description.schedule.state
        return ScheduleUpdate(schedule)

    await client.get_schedule_handle(id_).update(updated)
    return False


async def _each(things: Iterable[T], act: Callable[[T], Awaitable[U]]) -> list[U | None]:
    """A few at a time. None for a schedule that is gone, since the server's list lags behind."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def one(thing: T) -> U | None:
        async with slots:
            try:
                return await act(thing)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                return None

    return await asyncio.gather(*map(one, things))
