"""A pass over the fleet on this machine, with no server. The reports are files in the cache."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from locum.fleet import apart, waking
from locum.fleet.members import Member, Roster, key_of
from locum.fleet.reports import Report
from locum.rules.errors import BadInput
from locum.system import folders


def run(
    fleet: str, roster: Roster, *, jobs: int, limit: timedelta, only_touched: bool, tell: Callable[[Report], None]
) -> tuple[list[Report], list[str]]:
    """The reports of this pass, and the members that were left to an earlier pass which still works on them."""
    folder = folders.cache("fleets", fleet)
    names = [member.name for member in roster.members]
    # A group that cannot be listed today has not lost its members.
    kept = dict.fromkeys([*names, *(_names(folder) if roster.unlisted else ())])
    folders.replace_file(folder / "members", msgspec.json.encode(list(kept)))
    due = roster.members
    if only_touched:
        known = [_report(folder, name) for name in names]
        wanted = {*waking.touched(known), *(report.name for report in known if report.outcome == "pending")}
        due = [member for member in due if member.name in wanted]
    if due:
        apart.prepare()
    slots = asyncio.Semaphore(jobs)

    async def serve(member: Member) -> Report | None:
        async with slots:
            with suppress(Timeout), FileLock(folder / f"{member.key}.lock", timeout=0):
                report = await apart.serve(member, limit)
                report = report.after(_report(folder, member.name)) if report.is_blind else report
                folders.replace_file(folder / f"{member.key}.json", msgspec.json.encode(report))
                tell(report)
                return report
        return None

    async def serve_all() -> list[Report | None]:
        return await asyncio.gather(*map(serve, due))

    served = asyncio.run(serve_all())
    return list(filter(None, served)), [member.name for member, report in zip(due, served, strict=True) if not report]


def reports(fleet: str) -> list[Report]:
    folder = folders.cache("fleets", fleet)
    if not (names := _names(folder)):
        hint = "Run `locum fleet run` first. For a fleet on Temporal, add --temporal."
        raise BadInput(f"this machine knows no fleet called {fleet}", hint)
    return [_report(folder, name) for name in names]


def _names(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, ValueError):
        return msgspec.json.decode((folder / "members").read_bytes(), type=list[str])
    return []


def _report(folder: Path, name: str) -> Report:
    with suppress(FileNotFoundError, ValueError):
        return msgspec.json.decode((folder / f"{key_of(name)}.json").read_bytes(), type=Report)
    return Report(name=name, outcome="pending")
