"""A long ledger's state less its settled cases, cached so that `status` and an idle round need not read it all.

Nothing is ever appended on the strength of it: a journal that has something to write first reads the whole ledger.
"""

import hashlib
import pickle
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from locum import __version__
from locum.forges.protocol import CASES
from locum.rules import levels
from locum.rules.commits import Mark
from locum.rules.forge import CLOSED
from locum.rules.state import Case, State
from locum.system import folders

WORTH_IT = 500
_RECENT_CHANGES = 100
_DIGEST = 32


class Abridgement(Struct, frozen=True):
    """`views` has every case in order, with the view that a settled one will keep."""

    mark: Mark
    state: State
    views: dict[str, Any]


def suffices(state: State) -> bool:
    """A manufacturer's watch, a release's evidence and a debrief all read settled cases."""
    owed = [each.key for each in state.shipments] + ([state.absence.key] if state.absence else [])
    is_posted = not state.mandate.forge or all(key in state.board.posted for key in owed)
    return is_posted and not state.mandate.manufacturer


def save(path: Path, ledger: str, mark: Mark, state: State, views: Mapping[str, object], now: datetime) -> None:
    cases = {name: case for name, case in state.cases.items() if not _is_settled(state, case, now)}
    gone = replace(state, cases={name: case for name, case in state.cases.items() if name not in cases})
    heads = {*list(state.keyed)[-_RECENT_CHANGES:], *(case.keyed.change.head for case in cases.values() if case.keyed)}
    short = replace(
        state,
        cases=cases,
        keyed={head: keyed for head, keyed in state.keyed.items() if head in heads},
        outcomes=[*state.outcomes, *levels.stood_a_week(gone, now)],
        agent_runs=[run for run in state.agent_runs if run[0] > now - timedelta(days=2)],
        board=replace(
            state.board,
            posted={
                key: posted
                for key, posted in state.board.posted.items()
                if key.split(":")[1].removeprefix(CASES) not in gone.cases
            },
        ),
    )
    content = pickle.dumps(Abridgement(mark, short, {name: None if name in cases else views[name] for name in views}))
    with suppress(OSError):
        folders.replace_file(path, _digest(ledger, content) + content)


def load(path: Path, ledger: str) -> Abridgement | None:
    """None unless it was made by this release from exactly this commit of the ledger, and is undamaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST] == _digest(ledger, content := stored[_DIGEST:]):
            found: Abridgement = pickle.loads(content)  # noqa: S301 - Locum's own private cache
            return found
    return None


def _digest(ledger: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{__version__} {ledger} ".encode() + content).digest()


def _is_settled(state: State, case: Case, now: datetime) -> bool:
    issue = state.board.posted.get(f"issue:{case.id}")
    if case.declined or (issue and not issue.shows.endswith(CLOSED)):
        return False
    if case.phase == "merged" and case.landing:
        return not state.mandate.release and now >= case.landing.at + levels.WEEK
    return case.phase in ("live", "closed")
