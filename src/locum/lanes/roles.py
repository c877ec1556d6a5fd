"""An author's run, and the files that each role may write."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from locum import agents
from locum.agents import briefs
from locum.ecosystems import locks
from locum.proofs.roles import is_harness
from locum.rules import layout, scope
from locum.rules.changes import FileChange, require
from locum.rules.errors import Refusal
from locum.rules.mandate import Agent, Mandate
from locum.rules.text import inert, one_line, some
from locum.rules.usage import Meter, Role
from locum.system import progress
from locum.system.checkout import checked_out
from locum.system.workshop import Workshop

# These decide what is installed.
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "uv.toml", "poetry.toml", ".python-version"),
    *("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in", "constraints*.txt"),
    *("package.json", "pnpm-workspace.yaml", ".pnpmfile.cjs", ".npmrc", ".yarnrc*", "go.mod", "go.sum", "go.work*"),
)


def author_of(mandate: Mandate) -> Agent:
    if mandate.agents.author is None:
        raise Refusal(
            "agents.author",
            "it needs an author agent, and the mandate names none",
            "Add `author` under [agents] in MANDATE.md.",
            provisional=True,
        )
    return mandate.agents.author


def is_test(mandate: Mandate, path: str) -> bool:
    return any(layout.serves_tests(part, path) for part in mandate.parts.values())


def write(
    shop: Workshop, meter: Meter, role: Role, brief: Sequence[str], base: str, tree: str | None = None
) -> tuple[FileChange, ...]:
    """What one fresh run changed in `tree`, not yet vetted. If the author gives up, that is a Refusal."""
    author = author_of(shop.mandate)
    meter.admit()
    with checked_out(shop.git, base, tree) as checkout:
        for part in shop.mandate.parts.values():
            # A build that fails may be the very thing to mend. If it is not, the gates will say so.
            with suppress(Refusal), progress.step("Setting up for the author"):
                shop.within(part).set_up(checkout)
        answer = agents.ask(shop, author, role, "\n\n".join([briefs.project(shop.mandate), *brief]), checkout, meter)
    if not answer.ok:
        reason = f"the {role} run gave up: {one_line(answer.reason, 400)}"
        raise Refusal(f"{role}.gave-up", reason, inert(answer.reason))
    return answer.edits


def vet(mandate: Mandate, role: Role, edits: Sequence[FileChange], pinned: Collection[str] = ()) -> None:
    """One stray edit voids the run: what is left would be a change that nobody wrote."""
    require(scope.objections(mandate, edits))
    if role == "reproduce":
        allowed = "add to tests"
        strays = [edit.path for edit in edits if edit.deleted or not is_test(mandate, edit.path)]
    else:
        allowed = "change source"
        strays = [edit.path for edit in edits if edit.path in pinned or not _is_source(mandate, edit.path)]
    if strays:
        raise Refusal(f"role.{role}", f"the {role} run may only {allowed}, and it changed {one_line(some(strays))}")
    if not edits:
        raise Refusal(f"role.{role}", f"the {role} run changed nothing")


def _is_source(mandate: Mandate, path: str) -> bool:
    return not (is_test(mandate, path) or is_harness(path) or locks.is_lock(path) or scope.matches(_MANIFESTS, path))
