"""The default branch as one line of commits, whether changes came by fast-forward or by a forge's merge commit."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from locum.rules.commits import LOCUM, Commit
from locum.system.git import Git


class Line(NamedTuple):
    """`commits` are oldest first. `carriers` gives the merge commit that brought each of Locum's heads."""

    commits: list[Commit]
    carriers: dict[str, str]


def between(git: Git, old: str, head: str, known: Collection[str] = ()) -> Line:
    """A merge commit that adds nothing to a line of Locum's commits stands aside for them.

    `known` are such merge commits whose line may lie before `old`.
    """
    everything = {commit.id: commit for commit in git.log([head, f"^{old}"])}
    line = Line([], {})
    at = head
    while commit := everything.get(at):
        if carried := _carried(commit, everything):
            line.commits.extend(carried)
            line.carriers[carried[0].id] = commit.id
        elif commit.id not in known:
            line.commits.append(commit)
        at = commit.parents[0] if commit.parents else ""
    line.commits.reverse()
    return line


def _carried(merge: Commit, everything: Mapping[str, Commit]) -> list[Commit]:
    if len(merge.parents) != 2:
        return []
    base, at = merge.parents
    side = []
    while (commit := everything.get(at)) and at != base and commit.committer == LOCUM.address and commit.mark:
        if len(commit.parents) != 1:
            return []
        side.append(commit)
        at = commit.parents[0]
    # The line may begin before the commits that were asked for.
    return side if side and side[0].tree == merge.tree and (at == base or base not in everything) else []
