"""Finds what a repository builds and tests."""

from locum.rounds.fitting import python
from locum.rounds.fitting.tree import Tree
from locum.rules.mandate import Project


def parts(tree: Tree) -> dict[str, Project]:
    return {"project": python.fit(tree) if tree.matching(python.MARKS) else Project()}
