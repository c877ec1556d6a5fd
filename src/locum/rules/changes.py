"""What passes from a lane to the gates: leads, recipes, drafts and check results."""

from typing import Literal

from msgspec import Struct

from locum.rules.dependencies import Finding, Move

Kind = Literal["upgrade", "bug", "incident", "release"]


class Lead(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Work that a lane has found. `subject` is the same whenever the same work is found again."""

    kind: Kind
    subject: str
    name: str
    title: str
    flaws: tuple[Finding, ...] = ()
    body: str = ""


class Relock(Struct, frozen=True, kw_only=True, tag="relock"):
    """Have `tool` lock again. `pins` fixes every version that moves, so that a replay gives the same bytes."""

    tool: str
    tool_version: str
    lock: str
    pins: tuple[str, ...]


class Revert(Struct, frozen=True, tag="revert"):
    commit: str


class Bump(Struct, frozen=True, tag="bump"):
    """Run the mandate's version command."""


Recipe = Relock | Revert | Bump


class Draft(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A lane's proposal. With no recipe it cannot be replayed, and only an agent or a person can witness it."""

    tree: str
    title: str
    body: str
    recipe: Recipe | None = None
    moves: tuple[Move, ...] = ()
    fixes: tuple[Finding, ...] = ()


class FileChange(Struct, frozen=True):
    """One path in a diff. A rename is a deletion and an addition. A side that is absent has mode 000000."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def added(self) -> bool:
        return self.old_mode == "000000"

    @property
    def deleted(self) -> bool:
        return self.new_mode == "000000"


class Check(Struct, frozen=True):
    """A check that did not run has not passed.

    `clause` names the rule behind a failure, where that says more than `name`. `detail` is program output.
    """

    name: str
    passed: bool
    reason: str
    clause: str = ""
    detail: str = ""
    provisional: bool = False
