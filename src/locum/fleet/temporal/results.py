"""Reports as workflow results, which is where a fleet on Temporal keeps them."""

import zlib
from typing import cast

import msgspec
from msgspec.structs import replace
from temporalio.client import (
    Client,
    ScheduleActionExecutionStartWorkflow,
    ScheduleDescription,
    WorkflowExecutionStatus,
)
from temporalio.service import RPCError, RPCStatusCode

from locum.fleet.reports import WORDS, Report

# Temporal refuses a payload of 2 MiB.
_LARGEST = 1_900_000


def pack(report: Report, worker: str) -> bytes:
    """A message can quote anything that a program printed. None goes into the history, however clean it looks."""
    error = f"{WORDS[report.outcome]}; the log of the worker {worker} says more" if report.failed else ""
    report = replace(report, error=error, hint="", did=())
    packed = zlib.compress(msgspec.json.encode(report))
    if len(packed) > _LARGEST:
        error = f"its list of packages is larger than the limit of {_LARGEST:,} bytes, compressed"
        return zlib.compress(msgspec.json.encode(replace(report, outcome="bad-input", error=error, standing=None)))
    return packed


async def latest(client: Client, name: str, schedule: ScheduleDescription) -> Report:
    """Of the last round that has ended, as far back as the schedule and the namespace remember."""
    found: Report | None = None
    for action in reversed(schedule.info.recent_actions):
        started = cast(ScheduleActionExecutionStartWorkflow, action.action)
        handle = client.get_workflow_handle(started.workflow_id, run_id=started.first_execution_run_id)
        try:
            run = await handle.describe()
            if run.status == WorkflowExecutionStatus.RUNNING:
                continue
            if run.status == WorkflowExecutionStatus.COMPLETED:
                report = msgspec.json.decode(zlib.decompress(await handle.result()), type=Report)
            else:
                error = f"no worker finished the round; see the workflow {started.workflow_id}"
                report = Report(name=name, outcome="crash", at=run.close_time, error=error)
        except RPCError as refusal:
            if refusal.status != RPCStatusCode.NOT_FOUND:
                raise
            break
        found = found.after(report) if found else report
        if not found.is_blind:
            break
    return found or Report(name=name, outcome="pending")
