"""The witness agent's reading of a change that no tool can replay."""

from collections.abc import Sequence
from functools import partial

from locum import agents
from locum.agents import briefs
from locum.ecosystems import locks
from locum.rules.changes import Check, Lead
from locum.rules.errors import BadInput, Refusal
from locum.rules.text import inert, one_line
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from locum.system.git import Git
from locum.system.workshop import Workshop

MAX_DIFF = 200_000
# Past this, a lock file's hashes would crowd out what matters.
_WITH_LOCKS = 30_000


def review(shop: Workshop, meter: Meter, *, lead: Lead, base: str, head: str, checks: Sequence[Check]) -> Check:
    """Only a yes passes. A run that gives no answer raises, so it is never taken for a verdict."""
    witness = shop.mandate.agents.witness
    if witness is None:
        raise Refusal("agents.witness", "the mandate names no witness agent", provisional=True)
    messages = "\n\n".join(commit.message.strip() for commit in shop.git.log([f"{base}..{head}"], "--reverse"))
    results = "\n".join(f"{check.name} {'passed' if check.passed else 'FAILED'}: {check.reason}" for check in checks)
    brief = [
        briefs.project(shop.mandate),
        f"# The case\nIts kind is: {lead.kind}. The change leads from commit {base} to commit {head}.",
        briefs.report(lead),
        briefs.fenced("the commit messages", messages),
        briefs.fenced("the results of the checks", results),
        _whole_diff(shop.git, base, head),
    ]
    # The base, because the witness's script and instructions, and all that they load, must not be the change's.
    with checked_out(shop.git, base) as checkout:
        answer = agents.ask(shop, witness, "witness", "\n\n".join(brief), checkout, meter)
    reason = f"the witness said {'yes' if answer.ok else 'no'}: {one_line(answer.reason, 400)}"
    return Check("review", answer.ok, reason, "" if answer.ok else "witness", inert(answer.reason))


def _whole_diff(git: Git, base: str, head: str) -> str:
    patch, moves = git.patch(base, head), {}
    if len(patch) > _WITH_LOCKS:
        changes = git.diff(base, head)
        moves = {change.path: text for change in changes if (text := _moves(git, base, head, change.path))}
        patch = git.patch(base, git.graft(base, [change for change in changes if change.path not in moves]))
    if (size := len(patch) + sum(map(len, moves.values()))) > MAX_DIFF:
        raise Refusal(
            "witness.size",
            f"the diff has {size} characters, and a witness is shown all of a diff or none, up to {MAX_DIFF}",
        )
    stand_ins = [briefs.fenced("a lock file's package moves, in place of its diff", text) for text in moves.values()]
    return "\n\n".join([*stand_ins, briefs.fenced("the diff", patch)])


def _moves(git: Git, base: str, head: str, path: str) -> str | None:
    """None where the file's own diff has to be shown."""
    if not locks.is_lock(path):
        return None
    try:
        old, new = (_entries(git, commit, path) for commit in (base, head))
    except BadInput:
        return None
    lines = [f"{'+' if entry in new else '-'} {entry}" for entry in sorted(old ^ new)]
    return "\n".join([path, *lines]) if lines else None


def _entries(git: Git, commit: str, path: str) -> set[str]:
    lock = locks.read(path, partial(git.read, commit))
    rows = [(one.name, one.version, one.source, *one.hosts) for one in lock.packages]
    rows += [(one.package, one.version, one.source, *one.hosts) for one in lock.unchecked]
    return {" ".join(filter(None, row)) for row in rows}
