"""Undoing a commit."""

from collections.abc import Sequence

from locum.rules.changes import Draft, Revert
from locum.rules.errors import Refusal
from locum.rules.text import one_line
from locum.system.git import Git


def undo(git: Git, commit: str, onto: str) -> str:
    """The tree of `onto` without what `commit` changed."""
    tree = git.transplant(commit, f"{commit}^", onto)
    if tree is None:
        raise Refusal("revert.conflict", f"later changes conflict with undoing {commit[:10]}", provisional=True)
    return tree


def replay(git: Git, base: str, recipe: Revert) -> str:
    tree = base
    for commit in (*recipe.first, recipe.commit):
        if git.resolve(commit) != commit or not git.is_ancestor(commit, base):
            raise Refusal("revert.conflict", f"{one_line(commit, 40)} is not on the default branch")
        tree = undo(git, commit, tree)
    return tree


def author(git: Git, base: str, commit: str, later: Sequence[str]) -> Draft:
    """Takes back one of Locum's own commits. Its `later` ones, newest first, go too if they stand in the way."""
    recipe = Revert(commit)
    if git.transplant(commit, f"{commit}^", base) is None:
        recipe = Revert(commit, tuple(later))
    body = "\n".join(f"This reverts commit {undone}." for undone in (*recipe.first, commit))
    title = f'Revert "{one_line(git.log([commit], "-1")[0].subject)}"'
    return Draft(tree=replay(git, base, recipe), title=title, body=body, recipe=recipe)
