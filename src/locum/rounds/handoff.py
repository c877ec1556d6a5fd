"""What the stages of a round pass along: a git bundle and results, in one folder.

Nothing in it is believed. The witness and the land stage each check it against the default branch and the ledger.
"""

from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from locum.rules import events as ev
from locum.rules.carbon import Spent
from locum.rules.changes import Change, Check
from locum.rules.community import Examined
from locum.rules.errors import BadInput
from locum.rules.verdicts import Envelope
from locum.system import folders
from locum.system.git import Git

T = TypeVar("T")

_PROPOSALS, _TESTIMONY, _BUNDLE = "proposals.json", "testimony.json", "changes.bundle"

Note = ev.Parked | ev.Deferred | ev.Progressed | ev.AgentRan | Spent | ev.Closed | Examined


class Setback(Struct, frozen=True):
    """An outage. The case stays open for the next round."""

    case: str
    message: str
    hint: str


class Proposals(Struct, kw_only=True):
    """From the test stage. Every change in it has passed key 1's checks."""

    round: str
    began: datetime
    base: str
    mandate: str
    changes: list[Change] = []
    notes: list[Note] = []
    setbacks: list[Setback] = []


class Witnessed(Struct, frozen=True):
    """With no `envelope`, the witness had no way to judge. `refused` names the case that it said no to."""

    checks: tuple[Check, ...]
    envelope: Envelope | None
    refused: str = ""


class Testimony(Struct, kw_only=True):
    """From the witness stage, by each change's head commit."""

    round: str
    verdicts: dict[str, Witnessed] = {}
    notes: list[Note] = []
    setbacks: list[Setback] = []


def clear(folder: Path) -> None:
    for name in (_PROPOSALS, _TESTIMONY, _BUNDLE):
        (folder / name).unlink(missing_ok=True)


def send_proposals(folder: Path, git: Git, proposals: Proposals) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    clear(folder)
    if proposals.changes:
        refs = {f"refs/handoff/{proposals.round}/{change.head}": change.head for change in proposals.changes}
        git.run("update-ref", "--stdin", stdin="".join(f"update {ref} {head}\n" for ref, head in refs.items()).encode())
        git.run("bundle", "create", "--quiet", str(folder.absolute() / _BUNDLE), *refs, f"^{proposals.base}")
        git.run("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
    folders.replace_file(folder / _PROPOSALS, msgspec.json.encode(proposals))


def send_testimony(folder: Path, testimony: Testimony) -> None:
    folders.replace_file(folder / _TESTIMONY, msgspec.json.encode(testimony))


def proposals(folder: Path) -> Proposals | None:
    return _read(folder / _PROPOSALS, Proposals)


def testimony(folder: Path, of: Proposals) -> Testimony | None:
    found = _read(folder / _TESTIMONY, Testimony)
    return found if found and found.round == of.round else None


def unbundle(folder: Path, git: Git) -> None:
    git.run("bundle", "unbundle", str(folder.absolute() / _BUNDLE))


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read: {error}", "Run the test stage again.") from error
