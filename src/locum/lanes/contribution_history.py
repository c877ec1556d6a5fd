"""Whether a contribution has been taken in already, in one way or another."""

from collections.abc import Sequence

from locum.rules.changes import FileChange
from locum.rules.community import Origin
from locum.system.git import Git

_IN_THE_CODE = "it is already in the code"


def taken_in(git: Git, origin: Origin, changes: Sequence[FileChange], base: str, applied: str | None) -> str | None:
    """How, if it has. `applied` is the tree of `base` with the contribution, or None if they conflict."""
    if applied and not git.diff(base, applied):
        return _IN_THE_CODE
    if not applied and (undone := git.transplant(origin.head, origin.fork, base)) and git.diff(base, undone):
        # A merge also succeeds where the base has simply never had the change, so it must lead back to the base.
        again = git.transplant(origin.fork, origin.head, undone)
        if again and not git.diff(base, again):
            return _IN_THE_CODE
    # Once it was copied in, whatever was done to it afterwards was a maintainer's choice, a revert too.
    paths = [change.path for change in changes]
    ours = _patch_ids(git, "log", "--no-merges", "--format=commit %H", base, f"^{origin.fork}", "--", *paths)
    whole = _patch_ids(git, "diff", origin.fork, origin.head)
    each = _patch_ids(git, "log", "--no-merges", "--format=commit %H", origin.head, f"^{origin.fork}")
    for theirs in (whole, each):
        if theirs and theirs.keys() <= ours.keys():
            return f"it was already taken in, as {ours[next(iter(theirs))][:10]}"
    return None


def _patch_ids(git: Git, command: str, *args: str) -> dict[str, str]:
    options = ("-p", "--no-renames", "--no-ext-diff", "--no-textconv", "--full-index")
    patches = git.run(command, *options, *args, env={"GIT_LITERAL_PATHSPECS": "1"})
    rows = (row.split() for row in git.text("patch-id", "--stable", stdin=patches).splitlines())
    return {row[0]: row[1] for row in rows}
