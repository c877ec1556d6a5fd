"""What passes from a lane to the gates: leads, recipes, drafts, check results and changes."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from locum.rules.commits import Commit, Identity
from locum.rules.community import Origin
from locum.rules.dependencies import Finding, Move
from locum.rules.errors import Refusal
from locum.rules.mandate import Power

Kind = Literal["upgrade", "bug", "incident", "release", "contribution", "build-repair"]


class Lead(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Work that a lane has found. `subject` is the same whenever the same work is found again."""

    kind: Kind
    subject: str
    name: str
    title: str
    flaws: tuple[Finding, ...] = ()
    body: str = ""
    origin: Origin | None = None


class Relock(Struct, frozen=True, kw_only=True, tag="relock"):
    """Have `tool` lock again. `pins` fixes every version that moves, so that a replay gives the same bytes."""

    tool: str
    tool_version: str
    lock: str
    pins: tuple[str, ...]


class Revert(Struct, frozen=True, tag="revert"):
    """`first` names later commits that stand in the way and are undone before it, newest first."""

    commit: str
    first: tuple[str, ...] = ()


class Bump(Struct, frozen=True, tag="bump"):
    """Run the mandate's version command, which gives this version."""

    version: str


Recipe = Relock | Revert | Bump


class Draft(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A lane's proposal. With no recipe it cannot be replayed, and only an agent or a person can witness it.

    `author` is set where the change is somebody's own, word for word.
    """

    tree: str
    title: str
    body: str
    recipe: Recipe | None = None
    moves: tuple[Move, ...] = ()
    fixes: tuple[Finding, ...] = ()
    author: Identity | None = None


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


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One case's commit. `powers` are the classes that its diff needs.

    `fingerprint` survives a remake on another base: it stands for the package moves, or else for the diff.
    `cap` says why a person must approve production, whatever the class has earned.
    """

    case: str
    commit: str
    title: str
    powers: tuple[Power, ...]
    fingerprint: str
    recipe: Recipe | None = None
    moves: tuple[Move, ...] = ()
    fixes: tuple[Finding, ...] = ()
    proofs: tuple[dict[str, Any], ...] = ()
    cap: str = ""


class Change(Struct, frozen=True, kw_only=True):
    """Commits in a line on top of `base`, gated together under the mandate with this digest."""

    base: str
    mandate: str
    steps: tuple[Step, ...]
    checks: tuple[Check, ...]

    @property
    def head(self) -> str:
        return self.steps[-1].commit

    @property
    def links(self) -> list[tuple[str, Step]]:
        """Each step with its parent commit."""
        return list(zip([self.base, *(step.commit for step in self.steps)], self.steps, strict=False))

    def is_line(self, commits: Sequence[Commit]) -> bool:
        """Whether these commits, oldest first, are exactly its steps."""
        return [(commit.parents, commit.id) for commit in commits] == [((at,), step.commit) for at, step in self.links]

    @property
    def passed(self) -> bool:
        return all_passed(self.checks)


def all_passed(checks: Sequence[Check]) -> bool:
    """No checks at all is not a pass."""
    return bool(checks) and all(check.passed for check in checks)


def require(checks: Sequence[Check]) -> None:
    for check in checks:
        if not check.passed:
            raise Refusal(check.clause or check.name, check.reason, check.detail, provisional=check.provisional)
